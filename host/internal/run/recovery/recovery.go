// Package recovery finishes the attempts whose supervisor has died, when the service asks it to.
//
// It acts only on proof. If it cannot tell whether the supervisor is dead, or cannot start the plugin just now,
// it leaves the record as it is and returns an error, and a later call tries again.
package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/adapter"
	"github.com/apx-runtimes/apx/host/internal/run/conclude"
	"github.com/apx-runtimes/apx/host/internal/run/confine"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/run/hook"
	"github.com/apx-runtimes/apx/host/internal/run/sandboxcopy"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/sdk"
)

// A recovery that a plugin fails after slowFailure or longer is not tried in passing for retryPause.
const (
	slowFailure = 2 * time.Second
	retryPause  = time.Hour
)

// savingPatience keeps a filter of the user's from holding up a command that only reads.
const savingPatience = 10 * time.Second

// Recoverer recovers the attempts of one apx home.
type Recoverer struct {
	Store session.Store
	Log   hclog.Logger
	// Cancelling tells that the user wants the attempt over. One that had not ended then counts as cancelled,
	// and is concluded even without its plugin.
	Cancelling bool
	// InPassing tells that the caller only reads. It does not wait again for a plugin that has just kept a recovery waiting.
	InPassing bool
}

// Recover stops what is left of an attempt whose supervisor has died, and completes its record. Any other it returns as it is.
// Even with an error, the record is the best that is known. Any number of callers may recover one attempt at once.
func (v Recoverer) Recover(ctx context.Context, r session.Record) (session.Record, error) {
	if r.Pool != "" && files.Size(session.Dir(v.Store.Home, r.ID).PoolOrder()) > 0 {
		return v.follow(ctx, r)
	}
	abandoned, err := v.abandoned(r)
	if err != nil {
		return r, fmt.Errorf("whether the session %s is still running cannot be told, so it is left as it is: %w", r.ID, err)
	}
	if !abandoned {
		return r, nil
	}
	r, err = v.recoverAlone(ctx, r)
	if err != nil {
		return r, fmt.Errorf("the session %s lost its supervisor, and its record cannot be completed yet: %w", r.ID, err)
	}
	return r, nil
}

// follow is the recovery of a run in a pool, which goes on without this machine. It only needs a follower.
func (v Recoverer) follow(ctx context.Context, r session.Record) (session.Record, error) {
	if err := (pool.Pool{Home: v.Store.Home, Name: r.Pool}).Follow(ctx, r.ID); err != nil {
		return r, fmt.Errorf("runs in a pool are shown as they last stood, because %w", err)
	}
	read := session.Read
	if r.Prompt == "" { // the caller has only its header
		read = session.ReadHeader
	}
	latest, err := read(r.Path)
	if err != nil {
		return r, err
	}
	return latest, nil
}

func (v Recoverer) abandoned(r session.Record) (bool, error) {
	unfinished, err := v.unfinished(r)
	if err != nil || !unfinished {
		return false, err
	}
	supervised, err := v.Store.Supervised(r)
	return !supervised, err
}

func (v Recoverer) unfinished(r session.Record) (bool, error) {
	if !r.MayBeUnfinished() {
		return false, nil
	}
	if r.Status == session.Running {
		return true, nil
	}
	journal, err := session.Dir(v.Store.Home, r.ID).Journal()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !journal.Finished, err
}

// recoverAlone keeps out other recoveries and a close.
func (v Recoverer) recoverAlone(ctx context.Context, known session.Record) (session.Record, error) {
	lock, err := files.Lock(ctx, session.Dir(v.Store.Home, known.ID).RewriteLock())
	if err != nil {
		return known, err
	}
	defer lock.Close()
	// The supervisor may have finished since the record was read, or another recovery may have been here first.
	r, err := session.Read(known.Path)
	if err != nil {
		return known, err
	}
	unfinished, err := v.unfinished(r)
	if err != nil || !unfinished {
		return r, err
	}
	journal, err := v.Store.JournalOf(r)
	if err != nil {
		return r, err
	}
	noteWorked(session.Dir(v.Store.Home, r.ID), &r, &journal)
	journal.CutShort = true
	// With no verdict, whoever goes on runs the check again, and then has any retry that was due.
	if journal.Check != nil && journal.Check.IsProvisional && !v.hasGoneOn(journal) {
		journal.Verdict = session.Verdict{}
	}
	if err := v.stopCLI(r, &journal); err != nil {
		return r, err
	}
	if err := v.stopCommand(r, &journal); err != nil {
		return r, err
	}
	if err := v.settleWorktree(ctx, &r, &journal); err != nil {
		return r, err
	}
	if err := confine.Finish(ctx, session.Dir(v.Store.Home, r.ID), nil); err != nil { // for a sandbox that had no copy
		r.AddWarnings(err.Error())
	}
	if v.InPassing && time.Since(journal.SlowRecovery).Abs() < retryPause {
		return r, explainPause(r)
	}
	began := time.Now()
	err = v.conclude(ctx, &r, &journal)
	if !journal.Finished && ctx.Err() == nil && time.Since(began) >= slowFailure {
		journal.SlowRecovery = session.Now()
		_ = session.Dir(v.Store.Home, r.ID).SaveJournal(journal) // without it, the next reader waits too
	}
	if journal.Finished {
		v.callHook(r, journal)
	}
	return r, err
}

