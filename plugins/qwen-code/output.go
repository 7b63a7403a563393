package qwencode

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/plugins/internal/claudefamily"
	"github.com/apx-runtimes/apx/plugins/internal/geminifamily"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
	"github.com/apx-runtimes/apx/sdk/runoption"
)

const loginHint = "run `qwen` and use /auth, or check the API key of its model provider"

func (Runtime) Watch(_ context.Context, c sdk.Context) func(sdk.Line) []sdk.Event {
	r := newReader(c)
	r.tellsUsage = runoption.WasUsed(c, sdk.OptionUsage)
	return r.line
}

func (runtime Runtime) ParseResult(ctx context.Context, c sdk.Context, o sdk.Outcome) (sdk.Result, error) {
	r := newReader(c)
	err := report.Replay(o, r.line)
	switch {
	case r.badArgument.Message != "":
		r.Fail(sdk.KindInvalidRequest, r.badArgument.Message)
	case o.ExitCode == exitTurnLimit && runoption.WasUsed(c, sdk.OptionMaxTurns):
		r.Fail(sdk.KindBudget, "Reached max session turns")
	case strings.HasPrefix(r.lastError, schemaIgnored) && runoption.WasUsed(c, sdk.OptionSchema):
		r.Fail(sdk.KindSchema, r.lastError)
	case kindByExit[o.ExitCode] != "":
		r.Fail(kindByExit[o.ExitCode], r.lastError)
	}
	r.SetResetTime(resetsAt(r.lastError, report.LastOutputTime(o)))
	transcript := transcriptPath(c, r.PendingSession())
	r.ConfirmSessionIfStored(func(emit func(sdk.Message)) error { return runtime.ReadTranscript(ctx, c, transcript, emit) })
	result := r.Result(o.End, loginHint)
	r.servers.Judge(&result)
	result.TranscriptPath = transcript
	if result.Failure == nil && runoption.WasUsed(c, sdk.OptionImages) && droppedImage(result.TranscriptPath) {
		result.Failure = &sdk.Failure{Kind: sdk.KindInvalidRequest, Message: imageDropped}
	}
	r.setUsage(&result, c.State)
	return result, err
}

type event struct {
	claudefamily.Event
	Message struct {
		ID, Model string
		Content   claudefamily.Content
		Usage     *counts
	}
	Usage *counts
	Error struct{ Message string }
}

type reader struct {
	report.Report
	total       *counts
	requests    report.Tally
	tellsUsage  bool
	lastError   string
	badArgument geminifamily.BadArgument
	started     bool
	calls       claudefamily.Calls
	servers     claudefamily.Servers
}

func newReader(c sdk.Context) *reader {
	return &reader{calls: claudefamily.Calls{Tools: tools}, servers: claudefamily.NotedServers(c)}
}

func (r *reader) line(line sdk.Line) []sdk.Event {
	if line.Stderr {
		return r.stderr(r.AddStderr(line))
	}
	if bytes.HasPrefix(line.Text, []byte("[log_")) {
		return r.request(line.Text)
	}
	var e event
	if !line.JSON(&e) {
		return nil
	}
	switch {
	case e.Type == "system" && e.Subtype == "init":
		r.started = true
		r.SetModel(e.Model)
		r.SetPendingSession(e.SessionID)
		return r.servers.Check(e.Event)
	case e.Type == "assistant":
		return slices.Concat(r.ConfirmSession(), r.assistant(e), r.count(e))
	case e.Type == "user":
		return r.calls.Ended(e.Message.Content)
	case e.Type == "result" && e.ParentToolUseID == "":
		e.NoteDenials(&r.Report)
		r.total = e.Usage
		r.Finished = !e.IsError
		if e.IsError {
			r.lastError = e.Error.Message
			r.Fail(classify(e.Error.Message), e.Error.Message)
		} else {
			r.SetReply(e.Result)
		}
		return append(r.ConfirmSession(), report.Done()...)
	}
	return nil
}

func (r *reader) stderr(text string) []sdk.Event {
	if !r.started {
		r.badArgument.Line(text)
	}
	if !strings.HasPrefix(text, "Retrying") {
		return nil
	}
	return r.Retry(classify(text), text)
}

// request follows the requests to the model, since qwen itself tells of a retry only after its first seven.
func (r *reader) request(line []byte) []sdk.Event {
	status, found := requestStatus(line)
	switch {
	case !found:
		return nil
	case status == http.StatusOK:
		return r.StartAnswer()
	case status == noAnswer:
		return r.Retry(retriedAs(status), "the model's service cannot be reached")
	case retriedAs(status) != "":
		return r.Retry(retriedAs(status), fmt.Sprintf("the model's service answered with status %d", status))
	}
	return nil
}

func (r *reader) count(e event) []sdk.Event {
	if e.Message.Usage == nil {
		return nil
	}
	r.requests.Add(e.Message.Usage.usage(e.Message.Model))
	if !r.tellsUsage {
		return nil
	}
	return r.requests.Event()
}

func (r *reader) assistant(e event) []sdk.Event {
	text := e.Message.Content.Text()
	if strings.HasPrefix(text, "[API Error:") { // the result repeats it
		return nil
	}
	r.ClearErrors()
	if text != "" && e.ParentToolUseID == "" {
		r.SetReply(text)
	}
	if e.ParentToolUseID == "" {
		r.SetModel(e.Message.Model)
	}
	return r.calls.Said(e.Event, e.Message.ID, e.Message.Content)
}
