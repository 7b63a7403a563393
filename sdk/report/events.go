package report

import (
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

// Text returns the event for the model's words, unless they are blank.
func Text(text string) []sdk.Event {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	return []sdk.Event{{Type: sdk.EventText, Text: text}}
}

// Tool returns the event for a tool call.
func Tool(call sdk.ToolCall) []sdk.Event { return []sdk.Event{{Type: sdk.EventTool, Tool: call}} }

// ToolResult returns the event for the end of a tool call.
func ToolResult(call sdk.ToolCall, output string, outcome sdk.ToolOutcome) []sdk.Event {
	return []sdk.Event{{Type: sdk.EventToolResult, Tool: call, Text: output, Outcome: outcome}}
}

// Turn returns the event for an answer of the model's whose calls have ended, so that it is about to be asked again.
func Turn() []sdk.Event { return []sdk.Event{{Type: sdk.EventTurn}} }

// Notice returns the event for a warning.
func Notice(text string) []sdk.Event { return []sdk.Event{{Type: sdk.EventNotice, Text: text}} }

// Done returns the event for a CLI that has nothing more to do.
func Done() []sdk.Event { return []sdk.Event{{Type: sdk.EventDone}} }

// Replay feeds a finished run to the function that watches a live one.
func Replay(o sdk.Outcome, watch func(sdk.Line) []sdk.Event) error {
	return o.Lines(func(line sdk.Line) { watch(line) })
}
