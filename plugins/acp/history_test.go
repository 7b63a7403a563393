package acp

import (
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestTheHistoryIsLeftOutWheneverItComes(t *testing.T) {
	user := updateOf("user_message_chunk", `"content":{"type":"text","text":"Go on."}`)
	loaded := answer(stepOpen, `{}`)
	settled := refusal(stepSettle, `{"code":-32600,"message":"Already initialized"}`)
	for name, c := range map[string]struct {
		lines []string
		reply string
	}{
		"in time":               {[]string{user, chunk("Old text."), loaded, chunk("New.")}, "New."},
		"late":                  {[]string{loaded, settled, user, chunk("Older."), user, ranACommand, chunk("Old "), chunk("text."), chunk("New.")}, "New."},
		"late, with a repeat":   {[]string{loaded, settled, user, chunk("Old text."), user, chunk("Old text."), chunk("Old text.")}, "Old text."},
		"late, in other words":  {[]string{loaded, user, chunk("Whatever."), settled, chunk("New.")}, "New."},
		"only its end late":     {[]string{user, chunk("Old "), loaded, chunk("text."), chunk("New.")}, "New."},
		"in time, with an echo": {[]string{user, chunk("Old text."), loaded, user, chunk("Old text.")}, "Old text."},
		"in other words":        {[]string{user, chunk("Old."), loaded, chunk("N"), chunk("ew.")}, "New."},
		"never, with a repeat":  {[]string{loaded, settled, chunk("Old text.")}, "Old text."},
		"never, with an echo":   {[]string{loaded, settled, user, chunk("New.")}, "New."},
	} {
		t.Run(name, func(t *testing.T) {
			setting := sdktest.Context(t)
			first := prompted(t, Runtime{}, setting, fullRequest())
			first.says(chunkOf("1", "Old"), chunkOf("2", "text."), answer(stepPrompt, endTurn))
			setting.State = first.result().State
			e := begin(t, Runtime{}, setting, followUp(sdk.Full))

			e.says(answer(stepInitialize, ableAgent))
			e.says(append(c.lines, answer(stepPrompt, endTurn))...)

			e.c.State = e.wantReply(c.reply).State // The result may be asked for twice.
			e.wantReply(c.reply)
			sdktest.Equal(t, e.events(), strings.Join([]string{"session s1", "text " + c.reply, "done"}, "\n"))
		})
	}
}
