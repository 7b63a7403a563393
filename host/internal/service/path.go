package service

// A worktree's folder, for a user who wants to look or work there.

import (
	"context"
	"errors"
	"fmt"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/adapter"
	"github.com/apx-runtimes/apx/host/internal/run/check"
	"github.com/apx-runtimes/apx/host/internal/run/confine"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// Path returns the folder of a session's worktree. If that has been given up, it makes it again, with its setup.
func (s Service) Path(ctx context.Context, r session.Record) (string, error) {
	w, err := s.WorktreeOf(r)
	if err != nil {
		return "", err
	}
	has, err := w.HasFolder()
	if err != nil {
		return "", err
	}
	// A checkpoint that nobody is at work on is that of a check that was killed.
	if has && w.PendingSetup() == "" && (!w.HasCheckpoint() || w.IsClaimed()) {
		if err := w.CatchUp(ctx); err != nil {
			s.warn("git may not work in the worktree: " + err.Error())
		}
		return w.Path(), nil
	}
	if w, err = s.claimFolder(ctx, r); err != nil {
		return "", err
	}
	defer w.Release()
	if w.PendingSetup() == "" {
		return w.Path(), nil
	}
	if err := s.setUpAgain(ctx, r, w); err != nil {
		return "", fmt.Errorf("%s has been made again, but %w", w.Path(), err)
	}
	return w.Path(), nil
}

// claimFolder claims a session's worktree, and makes its folder again if need be. The caller must release it.
func (s Service) claimFolder(ctx context.Context, r session.Record) (*worktree.Worktree, error) {
	w, err := s.WorktreeOf(r)
	if err == nil {
		err = s.ClaimIdle(ctx, w)
	}
	if err != nil {
		return nil, err
	}
	if w.HasCheckpoint() {
		check.Runner{Home: s.Home, Worktree: w, Warn: s.warn}.StopCommands()
	}
	if err := w.Restore(ctx); err != nil {
		w.Release()
		return nil, err
	}
	for _, note := range w.Notes {
		s.warn(note)
	}
	return w, nil
}

// setUpAgain runs the setup as the session's own runs did, and so in the sandbox if they had one.
func (s Service) setUpAgain(ctx context.Context, r session.Record, w *worktree.Worktree) error {
	journal, err := s.Store().JournalOf(r)
	if err != nil {
		return err
	}
	setup := check.Runner{
		Home: s.Home, Dir: w.RunDir(), Worktree: w, Logs: session.RunDir(w.Data()), Redact: s.RedactorFor(r),
		For: r.ID, Limits: enclosing.Limits{Depth: s.Caller.Limits.Depth + 1, Level: journal.Task.Ceiling}, Timeout: max(journal.Timeout, run.BackgroundTimeout),
		Notice: s.warn, Warn: s.warn,
	}
	if r.Sandbox {
		plugin, err := adapter.Reopen(ctx, s.Home, s.Log, r, journal)
		if err != nil {
			return fmt.Errorf("its sandbox cannot be: %w", err)
		}
		defer plugin.Close()
		if setup.Sandbox, err = confine.Again(ctx, s.Home, r, journal, plugin); err != nil {
			return fmt.Errorf("its sandbox cannot be: %w", err)
		}
		setup.Sandbox.Copy = w
	}
	result, err := setup.SetUp(ctx, w.PendingSetup())
	if err == nil && result.Fault == "" {
		return nil
	}
	if err == nil {
		err = fmt.Errorf("its setup %s; its output is in %s, and the same command tries again", result.Fault, home.Abbreviate(setup.Logs.SetupLog()))
	}
	return errors.Join(err, w.Rollback(context.WithoutCancel(ctx)))
}
