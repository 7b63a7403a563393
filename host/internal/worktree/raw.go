package worktree

// Storing the files of a change byte for byte, as they were before any filter.

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/git"
)

// addRawBytes also drops the ignored files that are gone, or have become part of the change.
func (w *Worktree) addRawBytes(ctx context.Context, s *Saved) error {
	ignored := s.Ignored
	s.Ignored = nil
	for _, file := range ignored {
		info, err := os.Lstat(filepath.Join(w.Own.Dir, string(file.Path)))
		if err != nil || !info.Mode().IsRegular() || slices.ContainsFunc(s.Files, func(f SavedFile) bool { return f.Path == file.Path }) {
			continue
		}
		file.New.Mode = git.RegularMode(info)
		s.Ignored = append(s.Ignored, file)
	}
	var present, absent []*SavedFile
	for _, list := range [][]SavedFile{s.Files, s.Ignored} {
		for i, file := range list {
			info, err := os.Lstat(filepath.Join(w.Own.Dir, string(file.Path)))
			switch {
			case !file.New.IsRegular():
			case err == nil && info.Mode().IsRegular():
				present = append(present, &list[i])
			default: // A sparse checkout can leave out a file that the run has committed.
				absent = append(absent, &list[i])
			}
		}
	}
	if err := storeRaw(ctx, w.Own, present); err != nil || len(absent) == 0 {
		return err
	}
	indexed, temporary, err := w.Own.Dense().WithScratchIndex()
	if err != nil {
		return err
	}
	defer temporary.Remove()
	if err := indexed.Run(ctx, "read-tree", s.To); err != nil {
		return err
	}
	elsewhere := temporary.Join("files")
	if err := indexed.Feed(ctx, pathsOf(absent), "checkout-index", "--prefix="+elsewhere+"/", "-z", "--stdin"); err != nil {
		return err
	}
	return storeRaw(ctx, w.Own.In(elsewhere), absent)
}

func pathsOf(saved []*SavedFile) (names []string) {
	for _, file := range saved {
		names = append(names, string(file.Path))
	}
	return names
}

func storeRaw(ctx context.Context, repo git.Repo, saved []*SavedFile) error {
	objects, err := repo.StoreAsIs(ctx, pathsOf(saved))
	for i, object := range objects {
		saved[i].Raw = object
	}
	return err
}
