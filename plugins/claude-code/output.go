package claudecode

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/plugins/internal/claudefamily"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
	"github.com/apx-runtimes/apx/sdk/runoption"
)

const loginHint = "run `claude auth login`, or check ANTHROPIC_API_KEY"

func (Runtime) Watch(_ context.Context, c sdk.Context) func(sdk.Line) []sdk.Event {
	r := newReader(c)
	r.tellsCost = runoption.WasUsed(c, sdk.OptionMaxCost)
	return r.line
}

func (runtime Runtime) ParseResult(ctx context.Context, c sdk.Context, o sdk.Outcome) (sdk.Result, error) {
	r := newReader(c)
	err := report.Replay(o, r.line)
	r.AddParagraph(r.unanswered)
	if r.structured != "" {
		r.SetReply(r.structured)
	}
	if r.tasksRunning && o.End != sdk.EndExit {
		r.Finished = false
	}
	if r.argumentError != "" && !r.started {
		r.Fail(sdk.KindInvalidRequest, r.argumentError)
	}
	transcript := transcriptPath(c, r.PendingSession())
	r.ConfirmSessionIfStored(func(emit func(sdk.Message)) error { return runtime.ReadTranscript(ctx, c, transcript, emit) })
	result := r.Result(o.End, loginHint)
	if failure := result.Failure; failure != nil && failure.Kind == sdk.KindRateLimit && failure.ResetsAt.IsZero() {
		// Only a subscription's limits have an event.
		failure.ResetsAt = report.ResetTime(failure.Message, report.LastOutputTime(o))
	}
	if end, known := optionEnds[r.terminalReason]; known && result.Failure != nil && runoption.WasUsed(c, end.option) {
		result.Failure.Kind = end.kind
	}
	r.servers.Judge(&result)
	result.TranscriptPath = transcript
	r.settle(&result)
	result.State = r.state()
	return result, err
}

type event struct {
	claudefamily.Event
	Message      message
	IsAPIError   bool `json:"is_api_error_message"`
	APIKeySource string
	Tasks        []struct{}
	Attempt      int
	RetryStatus  int `json:"error_status"`
	Errors       []string
	QueuedTurns  int             `json:"queued_turn_count"`
	Limit        limitInfo       `json:"rate_limit_info"`
	Structured   json.RawMessage `json:"structured_output"`
	errorFields
	usage
}

type message struct {
	ID, Model string
	Content   claudefamily.Content
	Usage     *apiUsage
}

type reader struct {
	report.Report
	meter
	calls   claudefamily.Calls
	servers claudefamily.Servers
	// structured is the reply to a prompt with a schema.
	structured     string
	terminalReason string
	// tellsCost is for a budget that goes on in another attempt. Claude Code keeps to its own share.
	tellsCost bool
	// unanswered is the newest text of a turn that has no result yet.
	unanswered string
	// A background task starts another turn when it ends, even just after a result.
	tasksSeen, tasksRunning bool
	loginRenews             bool
	started                 bool
	argumentError           string
	// category is that of the request that failed last. The result does not repeat it.
	category string
}

// noModel is in a message that Claude Code wrote itself.
const noModel = "<synthetic>"

func newReader(c sdk.Context) *reader {
	return &reader{meter: newMeter(c.State), calls: claudefamily.Calls{Tools: tools}, servers: claudefamily.NotedServers(c)}
}

func (r *reader) line(line sdk.Line) []sdk.Event {
	var e event
	if line.Stderr {
		text := r.AddStderr(line)
		if r.argumentError == "" && isArgumentError(text) {
			r.argumentError = text
		}
		return nil
	}
	if !line.JSON(&e) {
		return nil
	}
	r.started = true
	e.Message.Content.NoteRefusals(&r.Report, "is disabled for this session") // the result does not list these
	switch e.Type {
	case "system":
		return r.system(e)
	case "assistant":
		return append(r.ConfirmSession(), r.assistant(e)...)
	case "user":
		return r.user(e)
	case "rate_limit_event":
		r.SetResetTime(e.Limit.reset())
	case "result":
		events := r.result(e)
		if r.tellsCost {
			events = append(r.CostEvent(), events...)
		}
		return append(r.ConfirmSession(), events...)
	}
	return nil
}

func (r *reader) assistant(e event) []sdk.Event {
	fromSubAgent := e.ParentToolUseID != ""
	if !fromSubAgent {
		r.category = e.Category
	}
	if e.IsAPIError { // the result repeats its words
		return nil
	}
	r.ClearErrors()
	r.note(e.Message)
	if !fromSubAgent {
		r.unanswered = cmp.Or(e.Message.Content.Text(), r.unanswered)
	}
	if !fromSubAgent && e.Message.Model != noModel {
		r.SetModel(e.Message.Model)
	}
	return r.calls.Said(e.Event, e.Message.ID, e.Message.Content)
}

// schemaReminder begins what Claude Code tells a model that did not use the answer tool.
const schemaReminder = "[structured-output-enforce]"

func (r *reader) user(e event) []sdk.Event {
	reminded := e.ParentToolUseID == "" && strings.HasPrefix(e.Message.Content.Text(), schemaReminder)
	if reminded && json.Valid([]byte(r.unanswered)) { // it stands, unless the model now uses the tool
		r.structured = r.unanswered
	}
	return r.calls.Ended(e.Message.Content)
}

func (r *reader) system(e event) []sdk.Event {
	switch e.Subtype {
	case "init":
		r.Finished = false
		r.loginRenews = e.APIKeySource == "none" || e.APIKeySource == "apiKeyHelper"
		r.SetModel(e.Model)
		r.SetPendingSession(e.SessionID)
		return r.servers.Check(e.Event)
	case "background_tasks_changed":
		r.tasksRunning = len(e.Tasks) > 0
		r.tasksSeen = r.tasksSeen || r.tasksRunning
	case "api_retry":
		message := e.Category
		if e.RetryStatus != 0 {
			message = fmt.Sprintf("API Error: %d %s", e.RetryStatus, e.Category)
		}
		e.Status = e.RetryStatus
		kind := e.kind(e.Category)
		if kind == sdk.KindAuth && r.loginRenews && e.Attempt == 1 { // an expired token, which the retry may replace
			return report.Notice(message)
		}
		return r.Retry(kind, message)
	}
	return nil
}

func (r *reader) result(e event) []sdk.Event {
	r.count(&r.Report, e.usage)
	e.NoteDenials(&r.Report)
	r.Finished = !e.IsError
	r.terminalReason = e.TerminalReason
	if bytes.HasPrefix(e.Structured, []byte("{")) {
		r.structured = string(e.Structured)
	}
	if e.IsError {
		message := cmp.Or(e.Result, strings.Join(e.Errors, "; "), e.Subtype)
		e.Category = r.category
		r.Fail(e.kind(message), message)
	} else {
		r.AddParagraph(e.Result) // APC_RESULT can be in any turn's
		r.unanswered = ""
	}
	r.category = ""
	if r.tasksSeen || e.QueuedTurns > 0 {
		return nil
	}
	return report.Done()
}
