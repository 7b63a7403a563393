package geminicli

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/apx-runtimes/apx/plugins/internal/geminifamily"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
	"github.com/apx-runtimes/apx/sdk/runoption"
)

// Google no longer lets a personal account sign in.
const loginHint = "set GEMINI_API_KEY to a valid key; with Vertex AI or a Code Assist licence, run `gemini` and sign in"

const maxUnshownText = 32 << 10

func (Runtime) Watch(ctx context.Context, c sdk.Context) func(sdk.Line) []sdk.Event {
	var r reader
	var log callLog
	transcript := func() string {
		if log.path == "" {
			log.path = liveTranscriptPath(c, r.sessionID)
		}
		return log.path
	}
	r.findCall = func(id string) (loggedCall, bool) {
		if transcript() == "" {
			return loggedCall{}, false
		}
		return log.await(ctx, id)
	}
	if runoption.WasUsed(c, sdk.OptionUsage) {
		var usage usageLog
		r.usageSoFar = func() report.Tally { return usage.readOn(transcript(), r.sessionID, r.began) }
	}
	return r.line
}

func (Runtime) ParseResult(_ context.Context, c sdk.Context, o sdk.Outcome) (sdk.Result, error) {
	var r reader
	err := report.Replay(o, r.line)
	switch {
	case r.failed:
		r.Fail(r.lastError.kind(), r.lastError.message)
	case r.badArgument.Message != "":
		r.Fail(sdk.KindInvalidRequest, r.badArgument.Message)
	case !r.started && r.lastError.login != "" && o.End == sdk.EndExit:
		r.Fail(sdk.KindAuth, r.lastError.login)
	case kindByExit[o.ExitCode] != "":
		r.Fail(kindByExit[o.ExitCode], "")
	}
	r.SetResetTime(r.lastError.resetsAt(report.LastOutputTime(o)))
	transcript := transcriptPath(c, r.sessionID)
	if r.answered { // or the last answer is an earlier run's
		r.SetModel(lastModel(transcript))
	}
	result := r.Result(o.End, loginHint)
	result.TranscriptPath = transcript
	byModel, whole := r.stats.tallies()
	report.SetUsage(&result, byModel, whole, new(usageLog).readOn(transcript, r.sessionID, r.began))
	if result.SessionID == "" && holdsPrompt(result.TranscriptPath) {
		result.SessionID = r.sessionID
	}
	return result, err
}

type event struct {
	Type, Role, Content, Status, Severity, Message, Model, Output, Timestamp string

	SessionID  string `json:"session_id"`
	ToolName   string `json:"tool_name"`
	ToolID     string `json:"tool_id"`
	Parameters json.RawMessage
	Error      struct{ Type, Message string }
	Stats      *stats
}

type reader struct {
	report.Report
	// unshown is the start of a line of the model's that has not ended yet.
	unshown string
	// sessionID is reported only once there is something to resume. gemini takes a turn that is cut short out of its session.
	sessionID string
	// findCall looks a call up in the transcript. It is nil where no events are wanted.
	findCall func(id string) (loggedCall, bool)
	// usageSoFar is nil unless apx wants events for that. began is the time of the first event, and stats are in the last.
	usageSoFar func() report.Tally
	began      string
	stats      *stats
	// openCalls counts the calls of the model's last answer that have no result yet.
	openCalls   int
	answered    bool
	afterTool   bool
	failed      bool
	started     bool
	lastError   lastError
	badArgument geminifamily.BadArgument
}

func (r *reader) line(line sdk.Line) []sdk.Event {
	if line.Stderr {
		return r.stderr(r.AddStderr(line))
	}
	var e event
	if !line.JSON(&e) {
		return nil
	}
	switch e.Type {
	case "init":
		r.started = true
		r.began = cmp.Or(r.began, e.Timestamp)
		r.SetModel(e.Model)
		r.sessionID = cmp.Or(r.sessionID, e.SessionID)
	case "message":
		if e.Role == "assistant" {
			r.answered = true
			return append(r.StartAnswer(), r.fragment(e.Content)...)
		}
	case "tool_use":
		call := sdk.NewToolCall(e.ToolName, e.Parameters)
		r.StartCall(e.ToolID, call)
		r.answered = true
		r.openCalls++
		return append(r.flush(), report.Tool(call)...)
	case "tool_result":
		return r.toolResult(e)
	case "error":
		if e.Severity == "error" {
			r.lastError.message = e.Message
		}
		return report.Notice(e.Message)
	case "result":
		r.result(e)
		events := r.flush()
		if r.Finished {
			events = append(events, r.SetSession(r.sessionID)...)
		}
		return append(events, report.Done()...)
	}
	return nil
}

// toolResult also tells when a turn ends: gemini prints all the calls of an answer, and then all their results.
func (r *reader) toolResult(e event) []sdk.Event {
	call := r.EndCall(e.ToolID, e.Error.Type == "policy_violation" || e.Error.Type == "tool_not_registered")
	r.afterTool = true
	outcome := sdk.ToolOutcome{Failed: e.Status != "success"}
	if call.Name == shellTool && !outcome.Failed && r.findCall != nil {
		if logged, found := r.findCall(e.ToolID); found {
			outcome = logged.outcome()
		}
	}
	events := report.ToolResult(call, cmp.Or(e.Error.Message, e.Output), outcome)
	if r.usageSoFar != nil {
		events = append(events, r.usageSoFar().Event()...)
	}
	if r.openCalls == 1 {
		events = append(events, report.Turn()...)
	}
	r.openCalls = max(r.openCalls-1, 0)
	return events
}

func (r *reader) stderr(text string) []sdk.Event {
	r.lastError.stderr(text)
	if !r.started {
		r.badArgument.Line(text)
	}
	if kind := retriedAs(text); kind != "" {
		return r.Retry(kind, text)
	}
	return nil
}

func (r *reader) fragment(text string) []sdk.Event {
	if r.afterTool {
		r.SetReply("")
		r.afterTool = false
	}
	r.AddReply(text)
	r.unshown += text
	if end := strings.LastIndexByte(r.unshown, '\n'); end >= 0 {
		lines := r.unshown[:end]
		r.unshown = r.unshown[end+1:]
		return report.Text(lines)
	}
	if len(r.unshown) > maxUnshownText {
		return r.flush()
	}
	return nil
}

func (r *reader) flush() []sdk.Event {
	text := r.unshown
	r.unshown = ""
	return report.Text(text)
}

func (r *reader) result(e event) {
	r.stats = e.Stats
	switch {
	case e.Status != "success":
		r.failed = true
		r.lastError.class = e.Error.Type
		r.lastError.message = cmp.Or(e.Error.Message, r.lastError.message)
	case r.Reply() == "" && !r.afterTool && (e.Stats == nil || e.Stats.Input == 0):
		r.Fail(sdk.KindInvalidRequest, cmp.Or(r.lastError.message, "gemini sent nothing to the model, as it does when a prompt is over the context window"))
	default:
		r.Finished = true
	}
}
