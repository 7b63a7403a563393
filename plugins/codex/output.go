package codex

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/apx-runtimes/apx/plugins/internal/report"
	"github.com/apx-runtimes/apx/sdk"
)

const loginHint = "run `codex login`, or check the API key of its model provider"

func (Runtime) Watch(context.Context, sdk.Context) func(sdk.Line) []sdk.Event {
	return new(reader).line
}

func (Runtime) ParseResult(_ context.Context, c sdk.Context, o sdk.Outcome) (sdk.Result, error) {
	var r reader
	err := report.Replay(o, r.line)
	result := r.Result(o.End, loginHint)
	result.TranscriptPath = transcriptPath(c, result.SessionID)
	if r.totals == nil { // only a turn that completes prints them
		r.totals = threadTotals(result.TranscriptPath)
	}
	before := new(totals)
	if len(c.State) > 0 && json.Unmarshal(c.State, &before) != nil {
		before = nil
	}
	if before != nil && r.totals != nil {
		if r.totals.Input < before.Input || r.totals.Output < before.Output { // codex has started counting afresh
			before = new(totals)
		}
		result.InputTokens, result.OutputTokens = new(r.totals.Input-before.Input), new(r.totals.Output-before.Output)
	}
	return result, err
}

// totals cover a whole thread.
type totals struct {
	Input  int64 `json:"input_tokens"`
	Output int64 `json:"output_tokens"`
}

type item struct {
	Type, Text, Message, Status  string
	Command, Server, Tool, Query string
	Output                       string `json:"aggregated_output"`
	Changes                      []struct{ Path string }
}

type reader struct {
	report.Report
	totals *totals
}

func (r *reader) line(line sdk.Line) []sdk.Event {
	if line.Stderr {
		if _, reason, found := strings.Cut(r.Stderr(line), "error=patch rejected: "); found {
			r.Deny(sdk.ToolCall{Name: patchTool, Detail: reason})
		}
		return nil
	}
	var e struct {
		Type, Message string
		ThreadID      string `json:"thread_id"`
		Item          item
		Usage         *totals
		Error         struct{ Message string }
	}
	if !line.JSON(&e) {
		return nil
	}
	switch e.Type {
	case "thread.started":
		return r.Session(e.ThreadID)
	case "item.started":
		return started(e.Item)
	case "item.completed":
		return r.completed(e.Item)
	case "error": // any other is repeated by turn.failed
		if strings.HasPrefix(e.Message, "Reconnecting") {
			return r.Retry(classify(e.Message), e.Message)
		}
	case "turn.completed":
		r.Finished, r.totals = true, e.Usage
		return report.Done()
	case "turn.failed":
		r.Fail(classify(e.Error.Message), e.Error.Message)
		return report.Done()
	}
	return nil
}

const shellTool, patchTool = "shell", "apply_patch"

func started(it item) []sdk.Event {
	switch it.Type {
	case "command_execution":
		return report.Tool(shellCall(it.Command))
	case "mcp_tool_call":
		return report.Tool(sdk.ToolCall{Name: it.Server + "." + it.Tool})
	}
	return nil
}

func (r *reader) completed(it item) (events []sdk.Event) {
	switch it.Type {
	case "error":
		return report.Notice(it.Message)
	case "agent_message":
		r.SetReply(it.Text)
		events = report.Text(it.Text)
	case "web_search":
		events = report.Tool(sdk.ToolCall{Name: it.Type, Detail: it.Query})
	case "file_change":
		for _, change := range it.Changes {
			events = append(events, report.Tool(patchCall(change.Path))...)
		}
	case "command_execution":
		if it.Status == "declined" || it.Status == "failed" && strings.Contains(it.Output, "Read-only file system") {
			r.Deny(shellCall(it.Command))
		}
	}
	r.Recover()
	return events
}

func shellCall(command string) sdk.ToolCall {
	arguments, _ := json.Marshal(map[string]string{"command": command})
	return sdk.NewToolCall(shellTool, arguments)
}

func patchCall(path string) sdk.ToolCall {
	return sdk.ToolCall{Name: patchTool, Detail: path, File: path}
}

func classify(message string) sdk.FailureKind {
	if strings.HasPrefix(message, "Missing environment variable") { // the provider's key, whatever its name
		return sdk.KindAuth
	}
	return sdk.Classify(0, message)
}
