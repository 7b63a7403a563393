package sdk

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/apx-runtimes/apx/internal/wire"
)

// Watcher is a Runtime that reports what the CLI is doing while it runs.
type Watcher interface {
	// Watch returns a function that is called with each line of one run's output, in order.
	Watch(ctx context.Context, c Context) func(Line) []Event
}

// Event is one thing that happened in a run.
type Event struct {
	Type EventType
	// Text is for EventText, EventRetry and EventNotice. apx keeps its first 64 KiB.
	// For EventToolResult it is the tool's output, of which apx keeps the first 2 KiB.
	Text string
	// SessionID is for EventSession.
	SessionID string
	// Tool is for EventTool and EventToolResult, and Outcome for the second.
	Tool    ToolCall
	Outcome ToolOutcome
	// Kind is for EventRetry.
	Kind FailureKind
	// CostUSD is for EventCost.
	CostUSD float64
	// Usage is for EventUsage.
	Usage []Usage
}

// EventType names a kind of event.
type EventType string

const (
	// EventSession gives the CLI's own name for the session. Send it only once the CLI could resume that session.
	EventSession EventType = "session"
	// EventText is something that the model said: a whole message, or whole lines of one.
	// After an EventRetry, one with no Text only tells that the model answers again, and is not logged.
	EventText EventType = "text"
	// EventTool is a tool call.
	EventTool EventType = "tool"
	// EventToolResult is the end of a tool call.
	EventToolResult EventType = "tool_result"
	// EventTurn tells that one of the model's answers was not its last: the results of its calls are about to go back to it.
	// It comes once for that answer, however many calls it had, and not for a sub-agent's. It is not logged.
	EventTurn EventType = "turn"
	// EventCost gives what this run has cost so far. It is not logged.
	EventCost EventType = "cost"
	// EventUsage gives the tokens that this run has used so far. It is not logged.
	EventUsage EventType = "usage"
	// EventRetry tells that a request failed and the CLI will try again. With KindAuth, apx ends the run at once.
	EventRetry EventType = "retry"
	// EventNotice is a warning from the CLI.
	EventNotice EventType = "notice"
	// EventDone tells that the CLI has finished or is stuck for good. If it lingers, apx stops it
	// after a short grace, and ParseResult alone decides how the run went.
	EventDone EventType = "done"
)

// ToolCall is the model's use of one of the CLI's tools.
type ToolCall struct {
	Name string
	// Detail is one line: the command, path or pattern.
	Detail string
	// File is the file that the call reads or changes, if any.
	File string
}

// ToolOutcome is how a tool call ended.
type ToolOutcome struct {
	// Failed tells that the call was refused or gave an error, or that its command exited with a status other than 0.
	Failed bool
	// ExitCode is that status, if the CLI tells it.
	ExitCode int
}

const maxDetail = 500

// NewToolCall describes a call from its JSON arguments, by the key names that coding CLIs use.
func NewToolCall(name string, arguments json.RawMessage) ToolCall {
	var known struct {
		Command, Cmd, Pattern, Query, URL, Path, Description string

		FilePath      string `json:"file_path"`
		CamelFilePath string `json:"filePath"`
		AbsolutePath  string `json:"absolute_path"`
		NotebookPath  string `json:"notebook_path"`
	}
	Line{Text: arguments}.JSON(&known)
	file := cmp.Or(known.FilePath, known.CamelFilePath, known.AbsolutePath, known.NotebookPath)
	action := cmp.Or(known.Command, known.Cmd, known.Pattern, known.Query, known.URL)
	if action == "" { // beside a pattern or a command, a path is a folder to work in
		file = cmp.Or(file, known.Path)
	}
	detail := wire.Clip(cmp.Or(action, file, known.Description), maxDetail)
	return ToolCall{Name: name, Detail: strings.Join(strings.Fields(detail), " "), File: file}
}

// String gives the call as one line, as in Result.Denied.
func (t ToolCall) String() string {
	if t.Detail == "" {
		return t.Name
	}
	return t.Name + ": " + t.Detail
}
