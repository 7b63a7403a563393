package snapshot

// Writing a snapshot's files into a run's folder, and into the index of its repository.

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/git"
)

// Writer writes into one folder.
type Writer struct {
	Contents
	// converting is the folder's own repository, which has the user's filters. plain has none.
	converting, plain git.Repo
}

// Writer takes the repository of the folder to write in, with any index that stands in for its own.
func (s Snapshot) Writer(contents Contents, own git.Repo, index string) Writer {
	// Where Git LFS cannot get a file, its pointer must do.
	converting := own.WithIndex(index).With("checkout.workers=0", "lfs.skipDownloadErrors=true")
	plain := s.Repo().In(own.Dir).WithIndex(index).With("checkout.workers=0").Borrowing(filepath.Join(own.GitDir, "objects"))
	return Writer{Contents: contents, converting: converting, plain: plain}
}

// All fills an empty folder.
func (w Writer) All(ctx context.Context) error {
	if w.Raw == "" {
		return w.converting.Run(ctx, "read-tree", "-u", "--reset", w.Tree)
	}
	if err := w.plain.Run(ctx, "read-tree", "-u", "--reset", w.Raw); err != nil {
		return err
	}
	if w.Raw != w.Tree {
		if err := w.indexTree(ctx); err != nil {
			return err
		}
	}
	return w.fillFromLFS(ctx, func(string) bool { return true })
}

// indexTree turns an index of Raw into one of Tree. The files that the user does not have get the mark of a sparse checkout.
func (w Writer) indexTree(ctx context.Context) error {
	absent, err := w.plain.List(ctx, "diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", w.Raw, w.Tree)
	if err != nil {
		return err
	}
	if err := w.plain.Run(ctx, "read-tree", "--reset", w.Tree); err != nil {
		return err
	}
	if err := w.plain.Feed(ctx, absent, "update-index", "--skip-worktree", "-z", "--stdin"); err != nil {
		return err
	}
	return w.refresh(ctx)
}

// Missing writes some files again, in a folder whose index is as All left it.
func (w Writer) Missing(ctx context.Context, paths []string) error {
	if w.Raw == "" {
		return checkOut(ctx, w.converting, paths)
	}
	if err := checkOut(ctx, w.plain, paths); err != nil {
		return err
	}
	isMissing := map[string]bool{}
	for _, path := range paths {
		isMissing[path] = true
	}
	converted, err := w.plain.Differences(ctx, w.Raw, w.Tree)
	if err != nil {
		return err
	}
	if err := w.Exactly(ctx, slices.DeleteFunc(converted, func(d git.Difference) bool { return !isMissing[d.Path] })); err != nil {
		return err
	}
	return w.fillFromLFS(ctx, func(path string) bool { return isMissing[path] })
}

// Exactly writes the Old side of each file byte for byte, and puts its New side in the index.
func (w Writer) Exactly(ctx context.Context, exact []git.Difference) error {
	raw, stored := map[string]git.Entry{}, map[string]git.Entry{}
	for _, d := range exact {
		raw[d.Path] = d.Old
		if d.New != d.Old {
			stored[d.Path] = d.New
		}
	}
	if err := w.plain.SetInIndex(ctx, raw, w.Tree); err != nil {
		return err
	}
	if err := checkOut(ctx, w.plain, slices.Collect(maps.Keys(raw))); err != nil {
		return err
	}
	return w.index(ctx, stored)
}

// Move turns the files that the index has into those of another tree. exact has the bytes of those that are known, as for Exactly.
// Any other that is as in the snapshot gets the bytes that the user had, and the rest are written as git would check them out.
func (w Writer) Move(ctx context.Context, from, to string, exact map[string]git.Difference) error {
	changed, err := w.plain.Differences(ctx, from, to)
	if err != nil || len(changed) == 0 {
		return err
	}
	// Otherwise git would delete what a run has written outside a sparse checkout.
	if err := w.converting.Dense().Run(ctx, "read-tree", "-u", "--reset", to); err != nil {
		return err
	}
	if err := w.converting.Respell(changed); err != nil {
		return err
	}
	var stored, raw map[string]git.Entry
	if w.Raw != "" {
		if stored, err = w.plain.Entries(ctx, w.Tree, git.Paths(changed)); err != nil {
			return err
		}
		if raw, err = w.plain.Entries(ctx, w.Raw, git.Paths(changed)); err != nil {
			return err
		}
	}
	var again []git.Difference
	isAsInSnapshot := map[string]bool{}
	for _, d := range changed {
		switch {
		case !d.New.IsRegular():
		case exact[d.Path].New == d.New:
			again = append(again, exact[d.Path])
		case stored[d.Path] == d.New && raw[d.Path].IsRegular():
			again = append(again, git.Difference{Path: d.Path, Old: raw[d.Path], New: d.New})
			isAsInSnapshot[d.Path] = true
		}
	}
	if err := w.Exactly(ctx, again); err != nil {
		return err
	}
	return w.fillFromLFS(ctx, func(path string) bool { return isAsInSnapshot[path] })
}

// index gives files that have been written as they are the entries that git has for them, and has git see that they match.
func (w Writer) index(ctx context.Context, stored map[string]git.Entry) error {
	if len(stored) == 0 {
		return nil
	}
	if err := w.converting.SetInIndex(ctx, stored, w.Tree); err != nil {
		return err
	}
	return w.refresh(ctx)
}

func (w Writer) refresh(ctx context.Context) error {
	return w.converting.Run(ctx, "update-index", "-q", "--ignore-submodules", "--refresh")
}

func checkOut(ctx context.Context, repo git.Repo, paths []string) error {
	return repo.Feed(ctx, paths, "checkout-index", "--index", "--force", "-z", "--stdin")
}
