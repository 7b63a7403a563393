package worktree

import (
	"context"
	"path/filepath"

	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
)

// Discarded is what applying a direct copy would take of the user's work that no commit has.
type Discarded struct {
	// Files are deleted, or put back as they were committed. One that has only moved is not among them.
	Files []string
	// IsStashed tells that some of that work may be only in the run's stash.
	IsStashed bool
}

// Discarded goes by the saved change.
func (w *Worktree) Discarded(ctx context.Context, extras Extras) (discarded Discarded, err error) {
	after, objects, stamps := map[string]git.Entry{}, map[string]bool{}, map[untracked.Stamp]bool{}
	for _, file := range w.Saved.Files {
		after[string(file.Path)], objects[file.New.Object] = file.New, true
		stamps[untracked.StampOf(filepath.Join(w.Own.Dir, string(file.Path)))] = true
	}
	for _, edit := range extras.Edits {
		stamps[untracked.StampOf(edit.Source)] = true
	}
	for _, edit := range extras.Edits {
		if edit.Source == "" && !stamps[untracked.StampOf(filepath.Join(w.Checkout().Dir, edit.Path))] {
			discarded.Files = append(discarded.Files, edit.Path)
		}
	}
	differences, err := w.uncommitted(ctx)
	isAnyChanged := false
	for _, d := range differences {
		now, isChanged := after[d.Path]
		isAnyChanged = isAnyChanged || isChanged
		if isChanged && d.New.IsFile() && !objects[d.New.Object] && (!now.IsFile() || now == d.Old) {
			discarded.Files = append(discarded.Files, d.Path)
		}
	}
	if err != nil || !isAnyChanged {
		return discarded, err
	}
	stash, err := w.Own.Resolve(ctx, "refs/stash")
	discarded.IsStashed = stash != ""
	return discarded, err
}
