package service

// Which sessions and batches a folder has.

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

// CheckoutAt returns the root of the user's checkout that holds dir, or "". In a run's worktree, it is the one that that is a copy of.
func (s Service) CheckoutAt(dir string) string {
	root := git.RootOf(paths.Real(dir))
	for filepath.Dir(root) == paths.Real(s.Home.Path("worktrees")) {
		w, err := worktree.Open(s.Home, root)
		if err != nil {
			break
		}
		root = w.Checkout().Dir
	}
	return root
}

// ProjectAt is apc.Select, but a repository that is in no project has sessions and batches of its own.
func (s Service) ProjectAt(ctx context.Context, ref, cwd string) (apc.Project, error) {
	project, err := apc.Select(s.Home, ref, cwd)
	root := s.CheckoutAt(cwd)
	if err != nil || root == "" {
		return project, err
	}
	// This is also how apx learns that a checkout has been moved.
	repository, err := s.Home.RepositoryAt(root)
	if err != nil || ref != "" || project.Root != "" {
		return project, err
	}
	if !repository.Gathered {
		if repository.Gathered, err = s.gather(ctx, repository); err != nil || !repository.Gathered {
			return project, err
		}
		_ = s.Home.SaveRepository(repository) // Otherwise the next command finds nothing left to gather.
	}
	return apc.OfRepository(repository), nil
}

// gather moves a repository's sessions and batches from those of no project, where an earlier apx has put them.
// While any of them is at work it moves none, and is false. Wherever it is stopped, the next call goes on.
func (s Service) gather(ctx context.Context, repository home.Repository) (done bool, err error) {
	if has, err := paths.Exists(s.Home.Path("projects", apc.Default().ID)); err != nil || !has {
		return true, err
	}
	lock, err := files.Lock(ctx, s.Home.Path("repositories", "gathering.lock"))
	if err != nil {
		return false, err
	}
	defer lock.Close()
	records, isAtWork, err := s.recordsIn(ctx, repository.Dir)
	if err != nil || isAtWork {
		return false, err
	}
	var folders []batch.Folder
	for _, r := range records {
		folder, err := batch.Named(s.Home, apc.Default().ID, r.Batch)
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
		if err := folder.MoveTo(s.Home, repository.ID); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, fmt.Errorf("the batch %s cannot be moved to its repository: %w", folder.Name(), err)
		}
	}
	for _, r := range records {
		if err := s.store().Move(r, repository.ID); err != nil {
			return false, fmt.Errorf("the session %s cannot be moved to its repository: %w", r.ID, err)
		}
	}
	return true, nil
}

// recordsIn returns the headers of the sessions of no project that ran in a checkout, or in a worktree of it.
func (s Service) recordsIn(ctx context.Context, root string) (records []session.Record, isAtWork bool, err error) {
	roots := map[string]string{}
	quiet := session.Store{Home: s.Home, Warn: func(error) {}}
	for r, err := range quiet.All(ctx, session.Query{Project: apc.Default().ID}) {
		if err != nil {
			return nil, false, err
		}
		dir := r.Cwd
		if r.Worktree != "" {
			journal, _ := s.store().JournalOf(r) // Without it, the folder may tell.
			dir = cmp.Or(journal.Checkout, dir)
		}
		if _, known := roots[dir]; !known && dir != "" {
			roots[dir] = s.CheckoutAt(dir)
		}
		if r.Format == 0 || roots[dir] != root {
			continue
		}
		supervised, err := s.store().Supervised(r)
		if _, inPool := os.Stat(session.Dir(s.Home, r.ID).PoolOrder()); err != nil || supervised || inPool == nil {
			return nil, true, err
		}
		records = append(records, r)
	}
	return records, false, nil
}