// hasGoneOn tells that the chain has a later attempt.
func (v Recoverer) hasGoneOn(journal session.Journal) bool {
	_, err := v.Store.ByID(journal.Next)
	return err == nil
}

// callHook does not wait for on_end, since whoever asked for the recovery may only want to read.
func (v Recoverer) callHook(r session.Record, journal session.Journal) {
	if v.hasGoneOn(journal) {
		return
	}
	if _, err := hook.Start(v.Store.Home, r); err != nil {
		v.Store.Warn(err)
	}
}

// explainPause is no error for a record that says that the attempt is over.
func explainPause(r session.Record) error {
	if r.Status != session.Running {
		return nil
	}
	return fmt.Errorf("its plugin did not answer; `apx session wait %s` tries again, and `apx session cancel %[1]s` gives up on it", r.ID)
}

func (v Recoverer) stopCLI(r session.Record, journal *session.Journal) error {
	if journal.End != "" {
		return nil
	}
	dir := session.Dir(v.Store.Home, r.ID)
	if err := enclosing.CLITree(dir, *journal).Stop(run.KillGrace); err != nil {
		return err
	}
	journal.End = cmp.Or(journal.Stopping, sdk.EndLost)
	if journal.End == sdk.EndLost && v.Cancelling {
		journal.End = sdk.EndCancel
	}
	_ = dir.SaveJournal(*journal) // without it, the next recovery only searches again
	return nil
}

// stopCommand ends a setup or a check that has outlived its supervisor.
func (v Recoverer) stopCommand(r session.Record, journal *session.Journal) error {
	command := cmp.Or(journal.Check, journal.Setup)
	if command == nil || command.Ended {
		return nil
	}
	if err := enclosing.CommandTree(r.ID, journal.Timeout, command.Process).Stop(time.Second); err != nil {
		return err
	}
	command.Ended = true
	v.tidyLogs(r)
	return nil
}

// settleWorktree takes what a setup or a check wrote out of a worktree, and saves what the CLI did.
func (v Recoverer) settleWorktree(ctx context.Context, r *session.Record, journal *session.Journal) error {
	name := cmp.Or(r.Worktree, journal.DirectCopy)
	if name == "" {
		return nil
	}
	w, err := worktree.Open(v.Store.Home, name)
	if errors.Is(err, fs.ErrNotExist) || err != nil && journal.Check == nil && journal.Setup == nil {
		return nil
	}
	if err != nil {
		return err
	}
	// Any later run has begun by doing this, and a checkpoint that stands now is that run's.
	if len(w.Runs) > 0 && w.Runs[len(w.Runs)-1] != r.ID || !w.HasCheckpoint() && journal.Phase.IsBeforeCLI() {
		return nil
	}
	err = w.Claim()
	if err != nil && !w.HasCheckpoint() {
		return nil
	}
	if err != nil {
		return err
	}
	defer w.Release()
	saving, cancel := context.WithTimeout(ctx, savingPatience)
	defer cancel()
	if err := confine.Finish(saving, session.Dir(v.Store.Home, r.ID), w); err != nil {
		r.AddWarnings(err.Error())
	}
	if !w.HasCheckpoint() {
		// If this fails, the folder still has the change.
		_, remarks, _ := conclude.Concluder{Home: v.Store.Home, Record: r}.SaveChange(saving, w)
		r.AddWarnings(remarks...)
		return nil
	}
	err = w.Rollback(ctx)
	for _, note := range w.Notes { // A person may have edited there since the crash.
		v.Store.Warn(errors.New(note))
	}
	return err
}

