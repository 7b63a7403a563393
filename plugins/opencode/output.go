package opencode

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/apx-runtimes/apx/plugins/internal/report"
	"github.com/apx-runtimes/apx/sdk"
)

const loginHint = "run `opencode auth login`, or check the API key of its model provider"

// Watch never reports done: no event marks the end, and OpenCode can go on after an error or a final step.
func (Runtime) Watch(context.Context, sdk.Context) func(sdk.Line) []sdk.Event {
	return new(reader).line
}

func (Runtime) ParseResult(_ context.Context, _ sdk.Context, o sdk.Outcome) (sdk.Result, error) {
	var r reader
	err := report.Replay(o, r.line)
	result := r.Result(o.End, loginHint)
	if f := result.Failure; f != nil && f.Message == "" && r.rejected != "" && o.End == sdk.EndExit {
		f.Kind, f.Message = sdk.KindRuntime, "opencode stopped at a call that needs approval: "+r.rejected
		f.Hint = "allow it in opencode.json, or widen --permission"
	}
	return result, err
}

// part is a piece of a message, in the live output and in an export.
type part struct {
	Type, Text, Tool, Reason string
	Synthetic                bool
	State                    struct {
		Input json.RawMessage
		Error string
	}
	Cost   *float64
	Tokens *struct {
		Input, Output, Reasoning int64
		Cache                    struct{ Read, Write int64 }
	}
}

// call also tells whether the tool was withheld, which OpenCode records as a call of the tool "invalid".
func (p part) call() (call sdk.ToolCall, withheld bool) {
	var attempt struct{ Tool, Error string }
	if p.Tool == "invalid" && (sdk.Line{Text: p.State.Input}).JSON(&attempt) {
		return sdk.ToolCall{Name: attempt.Tool}, strings.Contains(attempt.Error, "unavailable tool")
	}
	return sdk.NewToolCall(p.Tool, p.State.Input), false
}

type reader struct {
	report.Report
	stepHasText bool
	// rejected is the call in this step that asked for approval, which ends a headless run.
	rejected string
}

func (r *reader) line(line sdk.Line) []sdk.Event {
	if line.Stderr {
		r.Stderr(line)
		return nil
	}
	var e struct {
		Type, SessionID string
		Part            part
		Error           struct {
			Name string
			Data struct {
				Message    string
				StatusCode int
			}
		}
	}
	if !line.JSON(&e) {
		return nil
	}
	events := r.Session(e.SessionID)
	switch e.Type {
	case "step_start":
		r.Finished, r.stepHasText, r.rejected = false, false, ""
		r.Recover()
	case "text":
		if !r.stepHasText {
			r.SetReply("")
		}
		r.stepHasText = true
		r.AddParagraph(e.Part.Text)
		return append(events, report.Text(e.Part.Text)...)
	case "tool_use":
		return append(events, r.tool(e.Part)...)
	case "step_finish":
		r.finishStep(e.Part)
	case "error":
		message := cmp.Or(e.Error.Data.Message, e.Error.Name)
		kind := sdk.Classify(e.Error.Data.StatusCode, message)
		if e.Error.Name == "ProviderAuthError" {
			kind = sdk.KindAuth
		}
		r.Fail(kind, message)
	}
	return events
}

func (r *reader) tool(p part) []sdk.Event {
	call, withheld := p.call()
	switch reason := p.State.Error; {
	case strings.Contains(reason, "rejected permission"):
		r.rejected = call.String()
		r.Deny(call)
	case withheld, strings.Contains(reason, "rule which prevents you"):
		r.Deny(call)
	}
	return report.Tool(call)
}

func (r *reader) finishStep(p part) {
	if t := p.Tokens; t != nil {
		r.AddTokens(t.Input+t.Cache.Read+t.Cache.Write, t.Output+t.Reasoning)
	}
	if p.Cost != nil {
		r.AddCost(*p.Cost)
	}
	r.Finished = p.Reason == "stop"
	if p.Reason == "length" || p.Reason == "content-filter" {
		r.Fail(sdk.KindRuntime, "the model's reply was cut short: "+p.Reason)
	}
}
