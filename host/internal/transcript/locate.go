package transcript

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/adapter"
	"github.com/apx-runtimes/apx/host/internal/run/confine"
	"github.com/apx-runtimes/apx/host/internal/run/eventlog"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/probe"
	"github.com/apx-runtimes/apx/internal/scratch"
	"github.com/apx-runtimes/apx/sdk"
)

const exportDeadline = 2 * time.Minute

// located is a transcript's file, the plugin that can read it, and the journal of its run.
type located struct {
	plugin  *adapter.Adapter
	journal session.Journal
	path    string
	// temporary holds the file if that is an export or a copy.
	temporary *scratch.Folder
}

func (l located) close() {
	l.plugin.Close()
	l.temporary.Remove()
}

// createTemporary makes the transcript's path that of a new, empty file.
func (l *located) createTemporary() (file *os.File, err error) {
	l.temporary, err = scratch.Make("")
	if err != nil {
		return nil, err
	}
	l.path = l.temporary.Join("transcript" + filepath.Ext(l.path))
	return os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE, files.PrivateFile)
}

// locate finds or exports a session's transcript. The caller must close it.
func (t Reader) locate(ctx context.Context, r session.Record) (located, error) {
	if r.Runtime == "" {
		return located{}, errors.New("no runtime ran this session")
	}
	if r.Pool != "" {
		return located{}, errors.New("the transcript of a run in a pool stays on its worker")
	}
	journal, err := t.Store.JournalOf(r)
	if err != nil {
		return located{}, err
	}
	plugin, err := adapter.Reopen(ctx, t.Store.Home, t.Log, r, journal)
	if err != nil {
		return located{}, err
	}
	found := located{plugin: plugin, journal: journal, path: r.TranscriptPath}
	err = t.ensureFile(ctx, r, &found)
	if err == nil && r.Sandbox && found.temporary == nil {
		err = found.copyAside()
	}
	if err != nil {
		found.close()
		return located{}, err
	}
	return found, nil
}

func (t Reader) ensureFile(ctx context.Context, r session.Record, found *located) error {
	if !found.plugin.Info.Transcript {
		return fmt.Errorf("%s keeps no transcript", r.Runtime)
	}
	if files.Size(found.path) > 0 {
		return nil
	}
	none := fmt.Errorf("%s has no transcript of this session", r.Runtime)
	id, err := t.nativeID(ctx, r)
	if err != nil {
		return err
	}
	if id == "" {
		return none
	}
	location, err := found.plugin.LocateTranscript(ctx, id)
	if err != nil {
		return err
	}
	found.path = location.Path
	if len(location.Args) > 0 {
		if err := t.export(ctx, r, found, location); err != nil {
			return err
		}
	}
	if files.Size(found.path) == 0 {
		return none
	}
	return nil
}

// nativeID also knows that of a run in progress, which the record does not have yet.
func (t Reader) nativeID(ctx context.Context, r session.Record) (string, error) {
	id := r.SessionID
	if id != "" || !r.MayBeUnfinished() {
		return id, nil
	}
	err := eventlog.Read(ctx, session.Dir(t.Store.Home, r.ID), func(e run.Event) { id = cmp.Or(id, e.SessionID) })
	return id, err
}

// export has the CLI print the transcript. It goes to a file, because a CLI may exit without waiting for a pipe to drain.
func (t Reader) export(ctx context.Context, r session.Record, found *located, location sdk.Location) error {
	file, err := found.createTemporary()
	if err != nil {
		return err
	}
	defer file.Close()

	setting := &found.plugin.Setting
	if info, err := os.Stat(setting.Dir); err != nil || !info.IsDir() {
		setting.Dir = found.temporary.Join("empty")
		if err := os.Mkdir(setting.Dir, files.PrivateDir); err != nil {
			return err
		}
	}
	runCLI, err := t.runnerFor(ctx, r, found)
	if err != nil {
		return err
	}
	maps.Copy(setting.Env, location.SetEnv)
	setting.Env["PWD"] = setting.Dir
	ctx, cancel := context.WithTimeout(ctx, exportDeadline)
	defer cancel()
	var stderr strings.Builder
	err = runCLI(ctx, executor.Command{
		Path:        setting.Binary,
		Args:        location.Args,
		Dir:         setting.Dir,
		Env:         probe.Environ(setting.Env),
		Stdout:      file,
		Stderr:      &stderr,
		OutputDelay: time.Second,
	})
	if ctx.Err() != nil {
		return fmt.Errorf("%s did not export the session in time: %w", found.plugin.Name, ctx.Err())
	}
	if err != nil {
		said := found.plugin.Secrets(t.Store, r).Redact(stderr.String())
		return fmt.Errorf("%s could not export the session (%w: %s)", found.plugin.Name, err, plain.Line(said, 200))
	}
	return nil
}

// runnerFor keeps the CLI of a sandboxed session inside, since even for an export it may load the repository's code.
func (t Reader) runnerFor(ctx context.Context, r session.Record, found *located) (func(context.Context, executor.Command) error, error) {
	if !r.Sandbox {
		return executor.Run, nil
	}
	r.Cwd = found.plugin.Setting.Dir
	confinement, err := confine.Again(ctx, t.Store.Home, r, found.journal, found.plugin)
	if err != nil {
		return nil, err
	}
	return confinement.Consult, nil
}

// copyAside leaves the plugin a copy of the transcript, which no sandbox can reach.
// One that is still running can put a link to any file in the place of a transcript.
func (l *located) copyAside() error {
	original, err := os.OpenFile(l.path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return fmt.Errorf("the transcript cannot be opened as a plain file: %w", err)
	}
	defer original.Close()
	info, err := original.Stat()
	if err != nil {
		return err
	}
	aside, err := l.createTemporary()
	if err != nil {
		return err
	}
	defer aside.Close()
	_, err = io.Copy(aside, io.LimitReader(original, info.Size())) // which is 0 for a pipe
	return err
}