func (v Recoverer) tidyLogs(r session.Record) {
	dir := session.Dir(v.Store.Home, r.ID)
	redact := v.Store.SecretsOf(r, plugin.Environment()).Redact
	for _, log := range []string{dir.SetupLog(), dir.CheckLog(), dir.BaseCheckLog()} {
		if err := session.TidyLog(log, redact); err != nil && !errors.Is(err, fs.ErrNotExist) {
			v.Store.Warn(fmt.Errorf("secrets may be left in %s: %w", log, err))
		}
	}
}

// conclude is final only if the plugin has read the output, or has failed to when the user wants the attempt over.
func (v Recoverer) conclude(ctx context.Context, r *session.Record, journal *session.Journal) error {
	concluder := conclude.Concluder{Home: v.Store.Home, Record: r, Journal: journal, Redact: v.Store.SecretsOf(*r, plugin.Environment()).Redact}
	journal.Warnings = nil // those of a provisional record
	if journal.OnlyCheck {
		concluder.FillAsBefore()
		concluder.AddCheck(v.stoppedStatus())
		return v.saveFinal(ctx, concluder)
	}
	if journal.Phase.IsBeforeCLI() { // there is no output to read
		concluder.Fill(sdk.Result{})
		return v.saveFinal(ctx, concluder)
	}
	parser, err := adapter.Reopen(ctx, v.Store.Home, v.Log, *r, *journal)
	if fault.KindOf(err) == fault.Missing || err != nil && v.Cancelling {
		return concludeUnparsed(ctx, concluder, err)
	}
	if err != nil {
		return fmt.Errorf("%w\nAny later command tries again, and `apx session cancel %s` gives up on it", err, r.ID)
	}
	defer parser.Close()
	concluder.Redact = parser.Secrets(v.Store, *r).Redact
	result, err := parser.ParseResult(ctx, *journal)
	if err != nil && (!v.Cancelling || ctx.Err() != nil) {
		return concludeUnparsed(ctx, concluder, err)
	}
	if err != nil {
		result = concluder.Unparsed(err)
	}
	concluder.Fill(result)
	if len(r.Files) == 0 {
		r.Commit = journal.Commit
		concluder.GuessFiles() // how its folder stood has died with the supervisor
	}
	concluder.AddCheck(v.stoppedStatus())
	return v.saveFinal(ctx, concluder)
}

// saveFinal keeps the edits of a direct copy for the user to apply, unless a later attempt has gone on with them.
func (v Recoverer) saveFinal(ctx context.Context, c conclude.Concluder) error {
	if w, err := worktree.OpenClaimed(v.Store.Home, c.Journal.DirectCopy); c.Journal.DirectCopy != "" && err == nil {
		defer w.Release()
		if len(w.Runs) == 0 || w.Runs[len(w.Runs)-1] == c.Record.ID {
			ctx, cancel := context.WithTimeout(ctx, savingPatience)
			defer cancel()
			c.Record.AddWarnings(sandboxcopy.Ending{Home: c.Home, Copy: w, Record: c.Record, Journal: c.Journal, Redact: c.Redact}.Keep(ctx)...)
		}
	}
	return c.SaveFinal()
}

func (v Recoverer) stoppedStatus() session.Status {
	if v.Cancelling {
		return session.Cancelled
	}
	return session.Interrupted
}

// concludeUnparsed says that the attempt is over, and leaves its output for a command whose plugin can read it.
func concludeUnparsed(ctx context.Context, concluder conclude.Concluder, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if concluder.Record.Status != session.Running { // it says so already
		return nil
	}
	concluder.Fill(concluder.Unparsed(cause))
	concluder.AddCheck(session.Interrupted)
	return concluder.SaveProvisional()
}

// StopSurvivors ends what is left of an attempt that its supervisor meant to stop. The supervisor must be gone.
func (v Recoverer) StopSurvivors(r session.Record) error {
	journal, err := v.Store.JournalOf(r)
	if err != nil || journal.Stopping == "" {
		return err
	}
	alive, err := journal.CLI.Alive()
	if err != nil || !alive && !journal.Survivors {
		return err
	}
	return enclosing.CLITree(session.Dir(v.Store.Home, r.ID), journal).Stop(run.KillGrace)
}
