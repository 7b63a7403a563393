package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/internal/probe"
	"github.com/apx-runtimes/apx/sdk"
)

const exportDeadline = 2 * time.Minute

// RawTranscript opens the CLI's own log of a session, or else the output that apx captured. warn is told why in that case.
func (l Launcher) RawTranscript(ctx context.Context, r session.Record, warn func(...string)) (*os.File, error) {
	if file, err := os.Open(r.TranscriptPath); err == nil {
		return file, nil
	}
	var file *os.File
	err := l.withTranscript(ctx, r, func(_ *attempt, path string) (err error) {
		file, err = os.Open(path)
		return err
	})
	if err == nil || ctx.Err() != nil {
		return file, cmp.Or(ctx.Err(), err)
	}
	if r.Format > 0 {
		dir := session.Dir(l.Home, r.ID)
		path := dir.Stdout()
		if sizeOf(path) == 0 {
			path = dir.Stderr()
		}
		if captured, openErr := os.Open(path); openErr == nil {
			warn(fmt.Sprintf("%v, so this is the output that apx captured, %s", err, home.Abbreviate(path)))
			return captured, nil
		}
	}
	return nil, fault.NotFound.Errorf("%v, and apx has no captured output; `apx session get %s` shows the record", err, r.Name())
}

// Messages passes emit a session's prompts, replies and tool calls. They come from the CLI's transcript, which covers
// the whole native session, or else from what apx recorded of this run. warn is told why in that case.
func (l Launcher) Messages(ctx context.Context, r session.Record, warn func(...string), emit func(sdk.Message)) error {
	emitted := 0
	err := l.withTranscript(ctx, r, func(a *attempt, path string) error {
		return a.runtime.Call(ctx, func(c *pluginclient.Client) error {
			repeats := emitted // of a plugin that failed half way
			return c.ReadTranscript(ctx, a.setting, path, func(m sdk.Message) {
				if repeats--; repeats >= 0 {
					return
				}
				if emitted++; m.Role == sdk.RoleUser {
					m.Text = withoutNotes(apc.WithoutSystemPrompt(m.Text))
				}
				m.Text, m.Tool.Detail = a.redact(m.Text), a.redact(m.Tool.Detail)
				emit(m)
			})
		})
	})
	if emitted > 0 || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), err)
	}
	warn(fmt.Sprintf("%v, so this comes from apx's own record of the run", cmp.Or(err, errors.New("the transcript has no messages"))))
	if r.Prompt != "" {
		emit(sdk.Message{Role: sdk.RoleUser, Text: r.Prompt})
	}
	l.ownEvents(ctx, r, false, func(e Event) {
		if e.Type == sdk.EventTool {
			emit(sdk.Message{Role: sdk.RoleTool, Tool: sdk.ToolCall{Name: e.Tool, Detail: e.Text, File: e.File}})
		}
	})
	if r.Output != "" {
		emit(sdk.Message{Role: sdk.RoleAssistant, Text: r.Output})
	}
	return ctx.Err()
}

// withTranscript finds or exports a session's transcript, for as long as use takes.
func (l Launcher) withTranscript(ctx context.Context, r session.Record, use func(a *attempt, path string) error) error {
	if r.Runtime == "" {
		return errors.New("no runtime ran this session")
	}
	a := l.revisit(r)
	defer a.release()
	if err := a.reopen(ctx); err != nil {
		return err
	}
	if !a.runtime.Info.Transcript {
		return fmt.Errorf("%s keeps no transcript", r.Runtime)
	}
	location := sdk.Location{Path: r.TranscriptPath}
	if id := l.nativeID(ctx, r); sizeOf(location.Path) == 0 && id != "" {
		err := a.runtime.Call(ctx, func(c *pluginclient.Client) (err error) {
			location, err = c.LocateTranscript(ctx, a.setting, id)
			return err
		})
		if err != nil {
			return err
		}
	}
	if len(location.Args) > 0 {
		exported, err := os.CreateTemp("", "apx-transcript")
		if err != nil {
			return err
		}
		defer os.Remove(exported.Name())
		defer exported.Close()
		if err := a.export(ctx, location.Args, exported); err != nil {
			return err
		}
		location.Path = exported.Name()
	}
	if sizeOf(location.Path) == 0 {
		return fmt.Errorf("%s has no transcript of this session", r.Runtime)
	}
	return use(a, location.Path)
}

// nativeID also knows that of a run in progress, which the record does not have yet.
func (l Launcher) nativeID(ctx context.Context, r session.Record) string {
	id := r.SessionID
	if id == "" && l.supervised(r) {
		l.ownEvents(ctx, r, false, func(e Event) { id = cmp.Or(id, e.SessionID) })
	}
	return id
}

// export writes to a file, because a CLI may exit without waiting for a pipe to drain.
func (a *attempt) export(ctx context.Context, args []string, to *os.File) error {
	ctx, cancel := context.WithTimeout(ctx, exportDeadline)
	defer cancel()
	if info, err := os.Stat(a.setting.Dir); err != nil || !info.IsDir() {
		a.setting.Dir = "/"
	}
	a.setting.Env["PWD"] = a.setting.Dir
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, a.setting.Binary, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = a.setting.Dir, probe.Environ(a.setting.Env), to, &stderr
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%s could not export the session (%w: %s)", a.runtime.Name, err, plain.Line(a.redact(stderr.String()), 200))
	}
	return nil
}
