package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/apx-runtimes/apx/host/internal/cli/term"

	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// startProgress leaves a line for each tool call and warning, above a status line with the time and the model's latest words.
// It returns nil where there is no terminal to draw on.
func startProgress(stderr *os.File, r session.Record) (live *term.Live, show func(run.Event)) {
	var latest atomic.Value
	latest.Store("waiting for " + r.Runtime)
	live = term.Start(stderr, func(frame rune, _ int) []string {
		return []string{fmt.Sprintf("%c %s %s", frame, time.Since(r.Started).Truncate(time.Second), latest.Load())}
	})
	return live, func(event run.Event) {
		switch event.Type {
		case sdk.EventText:
			if strings.TrimSpace(event.Text) != "" {
				latest.Store(event.Text)
			}
		case sdk.EventToolResult:
			if event.Outcome().Failed {
				live.Leave(describe(event))
			}
		case sdk.EventTool, sdk.EventRetry, sdk.EventNotice:
			latest.Store("working")
			live.Leave(describe(event))
		}
	}
}

// describe is an event for a person to read.
func describe(event run.Event) string {
	switch event.Type {
	case sdk.EventTool:
		return "→ " + event.Tool + " " + event.Text
	case sdk.EventToolResult:
		return strings.TrimSuffix(fmt.Sprintf("← %s %s: %s", cmp.Or(event.Tool, "it"), run.DescribeOutcome(event.Outcome()), plain.Line(event.Text, 200)), ": ")
	case sdk.EventRetry:
		return fmt.Sprintf("↻ retrying (%s): %s", event.Kind, event.Text)
	case sdk.EventNotice:
		return "! " + event.Text
	case sdk.EventSession:
		return "· native session " + event.SessionID
	case sdk.EventDone:
		return "· done"
	case run.EventQuestion, run.EventAnswer:
		return "? " + describeQuestion(session.Question{ID: event.Question, Tool: event.Tool, Text: event.Text, Answer: event.Answer, By: event.By})
	}
	return event.Text
}
