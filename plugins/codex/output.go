package codex

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
)

const loginHint = "run `codex login`, or check the API key of its model provider"

func (Runtime) Watch(context.Context, sdk.Context) func(sdk.Line) []sdk.Event {
	return new(reader).line
}

func (runtime Runtime) ParseResult(ctx context.Context, c sdk.Context, o sdk.Outcome) (sdk.Result, error) {
	removeLeftovers(c)
	var r reader
	err := report.Replay(o, r.line)
	transcript := transcriptPath(c, r.PendingSession())
	switch {
	case r.turnFailed:
		r.Fail(classify(errorCode(transcript, r.lastError), r.lastError), r.lastError)
	case r.PendingSession() == "" && r.startError != nil:
		r.Fail(r.startError.Kind, r.startError.Message)
	}
	r.SetResetTime(resetsAt(r.lastError, report.LastOutputTime(o), c.Env))
	r.SetModel(lastModel(transcript))
	r.ConfirmSessionIfStored(func(emit func(sdk.Message)) error { return runtime.ReadTranscript(ctx, c, transcript, emit) })
	result := r.Result(o.End, loginHint)
	result.TranscriptPath = transcript
	if r.totals == nil { // only a turn that completes prints them
		r.totals = threadTotals(result.TranscriptPath)
	}
	report.SetUsage(&result, r.requests, r.totals.since(c.State))
	return result, err
}

type item struct {
	Type, Text, Message          string
	Command, Server, Tool, Query string
	Changes                      []struct{ Path string }
	ending
}

type reader struct {
	report.Report
	turns  turnCounter
	totals *totals
	// requests has the tokens in the log.
	requests report.Tally
	// lastError is the message of the last retry, or of the turn if turnFailed.
	lastError  string
	turnFailed bool
	// startError is a complaint about the arguments or the configuration.
	startError *sdk.Failure
}

func (r *reader) line(line sdk.Line) []sdk.Event {
	if line.Stderr {
		if usage, logged := loggedUsage(line.Text); usage != nil {
			r.requests.Add(*usage)
			return r.requests.Event()
		} else if logged {
			return nil
		}
		events, logged := r.turns.line(line.Text)
		if !logged {
			r.stderr(r.AddStderr(line))
		}
		return events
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
		r.SetPendingSession(e.ThreadID)
	case "item.started":
		return append(r.ConfirmSession(), started(e.Item)...)
	case "item.completed":
		if e.Item.Type == "error" { // a warning, which can come before the turn has begun
			return r.completed(e.Item)
		}
		return append(r.ConfirmSession(), r.completed(e.Item)...)
	case "error": // any other is repeated by turn.failed
		if strings.HasPrefix(e.Message, "Reconnecting") {
			r.lastError = e.Message
			return r.Retry(classify(nil, e.Message), e.Message)
		}
	case "turn.completed":
		r.Finished, r.totals = true, e.Usage
		return append(r.ConfirmSession(), report.Done()...)
	case "turn.failed":
		r.lastError = e.Error.Message
		r.turnFailed = true
		return append(r.ConfirmSession(), report.Done()...)
	}
	return nil
}

func (r *reader) stderr(text string) {
	_, reason, rejected := strings.Cut(text, "error=patch rejected: ")
	switch {
	case rejected:
		r.Deny(sdk.ToolCall{Name: patchTool, Detail: reason})
	case r.startError == nil && isArgumentError(text):
		r.startError = &sdk.Failure{Kind: sdk.KindInvalidRequest, Message: text}
	case r.startError == nil && strings.HasPrefix(text, configHeading):
		r.startError = &sdk.Failure{Kind: sdk.KindRuntime, Message: text}
	case r.startError != nil && r.startError.Message == configHeading:
		r.startError.Message += " " + text
	}
}

const shellTool, patchTool = "shell", "apply_patch"

func started(it item) []sdk.Event {
	switch it.Type {
	case "command_execution":
		return report.Tool(shellCall(it.Command))
	case "mcp_tool_call":
		return report.Tool(mcpCall(it.Server, it.Tool))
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
		call := sdk.ToolCall{Name: it.Type, Detail: it.Query}
		events = append(report.Tool(call), it.ended(call)...)
	case "file_change":
		for _, change := range it.Changes {
			events = append(events, report.Tool(patchCall(change.Path))...)
			events = append(events, it.ended(patchCall(change.Path))...)
		}
	case "mcp_tool_call":
		events = it.ended(mcpCall(it.Server, it.Tool))
	case "command_execution":
		events = it.ended(shellCall(it.Command))
		if it.Status == "declined" || it.Status == "failed" && strings.Contains(it.Output, "Read-only file system") {
			r.Deny(shellCall(it.Command))
		}
	}
	r.ClearErrors()
	return events
}

func (it item) ended(call sdk.ToolCall) []sdk.Event {
	return report.ToolResult(call, it.output(), it.outcome())
}

func mcpCall(server, tool string) sdk.ToolCall { return sdk.ToolCall{Name: server + "." + tool} }

func shellCall(command string) sdk.ToolCall {
	arguments, _ := json.Marshal(map[string]string{"command": command})
	return sdk.NewToolCall(shellTool, arguments)
}

func patchCall(path string) sdk.ToolCall {
	return sdk.ToolCall{Name: patchTool, Detail: path, File: path}
}
