package geminifamily

import (
	"testing"

	"github.com/apx-runtimes/apx/sdk"
)

func TestOnlyARawPromptCanStartWithACommand(t *testing.T) {
	for _, test := range []struct {
		name   string
		mode   sdk.Mode
		raw    bool
		prompt string
		want   string
	}{
		{"new", sdk.ModeNew, false, "/review a", "see \\@x\n\n---\n\n/review a"},
		{"follow-up", sdk.ModeFollowUp, false, "/review a", "Message:\n\n/review a"},
		{"raw and new", sdk.ModeNew, true, "/review a\n", "/review a \n\n---\n\nsee \\@x"},
		{"raw follow-up", sdk.ModeFollowUp, true, " /review a", "/review a"},
		{"raw text", sdk.ModeNew, true, "read @a", "see \\@x\n\n---\n\nread @a"},
		{"raw shell escape", sdk.ModeFollowUp, true, "!touch a", "Message:\n\n!touch a"},
	} {
		request := sdk.Request{Mode: test.mode, SystemPrompt: "see @x", Prompt: test.prompt, Options: sdk.Options{RawPrompt: test.raw}}
		got, err := Stdin(request)
		if err != nil || string(got) != test.want {
			t.Errorf("%s: got %q, %v; want %q", test.name, got, err, test.want)
		}
	}
}
