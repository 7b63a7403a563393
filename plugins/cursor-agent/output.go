package cursoragent

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/apx-runtimes/apx/plugins/internal/claudefamily"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
)

const loginHint = "run `cursor-agent login`, or check CURSOR_API_KEY"

func (Runtime) Watch(_ context.Context, c sdk.Context) func(sdk.Line) []sdk.Event {
	return (&reader{bounds: readBounds(c)}).line
}

func (Runtime) ParseResult(_ context.Context, c sdk.Context, o sdk.Outcome) (sdk.Result, error) {
	r := reader{bounds: readBounds(c)}
	err := report.Replay(o, r.line)
	if r.errorLine != "" && !r.concluded && (o.End == sdk.EndExit || !r.started) {
		r.Fail(classify(r.errorLine), r.errorLine)
	}
	r.SetResetTime(resetsAt(r.errorText, report.LastOutputTime(o)))
	result := r.Result(o.End, loginHint)
	result.TranscriptPath = transcriptPath(c, result.SessionID)
	if result.Failure != nil && result.Failure.Message == untrusted {
		result.Failure.Hint = "run `cursor-agent update`, or trust the folder by running cursor-agent in it once"
	}
	if r.breach != nil {
		result.Failure = r.breach
	}
	return result, err
}

// maxErrorText is room for an error and the lines of detail below it.
const maxErrorText = 4096

// maxCallID bounds the memory that open calls take.
const maxCallID = 200

type event struct {
	claudefamily.Event
	Message  struct{ Content claudefamily.Content }
	CallID   string                     `json:"call_id"`
	ToolCall map[string]json.RawMessage `json:"tool_call"`
	Usage    *struct{ InputTokens, OutputTokens, CacheReadTokens, CacheWriteTokens int64 }
}

type reader struct {
	report.Report
	bounds bounds
	// breach is the first call that broke the bounds. Nothing that the CLI says later makes up for it.
	breach  *sdk.Failure
	started bool
	// concluded tells that the CLI has given a verdict, which no line of plain text overrules.
	concluded bool
	// errorLine is the last error in plain text, and errorText is that with the lines that follow it.
	errorLine, errorText string
}

func (r *reader) line(line sdk.Line) []sdk.Event {
	var e event
	if line.Stderr || !line.JSON(&e) {
		return r.plain(r.AddStderr(line))
	}
	r.started = true
	events := r.SetSession(e.SessionID)
	switch e.Type {
	case "system":
		r.SetModel(e.Model)
	case "assistant":
		if text := e.Message.Content.Text(); text != "" {
			r.SetReply(text)
			return append(events, report.Text(text)...)
		}
	case "tool_call":
		return append(events, r.tool(e)...)
	case "result":
		r.result(e)
		return append(events, report.Done()...)
	}
	return events
}

func (r *reader) tool(e event) []sdk.Event {
	call, result := toolCall(e.ToolCall)
	id := e.CallID[:min(len(e.CallID), maxCallID)]
	if e.Subtype == "started" {
		r.StartCall(strings.Clone(id), call)
		return report.Tool(call)
	}
	if e.Subtype != "completed" {
		return nil
	}
	if started := r.EndCall(id, false); call.Detail == "" && started.Name == call.Name { // The end need not repeat the arguments.
		call = started
	}
	if result.refused() {
		r.Deny(call)
	}
	output, outcome := result.read()
	events := report.ToolResult(call, output, outcome)
	if r.breach != nil {
		return events
	}
	if r.breach = r.bounds.judge(call, result); r.breach != nil {
		events = append(events, report.Done()...)
	}
	return events
}

// plain handles a line that is not an event. Most failures end with such a line and no result.
func (r *reader) plain(text string) []sdk.Event {
	switch {
	case !r.started && strings.Contains(text, untrusted):
		r.Fail(sdk.KindRuntime, untrusted)
		r.concluded = true
		return report.Done() // it may wait for an answer for ever
	case isError(text):
		r.errorLine = text
		r.errorText = text
	case r.errorText != "" && len(r.errorText) < maxErrorText:
		r.errorText += " " + text
	}
	return nil
}

func (r *reader) result(e event) {
	if u := e.Usage; u != nil {
		r.AddTokens(u.InputTokens+u.CacheReadTokens+u.CacheWriteTokens, u.OutputTokens)
	}
	r.Finished = !e.IsError
	r.concluded = true
	if e.IsError {
		r.errorText = e.Result[:min(len(e.Result), maxErrorText)]
		r.Fail(classify(r.errorText), e.Result)
	} else if r.Reply() == "" { // the result runs every message together, so it is only a fallback
		r.SetReply(e.Result)
	}
}
