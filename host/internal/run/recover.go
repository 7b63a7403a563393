package run

import (
	"cmp"
	"context"
	"fmt"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// Wait returns a run's outcome once its supervisor is gone.
func (l Launcher) Wait(r session.Record) (Outcome, error) {
	dir := session.Dir(l.Home, r.ID)
	files.AwaitRelease(dir.Lock())
	r, err := session.Read(r.Path)
	if err != nil {
		return Outcome{}, err
	}
	r, unsaved := l.settle(r)
	journal, _ := dir.Journal() // without one there is just nothing to add
	if unsaved != nil {
		journal.Warnings = append(journal.Warnings, unsaved.Error())
	}
	return Outcome{Record: r, Hint: journal.Hint, Warnings: journal.Warnings}, nil
}

// unfinished tells whether a record still lacks its final write. One that the runtime closed says completed before that.
func (l Launcher) unfinished(r session.Record) bool {
	if r.Format == 0 || r.Status != session.Running && (r.Status != session.Completed || r.ExitCode != nil) {
		return false
	}
	journal, err := session.Dir(l.Home, r.ID).Journal()
	return r.Status == session.Running || err == nil && !journal.Finished
}

// settle finishes a run whose supervisor has died. Even with an error, the record is the best that is known.
func (l Launcher) settle(r session.Record) (session.Record, error) {
	dir := session.Dir(l.Home, r.ID)
	if !l.unfinished(r) || dir.Supervised() {
		return r, nil
	}
	failed := func(err error) error {
		return fmt.Errorf("the session %s lost its supervisor, and its record cannot be completed: %w", r.ID, err)
	}
	lock, err := files.Lock(dir.Path("rewrite.lock"))
	if err != nil {
		if r.Status == session.Running {
			r.Status = session.Interrupted
		}
		return r, failed(err)
	}
	defer lock.Close()
	// The supervisor may have just finished, or another reader may have been here first.
	current, err := session.Read(r.Path)
	if err != nil {
		return r, err
	} else if !l.unfinished(current) {
		return current, nil
	}
	outcome, err := l.recover(current, dir)
	if err != nil {
		err = failed(err)
	}
	return outcome.Record, err
}

func (l Launcher) recover(r session.Record, dir session.RunDir) (Outcome, error) {
	a := &attempt{scratch: l.Home, dir: dir, record: r, redact: plain.Redactor(plugin.Environment())}
	var err error
	if a.journal, err = dir.Journal(); err != nil { // a power cut can take it
		a.journal = session.Journal{Thread: r.ID, ExitCode: -1}
	}
	if a.journal.End == "" {
		a.tree().Stop(killGrace)
		a.journal.End = cmp.Or(a.journal.Stopping, sdk.EndLost)
	}
	if a.runtime, err = l.reopen(context.Background(), r); err != nil {
		return a.conclude(a.unparsed(err))
	}
	a.redact = plain.Redactor(a.runtime.Env())
	a.loadSetting()
	return a.conclude(a.parse())
}

// reopen starts the plugin of the runtime that made a record.
func (l Launcher) reopen(ctx context.Context, r session.Record) (*plugin.Runtime, error) {
	catalog, err := l.Catalog()
	if err != nil {
		return nil, err
	}
	runtime, err := catalog.Resolve(ctx, r.Runtime)
	if err != nil {
		return nil, err
	}
	if err := runtime.Start(ctx); err != nil {
		runtime.Close()
		return nil, err
	}
	return runtime, nil
}
