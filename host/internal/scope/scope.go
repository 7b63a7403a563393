// Package scope tells which sessions and batches a folder has.
package scope

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/internal/paths"
)

// checkoutAt returns the root of the user's checkout that holds dir, or "". In a run's worktree, it is the one that that is a copy of.
func checkoutAt(h home.Home, dir string) string {
	root := git.RootOf(paths.Real(dir))
	for filepath.Dir(root) == paths.Real(h.Path("worktrees")) {
		w, err := worktree.Open(h, root)
		if err != nil {
			break
		}
		root = w.Checkout().Dir
	}
	return root
}

// ProjectAt is apc.Select, but a repository that is in no project has sessions and batches of its own.
func ProjectAt(ctx context.Context, h home.Home, ref, cwd string) (apc.Project, error) {
	project, err := apc.Select(h, ref, cwd)
	root := checkoutAt(h, cwd)
	if err != nil || root == "" {
		return project, err
	}
	// This is also how apx learns that a checkout has been moved.
	repository, err := h.RepositoryAt(root)
	if err != nil || ref != "" || project.Root != "" {
		return project, err
	}
	if !repository.Gathered {
		if repository.Gathered, err = gather(ctx, h, repository); err != nil || !repository.Gathered {
			return project, err
		}
		_ = h.SaveRepository(repository) // Otherwise the next command finds nothing left to gather.
	}
	return apc.OfRepository(repository), nil
}

// gather moves a repository's sessions and batches from those of no project, where an earlier apx has put them.
// While any of them is at work it moves none, and is false. Wherever it is stopped, the next call goes on.
func gather(ctx context.Context, h home.Home, repository home.Repository) (done bool, err error) {
	if has, err := paths.Exists(h.Path("projects", apc.Default().ID)); err != nil || !has {
		return true, err
	}
	lock, err := files.Lock(ctx, h.Path("repositories", "gathering.lock"))
	if err != nil {
		return false, err
	}
	defer lock.Close()
	records, isAtWork, err := recordsIn(ctx, h, repository.Dir)
	if err != nil || isAtWork {
		return false, err
	}
	var folders []batch.Folder
	for _, r := range records {
		folder, err := batch.Named(h, apc.Default().ID, r.Batch)
		if err != nil || slices.Contains(folders, folder) { // As a rule it is in none.
			continue
		}
		if isAtWork, err := files.Held(folder.Lock()); err != nil || isAtWork {
			return false, err
		}
		folders = append(folders, folder)
	}
	// The batches go first, since only the records tell which they are.
	for _, folder := range folders {
		if err := folder.MoveTo(h, repository.ID); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, fmt.Errorf("the batch %s cannot be moved to its repository: %w", folder.Name(), err)
		}
	}
	for _, r := range records {
		if err := (session.Store{Home: h}).Move(r, repository.ID); err != nil {
			return false, fmt.Errorf("the session %s cannot be moved to its repository: %w", r.ID, err)
		}
	}
	return true, nil
}

// recordsIn returns the headers of the sessions of no project that ran in a checkout, or in a worktree of it.
func recordsIn(ctx context.Context, h home.Home, root string) (records []session.Record, isAtWork bool, err error) {
	roots := map[string]string{}
	quiet := session.Store{Home: h, Warn: func(error) {}}
	for r, err := range quiet.All(ctx, session.Query{Project: apc.Default().ID}) {
		if err != nil {
			return nil, false, err
		}
		dir := r.Cwd
		if r.Worktree != "" {
			journal, _ := quiet.JournalOf(r) // Without it, the folder may tell.
			dir = cmp.Or(journal.Checkout, dir)
		}
		if _, known := roots[dir]; !known && dir != "" {
			roots[dir] = checkoutAt(h, dir)
		}
		if r.Format == 0 || roots[dir] != root {
			continue
		}
		supervised, err := quiet.Supervised(r)
		if _, inPool := os.Stat(session.Dir(h, r.ID).PoolOrder()); err != nil || supervised || inPool == nil {
			return nil, true, err
		}
		records = append(records, r)
	}
	return records, false, nil
}
