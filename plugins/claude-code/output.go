package claudecode

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/plugins/internal/claudestream"
	"github.com/apx-runtimes/apx/plugins/internal/report"
	"github.com/apx-runtimes/apx/sdk"
)

const loginHint = "run `claude auth login`, or check ANTHROPIC_API_KEY"

func (Runtime) Watch(_ context.Context, c sdk.Context) func(sdk.Line) []sdk.Event {
	return newReader(c).line
}

func (Runtime) ParseResult(_ context.Context, c sdk.Context, o sdk.Outcome) (sdk.Result, error) {
	r := newReader(c)
	err := report.Replay(o, r.line)
	r.AddParagraph(r.unanswered)
	if r.tasksRunning && o.End != sdk.EndExit {
		r.Finished = false
	}
	result := r.Result(o.End, loginHint)
	result.TranscriptPath = transcriptPath(c, result.SessionID)
	result.State = r.state()
	return result, err
}

type event struct {
	claudestream.Event
	Message        struct{ Content claudestream.Content }
	IsAPIError     bool `json:"is_api_error_message"`
	APIKeySource   string
	Tasks          []struct{}
	Attempt        int
	Error          string
	ErrorStatus    int `json:"error_status"`
	Errors         []string
	APIErrorStatus int `json:"api_error_status"`
	QueuedTurns    int `json:"queued_turn_count"`
	usage
}

type reader struct {
	report.Report
	meter
	// unanswered is the newest text of a turn that has no result yet.
	unanswered string
	// A background task starts another turn when it ends, even just after a result.
	tasksSeen, tasksRunning bool
	loginRenews             bool
}

func newReader(c sdk.Context) *reader { return &reader{meter: newMeter(c.State)} }

func (r *reader) line(line sdk.Line) []sdk.Event {
	var e event
	if line.Stderr {
		r.Stderr(line)
		return nil
	}
	if !line.JSON(&e) {
		return nil
	}
	e.Message.Content.NoteRefusals(&r.Report, "is disabled for this session") // the result does not list these
	switch e.Type {
	case "system":
		return r.system(e)
	case "assistant":
		if e.IsAPIError { // the result repeats it
			return nil
		}
		r.Recover()
		if e.ParentToolUseID == "" {
			r.unanswered = cmp.Or(e.Message.Content.Text(), r.unanswered)
		}
		return e.Message.Content.Events()
	case "result":
		return r.result(e)
	}
	return nil
}

func (r *reader) system(e event) []sdk.Event {
	switch e.Subtype {
	case "init":
		r.Finished = false
		r.loginRenews = e.APIKeySource == "none" || e.APIKeySource == "apiKeyHelper"
		return r.Session(e.SessionID)
	case "background_tasks_changed":
		r.tasksRunning = len(e.Tasks) > 0
		r.tasksSeen = r.tasksSeen || r.tasksRunning
	case "api_retry":
		message := e.Error
		if e.ErrorStatus != 0 {
			message = fmt.Sprintf("API Error: %d %s", e.ErrorStatus, e.Error)
		}
		kind := sdk.Classify(e.ErrorStatus, e.Error)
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
	if e.IsError {
		message := cmp.Or(e.Result, strings.Join(e.Errors, "; "), e.Subtype)
		r.Fail(sdk.Classify(e.APIErrorStatus, message), message)
	} else {
		r.AddParagraph(e.Result) // APC_RESULT can be in any turn's
		r.unanswered = ""
	}
	if r.tasksSeen || e.QueuedTurns > 0 {
		return nil
	}
	return report.Done()
}
