// Package transcript reads what was said in a session, sums it up, and briefs the runtime that takes it over.
package transcript

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/eventlog"
	"github.com/apx-runtimes/apx/host/internal/schema"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

// Reader reads the transcripts of one apx home.
type Reader struct {
	Store session.Store
	Log   hclog.Logger
	// Warn is told why, when something else stands in for the CLI's own transcript.
	Warn func(string)
}

// Raw opens the CLI's own log of a session, or else the output that apx captured.
func (t Reader) Raw(ctx context.Context, r session.Record) (*os.File, error) {
	if !r.Sandbox {
		if file, err := files.Open(r.TranscriptPath); err == nil {
			return file, nil
		}
	}
	found, err := t.locate(ctx, r)
	if err == nil {
		defer found.close()
		return files.Open(found.path)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	captured, openErr := t.openCaptured(r)
	if openErr != nil {
		return nil, fault.NotFound.Errorf("%w, and apx has no captured output; `apx session get %s` shows the record", err, r.Name())
	}
	t.Warn(fmt.Sprintf("%v, so this is the output that apx captured, %s", err, home.Abbreviate(captured.Name())))
	return captured, nil
}

func (t Reader) openCaptured(r session.Record) (*os.File, error) {
	dir := session.Dir(t.Store.Home, r.ID)
	if files.Size(dir.Stdout()) == 0 {
		return files.Open(dir.Stderr())
	}
	return files.Open(dir.Stdout())
}

// Messages passes emit a session's prompts, replies and tool calls. They come from the CLI's transcript, which covers
// the whole native session, or else from what apx recorded of this run.
func (t Reader) Messages(ctx context.Context, r session.Record, emit func(sdk.Message)) error {
	emitted := false
	err := t.nativeMessages(ctx, r, func(m sdk.Message) {
		emitted = true
		emit(m)
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if emitted {
		return err
	}
	if err == nil {
		err = errors.New("the transcript has no messages")
	}
	t.Warn(fmt.Sprintf("%v, so this comes from apx's own record of the run", err))
	return t.recordedMessages(ctx, r, emit)
}

func (t Reader) nativeMessages(ctx context.Context, r session.Record, emit func(sdk.Message)) error {
	found, err := t.locate(ctx, r)
	if err != nil {
		return err
	}
	defer found.close()
	redact := found.plugin.Secrets(t.Store, r).Redact
	return found.plugin.ReadTranscript(ctx, found.path, func(m sdk.Message) {
		if m.Role == sdk.RoleUser {
			m.Text = schema.WithoutInstruction(withoutNotes(apc.WithoutSystemPrompt(m.Text)))
		}
		m.Text = redact(m.Text)
		if m.Role == sdk.RoleToolResult {
			m.Text = wire.Clip(m.Text, wire.MaxToolOutput)
		}
		m.Tool.Detail = redact(m.Tool.Detail)
		emit(m)
	})
}

func (t Reader) recordedMessages(ctx context.Context, r session.Record, emit func(sdk.Message)) error {
	if r.Prompt != "" {
		emit(sdk.Message{Role: sdk.RoleUser, Text: r.Prompt})
	}
	err := eventlog.Read(ctx, session.Dir(t.Store.Home, r.ID), func(e run.Event) {
		switch e.Type {
		case sdk.EventTool:
			emit(sdk.Message{Role: sdk.RoleTool, Tool: sdk.ToolCall{Name: e.Tool, Detail: e.Text, File: e.File}})
		case sdk.EventToolResult:
			emit(sdk.Message{Role: sdk.RoleToolResult, Text: e.Text, Tool: sdk.ToolCall{Name: e.Tool, Detail: e.Detail, File: e.File}, Outcome: e.Outcome()})
		}
	})
	if err != nil {
		return err
	}
	if r.Output != "" {
		emit(sdk.Message{Role: sdk.RoleAssistant, Text: r.Output})
	}
	return nil
}
