package acp

import (
	"testing"

	"github.com/apx-runtimes/apx/plugins/acp/cline"
	"github.com/apx-runtimes/apx/plugins/acp/copilot"
	"github.com/apx-runtimes/apx/plugins/acp/pi"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestEventsHaveWholeLinesAndEachCallOnce(t *testing.T) {
	e := prompted(t, Runtime{}, sdktest.Context(t), fullRequest())

	e.says(
		"not JSON", updateOf("from_a_later_schema", `"content":7`), answer(9, endTurn),
		chunk("I will"), chunk(" look.\nWa"), chunk("it."),
		updateOf("tool_call", `"toolCallId":"a","title":"bash","kind":"execute","status":"pending","rawInput":{"cwd":"/p"}`),
		updateOf("tool_call_update", `"toolCallId":"a","status":"in_progress","rawInput":{"command":"make"}`),
		updateOf("tool_call_update", `"toolCallId":"a","status":"completed","rawOutput":{"output":"no rule","metadata":{"exit":2}}`),
		updateOf("tool_call", `"toolCallId":"b","title":"ls","kind":"execute","status":"in_progress"`),
		updateOf("tool_call_update", `"toolCallId":"b","_meta":{"terminal_output":{"data":"go.mod"}}`),
		updateOf("tool_call_update", `"toolCallId":"b","status":"completed"`),
		chunk("It has"), chunk(" none."), answer(stepPrompt, endTurn),
	)

	e.wantReply("It has none.")
	sdktest.Equal(t, e.events(), `session s1
text I will look.
text Wait.
tool execute: make
tool_result execute: make no rule failed(2)
tool execute: ls
tool_result execute: ls go.mod
text It has none.
done`)
}

func TestAnUnknownRequestIsAnswered(t *testing.T) {
	e := prompted(t, Runtime{}, sdktest.Context(t), fullRequest())

	sent := e.says(`{"jsonrpc":"2.0","id":"x","method":"fs/write_text_file","params":{}}`, `{"jsonrpc":"2.0","method":"_unknown"}`)

	sdktest.Equal(t, sent, `{"error":{"code":-32601,"message":"Method not found"},"id":"x","jsonrpc":"2.0"}`+"\n")
}

func TestNoticesAreNoReply(t *testing.T) {
	tick := updateOf("usage_update", `"used":1`)
	for name, c := range map[string]struct {
		runtime twoWay
		lines   []string
		reply   string
	}{
		"copilot's":       {copilot.New(), []string{chunk("Info: a"), tick, chunk("Hello."), chunk("Info: b")}, "Hello."},
		"like copilot's":  {copilot.New(), []string{chunk("Error: is"), chunk(" a prefix.")}, "Error: is a prefix."},
		"copilot's retry": {copilot.New(), []string{chunk("Hel"), chunk("Info: It failed. Retrying..."), chunk("Hello.")}, "Hello."},
		"pi's":            {pi.New(), []string{chunk("Retrying..."), chunk("Hello."), chunk("Retry finished, resuming.")}, "Hello."},
	} {
		t.Run(name, func(t *testing.T) {
			e := prompted(t, c.runtime, sdktest.Context(t), fullRequest())
			e.says(append(c.lines, answer(stepPrompt, endTurn))...)
			e.wantReply(c.reply)
		})
	}
}

func TestTextNeedsNoMessageID(t *testing.T) {
	for name, reply := range map[string]string{"any": "First.\n\nOne.\n\nTwo and last.", "@agentclientprotocol/codex-acp": "One.\n\nTwo"} {
		e := begin(t, Runtime{}, sdktest.Context(t), fullRequest())

		e.says(answer(stepInitialize, `{"protocolVersion":1,"agentInfo":{"name":"`+name+`"}}`), answer(stepOpen, opened),
			chunk("First."), chunkOf("1", "One."), chunkOf("2", "Two"), chunk(" and last."), answer(stepPrompt, endTurn))

		e.wantReply(reply)
	}
}

func TestUpdatesAfterTheEndCountUnlessThatWasAnError(t *testing.T) {
	ended := prompted(t, Runtime{}, sdktest.Context(t), fullRequest())
	failed := prompted(t, Runtime{}, sdktest.Context(t), fullRequest())

	ended.says(answer(stepPrompt, endTurn), chunk("All of it"), chunk(" late."), updateOf("usage_update", `"cost":{"currency":"USD","amount":2}`))
	failed.says(refusal(stepPrompt, `{"code":401,"message":"No"}`), chunk("Sorry."))

	sdktest.Equal(t, sdktest.Usage(ended.wantReply("All of it late.")), "?/?/2")
	failed.wantFailure(sdk.KindAuth, "No")
}

func TestPisBannerIsNoReply(t *testing.T) {
	e := begin(t, pi.New(), sdktest.Context(t), fullRequest())

	e.says(answer(stepInitialize, ableAgent), answer(stepOpen, `{"sessionId":"s1","_meta":{"piAcp":{"startupInfo":"pi v1\n"}}}`),
		chunk("pi v1\n"), chunk("Hello."), answer(stepPrompt, endTurn))

	e.wantReply("Hello.")
}

func TestStopCancelsTheTurnAndItsQuestions(t *testing.T) {
	r := sdktest.Request(sdk.Edit)
	r.Options.Ask = true
	e := prompted(t, cline.New(), sdktest.Context(t), r)
	e.says(asks(`"kind":"execute","rawInput":{"commands":["make"]}`))

	wantIn(t, e.note(e.talk.Stop()), `"method":"session/cancel","params":{"sessionId":"s1"}`, `{"outcome":"cancelled"}`)

	if e.all.CloseStdin || len(e.all.Withdrawn) != 1 || e.answers("1", true) != "" {
		t.Errorf("closed %v, withdrawn %q", e.all.CloseStdin, e.all.Withdrawn)
	}
	wantIn(t, e.says(asks(`"kind":"edit","rawInput":{"path":"a"}`)), `{"outcome":"cancelled"}`)
	e.says(answer(stepPrompt, `{"stopReason":"cancelled"}`))
	sdktest.Equal(t, e.all.CloseStdin, true)
	e.wantFailure(sdk.KindRuntime, "cancelled")
}

func TestStopBeforeThePromptSendsNone(t *testing.T) {
	e := begin(t, Runtime{}, sdktest.Context(t), fullRequest())
	e.says(answer(stepInitialize, ableAgent))

	sdktest.Equal(t, e.talk.Stop().CloseStdin, true)

	sdktest.Equal(t, e.says(answer(stepOpen, opened)), "")
	sdktest.Equal(t, e.result().SessionID, "")
}
