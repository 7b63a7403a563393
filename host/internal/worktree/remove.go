package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/internal/scratch"
)

// Remove deletes the worktree, and its snapshot if nothing else needs that. The caller has the claim.
// Once it has begun the worktree counts as gone, and after an error or a kill RemoveUnfinished does the rest.
func (w *Worktree) Remove(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := w.advance(finished, removing); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the worktree %s was not deleted: %w", w.Name, err)
	}
	if err := w.dismantle(ctx, removing); err != nil {
		return err
	}
	return files.Remove(w.file(claimFile))
}

// dismantle deletes the worktree's file last, as nothing else tells that the rest is to go.
func (w *Worktree) dismantle(ctx context.Context, stage string) error {
	err := errors.Join(scratch.RemoveAll(w.file(folder)), scratch.RemoveAll(w.file(data)))
	if err == nil && w.Replaces != nil {
		err = w.Replaces.unregister(ctx, w.Name)
	}
	if err == nil {
		err = w.Snapshot.Release(ctx, w.Data())
	}
	if err != nil {
		return fmt.Errorf("the worktree %s is only partly deleted (%w); mend that, and run `apx session prune`", w.Name, err)
	}
	return files.Remove(w.file(stage))
}

// Names lists every worktree that has left anything in the home, half-made and half-removed ones included.
func Names(h home.Home) ([]string, error) {
	entries, err := os.ReadDir(h.Path("worktrees"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the worktrees cannot be listed: %w", err)
	}
	var names []string
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry.Name(), ".")
		extension := entry.Name()[len(name):]
		isFolder := extension == folder && entry.IsDir()
		if name != "" && (isFolder || slices.Contains([]string{data, creating, finished, removing, claimFile}, extension)) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// RemoveUnfinished removes a worktree that was killed while being made or removed, unless someone holds it.
// It leaves a finished one alone. A folder that may hold a run's work is kept, with an error that says so.
func RemoveUnfinished(ctx context.Context, h home.Home, name string) (removed bool, err error) {
	w, err := named(h, name)
	if err != nil {
		return false, err
	}
	// Looking before claiming keeps this out of the way of those who want a finished worktree.
	left, found, err := w.firstOf(finished, creating, removing, folder, data, claimFile)
	if err != nil || !found || left == finished {
		return false, err
	}
	claim, err := files.TryLock(w.file(claimFile))
	if errors.Is(err, files.ErrLocked) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer dropClaim(claim)
	return removeLeftovers(ctx, h, name)
}

// removeLeftovers removes all but the claim, which the caller has. It does nothing to a finished worktree.
func removeLeftovers(ctx context.Context, h home.Home, name string) (removed bool, err error) {
	w, err := named(h, name)
	if err != nil {
		return false, err
	}
	left, found, err := w.firstOf(finished, creating, removing, data, folder)
	if err != nil || left == finished {
		return false, err
	}
	switch {
	case !found: // It was killed before it had more than a claim.
	case left == folder || left == data:
		if syscall.Rmdir(w.file(left)) != nil {
			return false, fmt.Errorf("%s is kept, as it may hold a run's work; take what you need, and delete it", w.file(left))
		}
	case files.Size(w.file(left)) > 0:
		if err := w.read(left); err != nil {
			return false, err
		}
		fallthrough
	default:
		if err := w.dismantle(ctx, left); err != nil {
			return false, err
		}
	}
	// A kill inside files.Write leaves one of these.
	temporary, _ := fs.Glob(os.DirFS(h.Path("worktrees")), "."+name+".*.tmp")
	for _, file := range temporary {
		_ = os.Remove(h.Path("worktrees", file))
	}
	return true, nil
}
