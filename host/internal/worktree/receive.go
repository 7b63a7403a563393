package worktree

import (
	"context"
	"path"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/git"
)

// Receive makes the change that of a run on another machine, whose tree is among the worktree's objects. It may be called again.
// start is what that run was given. Edits that were made in the folder meanwhile are set aside, and Notes says so. The caller has the claim.
func (w *Worktree) Receive(ctx context.Context, start, tree string) error {
	if err := w.Save(ctx); err != nil {
		return err
	}
	has, err := w.HasFolder()
	if err != nil {
		return err
	}
	if has && w.Saved.To != start && w.Saved.To != tree {
		show, err := w.setAside(ctx, w.Saved.To, start, "Edits that a pool's result has replaced")
		if err != nil {
			return err
		}
		w.Notes = append(w.Notes, "the worktree was edited while the run was in the pool, and the result has replaced that; "+show+" those edits")
	}
	differences, err := w.store(false).Differences(ctx, w.Saved.From, tree)
	if err != nil {
		return err
	}
	received := Saved{From: w.Saved.From, To: tree, Whole: tree, Moves: w.Saved.Moves, Files: savedFiles(differences), Ignored: w.Saved.Ignored}
	// Until the folder has caught up, it is as if a command had written there.
	err = w.update(func(w *Worktree) {
		if w.Saved, w.Staged = received, ""; has {
			w.Folder = inCommand
		}
	})
	if err != nil || !has {
		return err
	}
	w.unlockIndex()
	// The index comes first, so that a file counts even if this machine's git would ignore it, or a sparse checkout leaves it out.
	if err := w.Own.Dense().Run(ctx, "read-tree", "--reset", tree); err != nil {
		return err
	}
	if _, err := w.rewrite(ctx, func(string) (string, error) { return tree, nil }); err != nil {
		return err
	}
	if err := w.setAsideUncovered(ctx, differences); err != nil {
		return err
	}
	return w.update(func(w *Worktree) { w.Folder = inUse })
}

// setAsideUncovered takes out of the folder the files that were ignored until the result changed a .gitignore. They are not the run's.
func (w *Worktree) setAsideUncovered(ctx context.Context, received []git.Difference) error {
	if !slices.ContainsFunc(received, func(d git.Difference) bool { return path.Base(d.Path) == ".gitignore" }) {
		return nil
	}
	_, err := w.rewrite(ctx, func(now string) (string, error) {
		without, uncovered, err := w.Own.Revert(ctx, w.Saved.To, now, func(d git.Difference) bool { return !d.Old.IsFile() })
		if err != nil || len(uncovered) == 0 {
			return now, err
		}
		show, err := w.setAside(ctx, now, without, "Files that a pool's result no longer ignores")
		w.Notes = append(w.Notes, "the result no longer ignores these files, so they were taken out of the worktree: "+list(uncovered)+"; "+show+" them")
		return without, err
	})
	return err
}
