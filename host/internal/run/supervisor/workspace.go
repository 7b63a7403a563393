package supervisor

import (
	"context"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// enterWorkspace claims the parent's worktree, or makes a new one, or neither.
func (c *chain) enterWorkspace(ctx context.Context, f *folder, parent *session.Record) error {
	late := fault.TimedOut.Errorf("the timeout of %s ran out, so the run was not started; try again, with a longer --timeout if need be", c.timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, late)
	defer cancel()
	if c.spec.Worktree {
		f.log.Info("making a worktree")
		return c.makeWorkspace(ctx, f.id)
	}
	return c.inheritWorkspace(ctx, parent)
}

func (c *chain) makeWorkspace(ctx context.Context, id string) (err error) {
	if err := c.removeUnusedWorktree(ctx, id); err != nil {
		return err
	}
	c.workspace, err = plan.NewWorkspace(ctx, c.store.Home, id, c.spec)
	return err
}

// removeUnusedWorktree deletes the worktree of an earlier start with this id, which died before it had a record.
// One that any other run has used, or that holds a change, stays, and makes the start fail.
func (c *chain) removeUnusedWorktree(ctx context.Context, id string) error {
	w, err := worktree.Open(c.store.Home, id)
	if err != nil { // there is none, or making the new one deals with it
		return nil
	}
	claim, err := w.Claim()
	if err != nil {
		return err
	}
	defer claim.Close()
	if slices.ContainsFunc(w.Runs, func(user string) bool { return user != id }) {
		return nil
	}
	if unapplied, err := w.Unapplied(ctx); err != nil || unapplied {
		return nil
	}
	return w.Remove(ctx)
}

func (c *chain) inheritWorkspace(ctx context.Context, parent *session.Record) (err error) {
	c.workspace, err = plan.InheritWorkspace(c.store.Home, parent)
	if err != nil || c.workspace == nil {
		return err
	}
	// The checkpoint of a check that was cut short would hide this run's work.
	return c.workspace.Rollback(ctx)
}
