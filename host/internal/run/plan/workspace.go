package plan

import (
	"context"
	"os"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/checkout"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
)

// Workspace is a worktree that is claimed for one chain of attempts. Nil stands for the user's own files.
type Workspace struct {
	*worktree.Worktree
	claim *os.File
}

// NewWorkspace makes a worktree for the run with this id.
func NewWorkspace(ctx context.Context, h home.Home, id string, spec run.Spec) (*Workspace, error) {
	w, claim, err := worktree.Create(ctx, h, id, spec.Dir, spec.Origin)
	if err != nil {
		return nil, err
	}
	return &Workspace{Worktree: w, claim: claim}, nil
}

// InheritWorkspace claims the worktree that a parent ran in. It returns nil if there is no parent, or that had none.
func InheritWorkspace(h home.Home, parent *session.Record) (*Workspace, error) {
	if parent == nil || parent.Worktree == "" {
		return nil, nil
	}
	w, err := worktree.Open(h, parent.Worktree)
	if err != nil {
		return nil, err
	}
	claim, err := w.Claim()
	if err != nil {
		return nil, err
	}
	return &Workspace{Worktree: w, claim: claim}, nil
}

// Release ends the claim. It may be called twice, and on nil.
func (w *Workspace) Release() {
	if w != nil {
		w.claim.Close()
	}
}

// ensureFolder makes one that has been given up, since a plugin reads its settings there. It does nothing on nil.
func (w *Workspace) ensureFolder(ctx context.Context) error {
	if w == nil {
		return nil
	}
	if has, err := w.HasFolder(); err != nil || has {
		return err
	}
	return w.Restore(ctx)
}

// LocateWorktree refuses a new worktree that cannot be made, and turns its base into a commit. It returns where that will come from.
func LocateWorktree(ctx context.Context, spec *run.Spec) (source snapshot.Snapshot, err error) {
	if !spec.Worktree || spec.Origin.Snapshot != nil {
		return source, nil
	}
	source.Checkout, source.Prefix, err = checkout.Locate(ctx, spec.Dir)
	if err != nil || spec.Origin.Base == "" {
		return source, err
	}
	spec.Origin.Base, err = checkout.ResolveBase(ctx, source.Checkout, spec.Origin.Base)
	return source, err
}
