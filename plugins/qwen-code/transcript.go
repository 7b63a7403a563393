package qwencode

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
	"github.com/apx-runtimes/apx/sdk/settings"
)

func (Runtime) LocateTranscript(_ context.Context, c sdk.Context, sessionID string) (sdk.Location, error) {
	return sdk.Location{Path: transcriptPath(c, sessionID)}, nil
}

func transcriptPath(c sdk.Context, sessionID string) string {
	return settings.FindSession(runtimeFolder(c), sessionID, "projects/*/chats/%s.jsonl")
}

func runtimeFolder(c sdk.Context) string { return cmp.Or(c.Env["QWEN_RUNTIME_DIR"], home(c)) }

func (Runtime) ReadTranscript(_ context.Context, _ sdk.Context, path string, emit func(sdk.Message)) error {
	t := transcript{emit: emit}
	return sdk.ReadLines(path, t.line)
}

type transcriptEntry struct {
	Type    sdk.Role
	Message struct {
		Parts []struct {
			Text             string
			Thought          bool
			FunctionCall     *functionCall
			FunctionResponse *functionResponse
		}
	}
	ToolCallResult toolCallResult
}

type functionCall struct {
	ID, Name string
	Args     json.RawMessage
}

type functionResponse struct {
	ID, Name string
	Response struct{ Output, Error string }
}

type toolCallResult struct {
	Status string
	// ResultDisplay has these for a command.
	ResultDisplay struct {
		ExitCode int
		Output   string
	}
}

type transcript struct {
	emit func(sdk.Message)
	// calls only holds each call until its result.
	calls report.Report
}

func (t *transcript) line(line sdk.Line) {
	var entry transcriptEntry
	if !line.JSON(&entry) {
		return
	}
	spoken := entry.Type == sdk.RoleUser || entry.Type == sdk.RoleAssistant
	for _, part := range entry.Message.Parts {
		switch {
		case part.FunctionResponse != nil:
			t.result(*part.FunctionResponse, entry.ToolCallResult)
		case spoken && part.FunctionCall != nil:
			t.call(*part.FunctionCall)
		case spoken && part.Text != "" && !part.Thought:
			t.emit(sdk.Message{Role: entry.Type, Text: strings.TrimSuffix(part.Text, "\n\n")}) // which qwen adds to stdin
		}
	}
}

func (t *transcript) call(f functionCall) {
	if f.Name == tools.Answer {
		t.emit(sdk.Message{Role: sdk.RoleAssistant, Text: string(f.Args)})
		return
	}
	call := sdk.NewToolCall(f.Name, f.Args)
	t.calls.StartCall(f.ID, call)
	t.emit(sdk.Message{Role: sdk.RoleTool, Tool: call})
}

func (t *transcript) result(f functionResponse, result toolCallResult) {
	if f.Name == tools.Answer {
		return
	}
	call := cmp.Or(t.calls.EndCall(f.ID, false), sdk.ToolCall{Name: f.Name})
	code := result.ResultDisplay.ExitCode
	failed := f.Response.Error != "" || result.Status == "error" || result.Status == "cancelled" || code != 0
	output := cmp.Or(result.ResultDisplay.Output, f.Response.Error, f.Response.Output)
	t.emit(sdk.Message{Role: sdk.RoleToolResult, Tool: call, Text: output, Outcome: sdk.ToolOutcome{Failed: failed, ExitCode: code}})
}
