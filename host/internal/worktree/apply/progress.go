package apply

// How much of a change has reached the user.

import (
	"context"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// everywhere names all the commits that the user can still reach by name.
var everywhere = []string{"HEAD", "--branches", "--remotes", "--tags"}

// Judge tells that for any number of worktrees, and reads each checkout once. The caller must close it.
type Judge struct {
	Home      home.Home
	checkouts map[string]*target
}

// Close deletes its temporary files.
func (j *Judge) Close() {
	for _, t := range j.checkouts {
		t.close()
	}
}

// checkoutOf returns a copy, so that the objects which it borrows are not looked through for every later worktree.
func (j *Judge) checkoutOf(ctx context.Context, w *worktree.Worktree) (target, error) {
	if t := j.checkouts[w.Checkout().Dir]; t != nil {
		return *t, nil
	}
	t, err := newTarget(j.Home, w.Snapshot)
	if err != nil {
		return target{}, err
	}
	if err := t.readCheckout(ctx, j.Home); err != nil {
		t.close()
		return target{}, err
	}
	if j.checkouts == nil {
		j.checkouts = map[string]*target{}
	}
	j.checkouts[w.Checkout().Dir] = t
	return *t, nil
}

// missing lists the files of a change that an apply to the checkout would still bring, or fail on. history is as in target.
// isDoubtful tells that another file may have been undone.
func (j *Judge) missing(ctx context.Context, w *worktree.Worktree, change worktree.Change, applies []worktree.Apply, history []string) (paths []string, isDoubtful bool, err error) {
	if change.From == change.To && len(applies) == 0 {
		return []string{}, false, nil
	}
	t, err := j.checkoutOf(ctx, w)
	if err != nil {
		return nil, false, err
	}
	t.history = history
	if err := t.addIgnored(ctx, applies); err != nil {
		return nil, false, err
	}
	m, err := t.merge(ctx, change, applies)
	if err != nil {
		return nil, false, err
	}
	made, err := t.plain.Differences(ctx, t.tree, m.Tree)
	made = slices.DeleteFunc(made, func(d git.Difference) bool { return !d.Old.IsFile() && !d.New.IsFile() })
	return append([]string{}, slices.Compact(slices.Sorted(slices.Values(append(git.Paths(made), m.Conflicts...))))...), len(m.doubtful) > 0, err
}

// Progress is how much of a change has reached the user.
type Progress struct {
	// Unapplied has the files that an apply has yet to bring. One that a follow-up has changed back is here, but not in the change.
	Unapplied []string `json:"unapplied"`
	// Branched tells that the change, as it is now, is on a branch.
	Branched bool `json:"branched"`
}

// Progress takes a change of the worktree.
func (j *Judge) Progress(ctx context.Context, w *worktree.Worktree, change worktree.Change) (p Progress, err error) {
	applies, err := w.Applies()
	if err != nil {
		return p, err
	}
	if p.Unapplied, _, err = j.missing(ctx, w, change, applies, []string{"HEAD"}); err != nil {
		return p, err
	}
	applies = slices.DeleteFunc(applies, func(a worktree.Apply) bool { return a.Branch == "" })
	if len(applies) == 0 {
		return p, nil
	}
	t, err := j.checkoutOf(ctx, w)
	if err != nil {
		return p, err
	}
	// With no files, only history can hold anything.
	t.tree, t.history = git.EmptyTree(t.tree), everywhere
	t.borrow(change)
	s, err := t.standingOf(ctx, change, applies)
	p.Branched = s.base == change.To
	return p, err
}

// Unapplied tells whether removing a worktree would lose work that is neither in the checkout nor in its repository's history.
// With an error it is true. The caller has the claim.
func (j *Judge) Unapplied(ctx context.Context, w *worktree.Worktree) (bool, error) {
	if err := w.Upgrade(ctx); err != nil {
		return true, err
	}
	change, err := w.Change(ctx)
	if err != nil {
		return true, err
	}
	applies, err := w.Applies()
	// An apply has named the ignored files as left out.
	if err != nil || change.Unclear != "" || len(change.Stranded) > 0 || len(change.Ignored)+len(change.Copies) > 0 && len(applies) == 0 {
		return true, err
	}
	if extras, err := w.Extras(ctx); err != nil || len(extras.Paths()) > 0 {
		return true, err
	}
	missing, isDoubtful, err := j.missing(ctx, w, change, applies, everywhere)
	return len(missing) > 0 || isDoubtful || err != nil, err
}
