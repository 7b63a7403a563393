package supervisor

import (
	"cmp"
	"context"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
)

// enterWorkspace claims the parent's worktree, or makes a new one, or neither.
func (c *chain) enterWorkspace(ctx context.Context, f *folder, parent *session.Record) (err error) {
	late := fault.TimedOut.Errorf("the timeout of %s ran out, so the run was not started; try again, with a longer --timeout if need be", c.timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, late)
	defer cancel()
	if !c.spec.Worktree {
		if c.workspace, err = plan.InheritWorktree(c.store.Home, parent); err != nil {
			return err
		}
		if c.workspace == nil {
			return c.takeOverDirectCopy(ctx, parent)
		}
		return c.workspace.Restore(ctx)
	}
	f.log.Info("making a worktree")
	if err := c.removeUnusedWorktree(ctx, f.id); err != nil {
		return err
	}
	c.workspace, err = worktree.Create(ctx, c.store.Home, f.id, c.spec.Dir, c.spec.Origin)
	return err
}

// removeUnusedWorktree deletes the worktree of an earlier start with this id, which died before it had a record.
// One that any other run has used, or that holds a change, stays, and makes the start fail.
func (c *chain) removeUnusedWorktree(ctx context.Context, id string) error {
	w, err := worktree.Open(c.store.Home, id)
	if err != nil { // there is none, or making the new one deals with it
		return nil
	}
	if err := w.Claim(); err != nil {
		return err
	}
	defer w.Release()
	if slices.ContainsFunc(w.Runs, func(user string) bool { return user != id }) {
		return nil
	}
	judge := apply.Judge{Home: c.store.Home}
	defer judge.Close()
	if unapplied, err := judge.Unapplied(ctx, w); err != nil || unapplied {
		return nil
	}
	return w.Remove(ctx)
}

// setup returns the command that the worktree's folder still needs, or "".
func (c *chain) setup() string {
	if c.workspace == nil || c.workspace.SetUp && !c.hasNewSetup {
		return ""
	}
	return cmp.Or(c.spec.Setup, c.workspace.PendingSetup())
}

// leaveWorkspace gives up the folder of a batch's task, which nobody is waiting to look at. Any other has what its check wrote undone.
func (c *chain) leaveWorkspace(ctx context.Context, last *attempt) {
	defer c.workspace.Release()
	if c.workspace == nil {
		return
	}
	// A setup with a secret cannot be stored, and so could not be run again.
	if c.spec.Batch != "" && last.Plan.Redact(c.spec.Setup) == c.spec.Setup && last.emptyFolder() {
		tidying, cancel := last.afterwards(ctx)
		defer cancel()
		if err := c.workspace.GiveUp(tidying, c.spec.Setup); err != nil {
			last.log.Warn("the worktree's folder cannot be given up", "error", err)
		}
	}
	last.undoCommand(ctx)
}

// emptyFolder stops what the CLIs have left running, which would go on to write in the next task's files.
// It is false if any process may still be at work in the worktree, such as the user's shell.
func (a *attempt) emptyFolder() bool {
	return a.StopProcesses(run.KillGrace) == nil && !process.AnyWorksIn(a.workspace.Path())
}
