package run

import (
	"fmt"
	"time"

	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// Event is one line of a run's event log.
type Event struct {
	Type sdk.EventType `json:"type"`
	Time time.Time     `json:"time"`
	// ID is the run's id.
	ID        string          `json:"id"`
	Text      string          `json:"text,omitempty"`
	SessionID string          `json:"session_id,omitempty"`
	Tool      string          `json:"tool,omitempty"`
	File      string          `json:"file,omitempty"`
	Kind      sdk.FailureKind `json:"kind,omitempty"`
	// These are for the end of a tool call, whose Text is the start of its output. Detail is the Text of its start.
	Detail   string `json:"detail,omitempty"`
	Failed   *bool  `json:"failed,omitempty"`
	ExitCode int    `json:"exit_code,omitempty"`
	// These are for a question and its answer, whose Text is the whole command or path.
	Question string         `json:"question,omitempty"`
	Answer   session.Answer `json:"answer,omitempty"`
	By       string         `json:"by,omitempty"`
}

// The events that are apx's own, and that no plugin can send.
const (
	EventQuestion sdk.EventType = "question"
	EventAnswer   sdk.EventType = "answer"
)

// Outcome is how a tool call ended, for such an event.
func (e Event) Outcome() sdk.ToolOutcome {
	return sdk.ToolOutcome{Failed: e.Failed != nil && *e.Failed, ExitCode: e.ExitCode}
}

// DescribeOutcome says in a word or three how a tool call ended.
func DescribeOutcome(outcome sdk.ToolOutcome) string {
	switch {
	case outcome.ExitCode != 0:
		return fmt.Sprintf("exited with %d", outcome.ExitCode)
	case outcome.Failed:
		return "failed"
	}
	return "ended well"
}

// EndEvent closes a stream of events.
type EndEvent struct {
	Type    string         `json:"type"`
	ID      string         `json:"id"`
	Session session.Record `json:"session"`
}

// End returns the last event of a run.
func End(r session.Record) EndEvent { return EndEvent{Type: "end", ID: r.ID, Session: r} }
