package run

import (
	"cmp"
	"context"
	"fmt"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// Wait returns the outcome of a run, or of the last that it falls back to, once its supervisor is gone.
func (l Launcher) Wait(r session.Record) (Outcome, error) {
	if r.Format == 0 && r.Status == session.Running {
		return Outcome{}, notOurs(r)
	}
	for next := range l.attempts(r) {
		_ = files.Poll(context.Background(), func() (bool, error) { return !l.supervised(next), nil })
	}
	return l.Standing(r)
}

// Await is Wait that gives up when ctx is done, and leaves the run going.
func (l Launcher) Await(ctx context.Context, r session.Record) (Outcome, error) {
	return untilDone(ctx, func() (Outcome, error) { return l.Wait(r) })
}

func untilDone(ctx context.Context, wait func() (Outcome, error)) (Outcome, error) {
	var outcome Outcome
	ended := make(chan error, 1)
	go func() {
		var err error
		outcome, err = wait()
		ended <- err
	}()
	select {
	case err := <-ended:
		return outcome, err
	case <-ctx.Done():
		return Outcome{}, ctx.Err()
	}
}

// Standing returns the whole record of a run, or of the last that it fell back to, as it stands now.
func (l Launcher) Standing(first session.Record) (Outcome, error) {
	r, earlier := l.Latest(first)
	r, err := session.Read(r.Path)
	if err != nil {
		return Outcome{}, err
	}
	if latest, _ := l.Latest(r); latest.ID != r.ID { // it fell back between the two reads
		return l.Standing(first)
	}
	r, unsaved := l.settle(r)
	journal := l.journalOf(r)
	if unsaved != nil {
		journal.Warnings = append(journal.Warnings, unsaved.Error())
	}
	return Outcome{Record: r, Earlier: earlier, Hint: journal.Hint, Warnings: journal.Warnings}, nil
}

// unfinished tells whether a record still lacks its final write. One that the runtime closed says completed before that,
// and one that a reader without its plugin recovered waits for a reader that has it.
func (l Launcher) unfinished(r session.Record) bool {
	provisional := r.Status == session.Completed && r.ExitCode == nil || r.ErrorKind == sdk.KindPlugin
	if r.Format == 0 || r.Status != session.Running && !provisional {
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
	lock, err := files.Lock(context.Background(), dir.RewriteLock())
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
	outcome, err := l.recover(current)
	if err != nil {
		err = failed(err)
	}
	return outcome.Record, err
}

func (l Launcher) recover(r session.Record) (Outcome, error) {
	a := l.revisit(r)
	if a.journal.End == "" {
		_ = a.tree().Stop(killGrace)
		a.journal.End = cmp.Or(a.journal.Stopping, sdk.EndLost)
	}
	err := a.reopen(context.Background())
	switch {
	case err == nil:
		a.fillRecord(a.parse())
		return a.saveFinal()
	case fault.KindOf(err) == fault.Other:
		a.fillRecord(a.unparsed(err))
		return a.saveFinal()
	case r.ErrorKind == sdk.KindPlugin:
		return Outcome{Record: r}, nil
	}
	// This reader has not got the plugin, which another may have.
	a.fillRecord(a.unparsed(err))
	a.note()
	return Outcome{Record: a.record}, a.record.Save()
}

// revisit returns the attempt that made a record, as far as the files tell.
func (l Launcher) revisit(r session.Record) *attempt {
	a := &attempt{scratch: l.Home, dir: session.Dir(l.Home, r.ID), record: r, journal: l.journalOf(r), redact: l.Redactor()}
	a.Launcher = l
	return a
}

// reopen starts the plugin of a revisited attempt, with this process's environment in place of the run's.
func (a *attempt) reopen(ctx context.Context) error {
	catalog, err := a.Launcher.Catalog(a.Launcher.ProjectOf(a.record).Root)
	if err != nil {
		return err
	}
	if a.runtime, err = catalog.Resolve(ctx, a.record.Runtime); err != nil {
		return err
	}
	if err := a.runtime.Start(ctx); err != nil {
		return err
	}
	a.redact = a.Launcher.redactor(a.runtime.Env())
	a.loadSetting()
	return nil
}
