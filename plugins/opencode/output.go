package opencode

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
	"github.com/apx-runtimes/apx/sdk/runoption"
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
	if result.Failure == nil {
		// OpenCode exits 1 after any error event, even one that a compaction has mended.
		result.IgnoreExitCode = r.overflowed && o.ExitCode == 1
	} else if o.End == sdk.EndExit {
		r.explain(result.Failure)
	}
	if len(r.missingServers) > 0 {
		result.Failure = runoption.ServerFailure(r.missingServers)
	}
	return result, err
}

// explain adds what is known of a run that ended by itself with no error event, or a vague one.
func (r *reader) explain(f *sdk.Failure) {
	switch {
	case f.Message == "" && r.rejected != "":
		f.Kind = sdk.KindRuntime
		f.Message = "opencode stopped at a call that needs approval: " + r.rejected
		f.Hint = "allow it in opencode.json, or widen --permission"
	case strings.HasPrefix(f.Message, "Unexpected server error"):
		f.Hint = "opencode also says this of a model or a /command that it does not know; `opencode models` lists the models"
	case r.sessionID == "" && r.printedHelp: // with no word of which argument it was
		f.Kind = sdk.KindInvalidRequest
		f.Message = "opencode does not accept one of its arguments, and printed its help"
		f.Hint = "check --runtime-arg, and args in runtimes.toml, against `opencode run --help`"
	}
}

// part is a piece of a message, in the live output and in an export.
type part struct {
	Type, Text, Tool, Reason string
	Synthetic                bool
	State                    struct {
		Status, Output, Error string
		Input                 json.RawMessage
		// Exit is null for a command that was stopped, and absent for other tools.
		Metadata struct{ Exit json.RawMessage }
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

// outcome is how a call ended, and what the model was told.
func (p part) outcome() (string, sdk.ToolOutcome) {
	if p.State.Status == "error" || p.Tool == "invalid" {
		return cmp.Or(p.State.Error, p.State.Output), sdk.ToolOutcome{Failed: true}
	}
	if p.Tool != "bash" || len(p.State.Metadata.Exit) == 0 {
		return p.State.Output, sdk.ToolOutcome{}
	}
	code, err := strconv.Atoi(string(p.State.Metadata.Exit))
	return p.State.Output, sdk.ToolOutcome{Failed: err != nil || code != 0, ExitCode: code}
}

type reader struct {
	report.Report
	sessionID   string
	stepHasText bool
	stepHasCall bool
	// rejected is the call in this step that asked for approval, which ends a headless run.
	rejected string
	// overflowed tells that the context was too large at some point.
	overflowed  bool
	printedHelp bool
	// missingServers are those of Options.MCPServers that did not connect.
	missingServers []string
}

// event is a line of stdout. The types that start with "apx_" come from companion.js.
type event struct {
	Type, SessionID string
	Timestamp       int64
	Part            part
	Error           cliError
	Retry           retry
	Model           string
	Missing         []string
}

func (r *reader) line(line sdk.Line) []sdk.Event {
	if line.Stderr {
		r.stderr(r.AddStderr(line))
		return nil
	}
	var e event
	if !line.JSON(&e) {
		return nil
	}
	switch e.Type {
	case "apx_model":
		r.SetModel(e.Model)
		return nil
	case "apx_servers":
		r.missingServers = e.Missing
		return nil
	case "apx_usage":
		// The session's own steps are in step_finish, and what comes before its first is history that --fork copies.
		if r.sessionID != "" && e.SessionID != r.sessionID {
			r.count(e.Part)
			return r.CostEvent()
		}
		return nil
	}
	r.sessionID = cmp.Or(r.sessionID, e.SessionID)
	return append(r.SetSession(e.SessionID), r.event(e)...)
}

func (r *reader) stderr(text string) {
	if strings.HasPrefix(text, "opencode run [") {
		r.printedHelp = true
	}
	if r.sessionID != "" || !strings.HasPrefix(text, "Error:") {
		return
	}
	if kind := report.KindOf(text, phrases); kind != "" {
		r.Fail(kind, text)
	}
}

func (r *reader) event(e event) []sdk.Event {
	switch e.Type {
	case "step_start":
		r.Finished = false
		r.stepHasText = false
		r.stepHasCall = false
		r.rejected = ""
		events := r.StartAnswer()
		r.ClearErrors()
		return events
	case "text":
		if !r.stepHasText {
			r.SetReply("")
		}
		r.stepHasText = true
		r.AddParagraph(e.Part.Text)
		return report.Text(e.Part.Text)
	case "tool_use":
		return r.tool(e.Part)
	case "step_finish":
		return r.finishStep(e.Part)
	case "error":
		r.fail(e)
	case "apx_retry":
		r.Finished = false
		r.ClearErrors() // an earlier error did not end the run
		r.SetResetTime(e.Retry.resetsAt())
		return r.Retry(e.Retry.kind(), e.Retry.Message)
	case "apx_answering":
		return r.StartAnswer()
	}
	return nil
}

func (r *reader) fail(e event) {
	if e.Error.Name == contextOverflow {
		r.overflowed = true
	}
	r.SetResetTime(e.Error.resetsAt(time.UnixMilli(e.Timestamp)))
	r.Fail(e.Error.kind(), cmp.Or(e.Error.Data.Message, e.Error.Name))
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
	r.stepHasCall = true
	output, outcome := p.outcome()
	return append(report.Tool(call), report.ToolResult(call, output, outcome)...)
}

func (r *reader) count(p part) {
	if t := p.Tokens; t != nil {
		r.AddTokens(t.Input+t.Cache.Read+t.Cache.Write, t.Output+t.Reasoning)
	}
	if p.Cost != nil {
		r.AddCost(*p.Cost)
	}
}

func (r *reader) finishStep(p part) []sdk.Event {
	r.count(p)
	r.Finished = p.Reason == "stop"
	if p.Reason == "length" || p.Reason == "content-filter" {
		r.Fail(sdk.KindRuntime, "the model's reply was cut short: "+p.Reason)
	}
	// OpenCode asks again after calls, whatever the reason, and after a reason that it does not know.
	asksAgain := r.stepHasCall || p.Reason == "unknown"
	if asksAgain && r.rejected == "" {
		return append(r.CostEvent(), report.Turn()...)
	}
	return r.CostEvent()
}
