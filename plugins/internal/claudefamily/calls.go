package claudefamily

import (
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
)

// These two bound the memory that output of any kind can take.
const (
	maxOpenCalls = 256
	maxID        = 200
)

// Tools is what differs between the CLIs' tools.
type Tools struct {
	// Answer is the tool through which the model gives a reply that has a schema. Its use is not reported.
	Answer string
	// ExitCode finds a command's exit status in a tool's output, or returns 0.
	ExitCode func(tool, output string, isError bool) int
}

// Calls follows tool calls to their results, which name only the call's id.
type Calls struct {
	Tools
	open map[string]openCall
	// waiting counts the open calls of the model itself, and not of its sub-agents.
	waiting int
	// countedAnswer is the id of the last message that was reported as a turn.
	countedAnswer string
}

type openCall struct {
	sdk.ToolCall
	answer     string
	bySubAgent bool
}

// Said gives an assistant's message as events.
func (c *Calls) Said(e Event, messageID string, content Content) []sdk.Event {
	events := report.Text(content.Text())
	for _, b := range content {
		if b.Type != "tool_use" || b.Name == c.Answer {
			continue
		}
		call := sdk.NewToolCall(b.Name, b.Input)
		c.await(b.ID, openCall{ToolCall: call, answer: strings.Clone(messageID[:min(len(messageID), maxID)]), bySubAgent: e.ParentToolUseID != ""})
		events = append(events, report.Tool(call)...)
	}
	return events
}

func (c *Calls) await(id string, call openCall) {
	if _, known := c.open[id]; known || len(id) > maxID || len(c.open) >= maxOpenCalls {
		return
	}
	if c.open == nil {
		c.open = map[string]openCall{}
	}
	c.open[id] = call
	if !call.bySubAgent {
		c.waiting++
	}
}

// Ended gives the results in a user's message as events, with a turn after the last that an answer waits for.
func (c *Calls) Ended(content Content) (events []sdk.Event) {
	for _, b := range content {
		call, known := c.open[b.ToolUseID]
		if b.Type != "tool_result" || !known {
			continue
		}
		delete(c.open, b.ToolUseID)
		output := b.output()
		events = append(events, report.ToolResult(call.ToolCall, output, c.Outcome(call.Name, output, b.IsError))...)
		if !call.bySubAgent {
			events = append(events, c.turn(call.answer)...)
		}
	}
	return events
}

// turn counts an answer once, though Claude Code can end its first call before it prints its second.
func (c *Calls) turn(answer string) []sdk.Event {
	c.waiting--
	if c.waiting > 0 || answer != "" && answer == c.countedAnswer {
		return nil
	}
	c.countedAnswer = answer
	return report.Turn()
}

// Outcome is how a call with this output ended.
func (t Tools) Outcome(tool, output string, isError bool) sdk.ToolOutcome {
	code := 0
	if t.ExitCode != nil {
		code = t.ExitCode(tool, output, isError)
	}
	return sdk.ToolOutcome{Failed: isError || code != 0, ExitCode: code}
}

// Emit gives a message as transcript entries.
func (c *Calls) Emit(role sdk.Role, content Content, emit func(sdk.Message)) {
	if role != sdk.RoleUser && role != sdk.RoleAssistant {
		return
	}
	for _, e := range c.Ended(content) {
		if e.Type == sdk.EventToolResult {
			emit(sdk.Message{Role: sdk.RoleToolResult, Tool: e.Tool, Text: e.Text, Outcome: e.Outcome})
		}
	}
	if text := content.Text(); text != "" {
		emit(sdk.Message{Role: role, Text: text})
	}
	for _, b := range content {
		switch {
		case b.Type != "tool_use":
		case b.Name == c.Answer:
			emit(sdk.Message{Role: sdk.RoleAssistant, Text: string(b.Input)})
		default:
			call := sdk.NewToolCall(b.Name, b.Input)
			c.await(b.ID, openCall{ToolCall: call})
			emit(sdk.Message{Role: sdk.RoleTool, Tool: call})
		}
	}
}
