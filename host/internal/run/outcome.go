package run

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// Outcome is how a chain of attempts stands, with what a person should be told about it.
type Outcome struct {
	// Record is the latest attempt.
	Record session.Record `json:"record"`
	// Earlier has the attempts that failed before it took over.
	Earlier []session.Record `json:"earlier"`
	// Live tells that its supervisor is still at work, as it can be after a close.
	Live bool `json:"live"`
	// CutShort tells that a failure is not the task's own, because one of its processes was killed.
	CutShort bool `json:"cut_short,omitempty"`
	// Hint is what to do about a failure.
	Hint     string   `json:"hint"`
	Warnings []string `json:"warnings"`
	// Typed tells that the reply was to fit a schema.
	Typed bool `json:"typed,omitempty"`
}

// NewOutcome returns the outcome of one attempt.
func NewOutcome(r session.Record, journal session.Journal) Outcome {
	return Outcome{Record: r, Hint: journal.Hint, Warnings: journal.Warnings, Typed: journal.HasSchema, CutShort: journal.CutShort}
}

// Whole returns the latest record, with the start of the first, and the usage and the files of them all.
func (o Outcome) Whole() session.Record {
	whole := o.Record
	for _, r := range slices.Backward(o.Earlier) {
		whole.Started = r.Started
		whole.Files = slices.Compact(slices.Sorted(slices.Values(slices.Concat(whole.Files, r.Files))))
		whole.InputTokens = session.Sum(whole.InputTokens, r.InputTokens)
		whole.OutputTokens = session.Sum(whole.OutputTokens, r.OutputTokens)
		whole.CostUSD = session.AddCosts(whole.CostUSD, r.CostUSD)
	}
	return whole
}

// Fault says in a few words why an attempt that has ended is no success.
func Fault(r session.Record) string {
	if r.Error == "" && r.FailedCheck() {
		return "the check failed"
	}
	return r.Error
}

// Switches says why each earlier attempt gave way to the next.
func (o Outcome) Switches() (reasons []string) {
	attempts := append(slices.Clone(o.Earlier), o.Record)
	for i, failed := range o.Earlier {
		next := attempts[i+1]
		if next.Relation == session.Retry {
			reasons = append(reasons, fmt.Sprintf("%s was asked again as %s, because %s", next.Runtime, next.ID, Fault(failed)))
			continue
		}
		kind := cmp.Or(string(failed.ErrorKind), string(failed.Status))
		reasons = append(reasons, fmt.Sprintf("%s failed (%s), so %s took over as %s: %s", failed.Runtime, kind, next.Runtime, next.ID, Fault(failed)))
	}
	return reasons
}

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
