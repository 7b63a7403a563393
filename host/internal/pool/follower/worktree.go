package follower

// The worktree that gets a task's change.

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/host/internal/worktree/transfer"
)

// ownsWorktree is false for a task that goes on in that of an earlier run.
func (t *task) ownsWorktree() bool { return t.order.Worktree == t.id }

// source returns the snapshot that a task with a worktree of its own starts from.
func (t *task) source(ctx context.Context) (snapshot.Snapshot, error) {
	s := t.order.Source
	if s.Store != "" {
		return s, nil
	}
	// An earlier apx kept it in the user's repository.
	taken, _, err := snapshot.Take(ctx, t.pool.Home, s.Checkout, s.Prefix, s.Commit, string(t.dir))
	if err == nil {
		taken.UsersCommit, err = worktree.UsersCommit(ctx, s.Checkout, s.Commit)
	}
	if err == nil {
		t.order.Source = taken
	}
	return taken, err
}

// objects returns the repository that has the files to send.
func (t *task) objects(ctx context.Context) (git.Repo, error) {
	if t.ownsWorktree() && t.order.Task.Ground == "" {
		source, err := t.source(ctx)
		return source.Repo(), err
	}
	w, err := worktree.Open(t.pool.Home, t.order.Worktree)
	if err != nil {
		return git.Repo{}, err
	}
	change, err := w.Change(ctx)
	return change.Store, err
}

// prepareWorktree makes the run's own, unless it has one. A task of a batch needs no folder.
func (t *task) prepareWorktree(ctx context.Context) error {
	if _, err := worktree.Open(t.pool.Home, t.id); !t.ownsWorktree() || err == nil {
		return nil
	}
	source, err := t.source(ctx)
	if err != nil {
		return err
	}
	w, err := worktree.CreateWithoutFolder(ctx, t.pool.Home, t.id, worktree.Origin{Snapshot: &source, Base: t.order.Origin.Base})
	if err != nil {
		return err
	}
	defer w.Release()
	if err := w.AddRun(ctx, t.id); err != nil || t.shown.Batch != "" {
		return err
	}
	_ = w.Restore(ctx) // The change needs none, and `session path` says why it cannot be made.
	return nil
}

// receiveChange makes the worktree's change that of the tree, if there is one.
func (t *task) receiveChange(ctx context.Context, tree string) (notes []string, err error) {
	if tree == "" {
		return nil, nil
	}
	if !git.IsObjectName(tree) {
		return nil, transfer.ErrRefused
	}
	if err := t.prepareWorktree(ctx); err != nil {
		return nil, err
	}
	start := t.order.Task.Start
	if tree == start {
		return nil, nil
	}
	w, err := worktree.OpenClaimed(t.pool.Home, t.order.Worktree)
	if err != nil {
		return nil, err
	}
	defer w.Release()
	if err := w.Save(ctx); err != nil {
		return nil, err
	}
	if err := t.link.FetchPack(ctx, w.SavedChange().Store, start, tree); err != nil {
		return nil, err
	}
	err = w.Receive(ctx, start, tree)
	return w.Notes, err
}

// dropWorktree is for a run whose change has not arrived. An empty worktree must not pass for that change,
// but one with a ground stays, since a retry needs that.
func (t *task) dropWorktree(ctx context.Context) error {
	if t.order.Task.Ground != "" {
		return nil
	}
	w, err := worktree.OpenClaimed(t.pool.Home, t.id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer w.Release()
	return w.Remove(ctx)
}

// attachWorktree names the run's worktree in its record, if it has got one.
func (t *task) attachWorktree(r *session.Record) error {
	w, err := worktree.Open(t.pool.Home, t.id)
	if err != nil || !t.ownsWorktree() { // No worker has had the task, or the record says what has gone wrong.
		return nil
	}
	r.Worktree, r.Cwd = w.Path(), w.RunDir()
	if slices.Contains(w.Runs, t.id) { // It is, unless a follower was killed just after making it.
		return nil
	}
	if err := w.Claim(); err != nil {
		return err
	}
	defer w.Release()
	return w.AddRun(context.Background(), t.id)
}
