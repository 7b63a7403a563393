package qwencode

import (
	"context"
	"strings"

	"github.com/apx-runtimes/apx/plugins/internal/claudestream"
	"github.com/apx-runtimes/apx/plugins/internal/report"
	"github.com/apx-runtimes/apx/sdk"
)

const loginHint = "run `qwen` and use /auth, or check the API key of its model provider"

func (Runtime) Watch(context.Context, sdk.Context) func(sdk.Line) []sdk.Event {
	return new(reader).line
}

func (Runtime) ParseResult(_ context.Context, c sdk.Context, o sdk.Outcome) (sdk.Result, error) {
	var r reader
	err := report.Replay(o, r.line)
	result := r.Result(o.End, loginHint)
	result.TranscriptPath = transcriptPath(c, result.SessionID)
	// The total also counts side requests, but it is this run's own only in a session's first.
	if r.total != nil && string(c.State) != resumed {
		result.InputTokens, result.OutputTokens = &r.total.Input, &r.total.Output
	}
	return result, err
}

type usage struct {
	Input  int64 `json:"input_tokens"`
	Output int64 `json:"output_tokens"`
}

type event struct {
	claudestream.Event
	Message struct {
		Content claudestream.Content
		Usage   *usage
	}
	Usage *usage
	Error struct{ Message string }
}

type reader struct {
	report.Report
	total *usage
}

func (r *reader) line(line sdk.Line) []sdk.Event {
	if line.Stderr {
		if text := r.Stderr(line); strings.HasPrefix(text, "Retrying") {
			return r.Retry(sdk.Classify(0, text), text)
		}
		return nil
	}
	var e event
	if !line.JSON(&e) {
		return nil
	}
	switch {
	case e.Type == "system" && e.Subtype == "init":
		return r.Session(e.SessionID)
	case e.Type == "assistant":
		return r.assistant(e)
	case e.Type == "result" && e.ParentToolUseID == "":
		e.NoteDenials(&r.Report)
		r.total, r.Finished = e.Usage, !e.IsError
		if e.IsError {
			r.Fail(sdk.Classify(0, e.Error.Message), e.Error.Message)
		} else {
			r.SetReply(e.Result)
		}
		return report.Done()
	}
	return nil
}

func (r *reader) assistant(e event) []sdk.Event {
	if u := e.Message.Usage; u != nil {
		r.AddTokens(u.Input, u.Output)
	}
	text := e.Message.Content.Text()
	if strings.HasPrefix(text, "[API Error:") { // the result repeats it
		return nil
	}
	r.Recover()
	if text != "" && e.ParentToolUseID == "" {
		r.SetReply(text)
	}
	return e.Message.Content.Events()
}
