package sdktest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
)

// ToolResults returns how a run's tool calls ended, as lines such as `bash: make failed(2) "no rule"`.
func ToolResults(t *testing.T, p sdk.Watcher, c sdk.Context, o Output) string {
	t.Helper()
	var lines []string
	watch := p.Watch(t.Context(), c)
	Must(t, o.outcome(t).Lines(func(line sdk.Line) {
		for _, e := range watch(line) {
			if e.Type == sdk.EventToolResult {
				lines = append(lines, spellOutcome(e.Tool, e.Outcome, e.Text))
			}
		}
	}))
	return strings.Join(lines, "\n")
}

// TranscriptToolResults is [ToolResults] for a transcript's file.
func TranscriptToolResults(t *testing.T, p sdk.Transcriber, path string) string {
	t.Helper()
	var lines []string
	Must(t, p.ReadTranscript(t.Context(), sdk.Context{}, path, func(m sdk.Message) {
		if m.Role == sdk.RoleToolResult {
			lines = append(lines, spellOutcome(m.Tool, m.Outcome, m.Text))
		}
	}))
	return strings.Join(lines, "\n")
}

func spellOutcome(call sdk.ToolCall, outcome sdk.ToolOutcome, output string) string {
	verdict := "ok"
	if outcome.Failed {
		verdict = "failed"
	}
	return fmt.Sprintf("%s %s(%d) %q", call, verdict, outcome.ExitCode, output)
}
