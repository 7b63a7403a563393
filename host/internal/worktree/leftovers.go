package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
)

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
		if name != "" && (isFolder || slices.Contains([]string{creating, finished, removing, claimFile}, extension)) {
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
	left, found, err := w.firstOf(finished, creating, removing, folder, claimFile)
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
	removed, err = removeLeftovers(ctx, h, name)
	if errors.Is(err, errMayBeInTheMaking) {
		return false, nil
	}
	return removed, err
}

var errMayBeInTheMaking = errors.New("an older apx may still be making it; try again in an hour")

// removeLeftovers removes all but the claim, which the caller has. It does nothing to a finished worktree.
func removeLeftovers(ctx context.Context, h home.Home, name string) (removed bool, err error) {
	w, err := named(h, name)
	if err != nil {
		return false, err
	}
	left, found, err := w.firstOf(finished, creating, removing, folder)
	if err != nil || left == finished {
		return false, err
	}
	switch {
	case !found: // it was killed before it had more than a claim
	case left == folder:
		err = w.removeUndescribed(ctx)
	default:
		if err := w.read(left); err != nil {
			return false, err
		}
		err = w.dismantle(ctx, left)
	}
	if err != nil {
		return false, err
	}
	// A kill inside files.Write leaves one of these.
	temporary, _ := fs.Glob(os.DirFS(h.Path("worktrees")), "."+name+".*.tmp")
	for _, file := range temporary {
		_ = os.Remove(h.Path("worktrees", file))
	}
	return true, nil
}

// removeUndescribed removes a folder that has no file beside it. The first release of apx wrote the file last, and took no claim.
func (w *Worktree) removeUndescribed(ctx context.Context) error {
	info, err := os.Lstat(w.file(folder))
	if err != nil {
		return err
	}
	if time.Since(info.ModTime()) < time.Hour {
		return errMayBeInTheMaking
	}
	if err := syscall.Rmdir(w.file(folder)); err == nil {
		return nil // it was empty
	}
	if err := w.checkUnused(ctx); err != nil {
		return fmt.Errorf("%s is kept, as it may hold a run's work (%w); take what you need, and delete it", w.file(folder), err)
	}
	if err := w.save(removing); err != nil {
		return err
	}
	return w.dismantle(ctx, removing)
}

// checkUnused fails unless git can tell that no run has changed an undescribed worktree. It fills in where the repository is.
func (w *Worktree) checkUnused(ctx context.Context) error {
	gitDir, err := readPath(filepath.Join(w.file(folder), ".git"), "gitdir: ")
	if err != nil {
		return err
	}
	if filepath.Base(gitDir) != w.Name || !isRegistration(gitDir) {
		return errors.New("it is not the git worktree that its name says")
	}
	w.Own = checkout{Dir: w.file(folder), GitDir: gitDir}
	w.User = w.repository()
	applied, err := w.User.resolve(ctx, w.appliedRef())
	if err != nil {
		return err
	}
	// Git keeps a new worktree locked until its files and its index are written.
	locked, err := exists(filepath.Join(gitDir, "locked"))
	if err != nil {
		return err
	}
	indexed, err := exists(filepath.Join(gitDir, "index"))
	if err != nil {
		return err
	}
	if applied == "" && locked && !indexed {
		return nil
	}
	// The applied ref came just before the file, so without it the branch is still at the start.
	w.Base = applied
	if applied == "" {
		w.Base, err = w.User.git(ctx, "rev-parse", "--verify", w.branchRef())
		if err != nil {
			return err
		}
	}
	taken, err := w.Own.snapshot(ctx, "")
	if err != nil {
		return err
	}
	changed, err := w.holdsWork(ctx, taken, w.Base)
	if changed {
		return errors.New("it has changes")
	}
	return err
}
