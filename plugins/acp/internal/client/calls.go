package client

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/report"
)

const maxCalls = 1024

// ToolCall is a call, or a change to one, in which an empty field is one that stays as it was.
type ToolCall struct {
	ToolCallID, Title, Kind, Status string

	Locations []struct{ Path string }
	Content   []struct{ Content struct{ Text string } }
	RawInput  json.RawMessage
	RawOutput json.RawMessage
	Meta      struct {
		TerminalOutput struct{ Data string } `json:"terminal_output"`
	} `json:"_meta"`
}

type trackedCall struct {
	ToolCall
	// shown is the call in the events, once it is there.
	shown *sdk.ToolCall
	// printed is the start of what came piece by piece.
	printed string
	refused bool
	// mayRun tells that it is a command that has been allowed, or put to a person.
	mayRun bool
	ended  bool
}

// over fills in what a change leaves out of the description of a call.
func (t ToolCall) over(earlier ToolCall) ToolCall {
	t.Title = cmp.Or(t.Title, earlier.Title)
	t.Kind = cmp.Or(t.Kind, earlier.Kind)
	if t.Locations == nil {
		t.Locations = earlier.Locations
	}
	if t.RawInput == nil {
		t.RawInput = earlier.RawInput
	}
	return t
}

// summary names a call by its kind, as the protocol has no name for a tool.
func (cl Client) summary(t ToolCall) sdk.ToolCall {
	a := cl.action(t, t)
	var known Object
	switch {
	case len(a.Commands) > 0:
		known = Object{"command": strings.Join(a.Commands, "; ")}
	case len(a.Paths) > 0 && a.text() != "":
		known = Object{"path": a.Paths[0]}
	default:
		return sdk.NewToolCall(a.Tool, t.RawInput)
	}
	return sdk.NewToolCall(a.Tool, Encode(known))
}

func (c *conversation) track(id string) *trackedCall {
	if c.calls[id] == nil {
		if len(c.calls) >= maxCalls { // an agent that never ends its calls
			clear(c.calls)
		}
		c.calls[id] = new(trackedCall)
	}
	return c.calls[id]
}

func (c *conversation) onToolCall(change ToolCall) {
	call := c.track(change.ToolCallID)
	if call.ended {
		return
	}
	call.ToolCall = change.over(call.ToolCall)
	if len(call.printed) < maxUnsent {
		call.printed += change.Meta.TerminalOutput.Data
	}
	// Some agents announce a call before they have its arguments.
	if cmp.Or(change.Status, "pending") != "pending" || c.client.summary(call.ToolCall).Detail != "" {
		c.show(call, call.ToolCall)
	}
	if change.Status == "completed" || change.Status == "failed" {
		c.endCall(call)
	}
}

// show sends the event for a call, once.
func (c *conversation) show(call *trackedCall, as ToolCall) {
	if call.shown != nil {
		return
	}
	summary := c.client.summary(as)
	if summary.Detail == "" && as.Title != summary.Name {
		summary = sdk.NewToolCall(summary.Name, Encode(Object{"description": as.Title}))
	}
	call.shown = &summary
	c.flushText()
	c.turn.answered = false
	c.turn.usedTools = true
	c.modelWorks()
	c.emit(report.Tool(summary))
}

func (c *conversation) endCall(call *trackedCall) {
	output := call.output()
	outcome := call.outcome()
	if call.Status == "failed" && deniedByRule(call.Kind, output) {
		c.report.Deny(*call.shown)
	}
	c.flushText()
	c.turn.answered = false // what came meanwhile was a sub-agent's
	c.emit(report.ToolResult(*call.shown, output, outcome))
	c.withdraw(func(q question) bool { return q.call == call })
	call.ended = true
	if !call.refused { // Cline announces a refused call again
		delete(c.calls, call.ToolCallID)
	}
}

func (t *trackedCall) output() string {
	var texts []string
	for _, item := range t.Content {
		if item.Content.Text != "" {
			texts = append(texts, item.Content.Text)
		}
	}
	if len(texts) == 0 {
		texts = needs.Strings(Decode[any](t.RawOutput), "", "result", "output", "content", "text", "message", "error")
	}
	return cmp.Or(t.printed, strings.Join(texts, "\n"))
}

// outcome looks in the raw output too, since a command that fails is a completed call for Kilo, Copilot and Cline.
func (t *trackedCall) outcome() sdk.ToolOutcome {
	raw := Decode[struct {
		Metadata struct{ Exit int }
		Contents []struct{ ExitCode int }
	}](t.RawOutput)
	outcome := sdk.ToolOutcome{ExitCode: raw.Metadata.Exit}
	for _, part := range raw.Contents {
		outcome.ExitCode = cmp.Or(outcome.ExitCode, part.ExitCode)
	}
	outcome.Failed = t.Status == "failed" || outcome.ExitCode != 0
	for _, part := range Decode[[]struct{ Error string }](t.RawOutput) {
		outcome.Failed = outcome.Failed || part.Error != ""
	}
	return outcome
}

// deniedByRule knows how Copilot and Kilo say that a rule stopped a call, without a question.
// Kilo withholds a tool that is always denied, and knows no kind for one that the model has made up.
func deniedByRule(kind, output string) bool {
	return strings.HasPrefix(output, "Permission to run this tool was denied") ||
		strings.HasPrefix(output, "The user has specified a rule which prevents you") ||
		strings.HasPrefix(output, "Model tried to call unavailable tool") && kind != "other"
}
