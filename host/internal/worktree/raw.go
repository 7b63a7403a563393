package worktree

// Storing the files of a change byte for byte, as they were before any filter.

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/internal/paths"
)

// source is a file on the disk that has the bytes of a saved one.
type source struct {
	of   *SavedFile
	path string
}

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
	var sources []source
	var absent []*SavedFile
	for _, list := range [][]SavedFile{s.Files, s.Ignored} {
		for i, file := range list {
			path := filepath.Join(w.Own.Dir, string(file.Path))
			info, err := os.Lstat(path)
			switch {
			case !file.New.IsRegular():
			case err == nil && info.Mode().IsRegular():
				sources = append(sources, source{of: &list[i], path: path})
				if mode := git.RegularMode(info); mode != file.New.Mode {
					list[i].RawMode = mode
				}
			default: // A sparse checkout can leave out a file that the run has committed.
				absent = append(absent, &list[i])
			}
		}
	}
	if len(absent) > 0 {
		indexed, temporary, err := w.Own.Dense().WithScratchIndex()
		if err != nil {
			return err
		}
		defer temporary.Remove()
		written, err := writeElsewhere(ctx, indexed, s.To, absent, temporary.Join("files"))
		if err != nil {
			return err
		}
		sources = append(sources, written...)
	}
	return w.storeSources(ctx, sources)
}

// writeElsewhere checks some files of a tree out into a folder, by way of an index that it overwrites.
func writeElsewhere(ctx context.Context, indexed git.Repo, tree string, saved []*SavedFile, dir string) (written []source, err error) {
	var names []string
	for _, file := range saved {
		names = append(names, string(file.Path))
		written = append(written, source{of: file, path: filepath.Join(dir, string(file.Path))})
	}
	if err := indexed.Run(ctx, "read-tree", tree); err != nil {
		return nil, err
	}
	return written, indexed.Feed(ctx, names, "checkout-index", "--prefix="+dir+"/", "-z", "--stdin")
}

func (w *Worktree) storeSources(ctx context.Context, sources []source) error {
	if err := w.followPointers(ctx, sources); err != nil {
		return err
	}
	var names []string
	for _, s := range sources {
		names = append(names, s.path)
	}
	objects, err := w.Own.StoreAsIs(ctx, names)
	for i, object := range objects {
		sources[i].of.Raw = object
	}
	return err
}

// followPointers takes the content from the run's own LFS storage, which may be the only place that has it.
// Under skip-smudge, even a stash and its pop leave a pointer in the folder.
func (w *Worktree) followPointers(ctx context.Context, sources []source) error {
	storage := w.gitFile("lfs/objects")
	if there, err := paths.Exists(storage); !there {
		return err
	}
	var small []string
	for _, s := range sources {
		if s.of.New.Object != "" && files.Size(s.path) < git.LargestPointer {
			small = append(small, s.of.New.Object)
		}
	}
	names, err := w.Own.LFSPointers(ctx, small)
	for i, s := range sources {
		if name, isPointer := names[s.of.New.Object]; isPointer && files.Size(filepath.Join(storage, name)) > 0 {
			sources[i].path = filepath.Join(storage, name)
		}
	}
	return err
}

// unfiltered returns the files that have come from another machine, and so have passed none of the user's filters.
func (s Saved) unfiltered() map[string]git.Entry {
	entries := map[string]git.Entry{}
	for _, file := range s.Files {
		if file.Raw == "" && file.New.IsRegular() {
			entries[string(file.Path)] = file.New
		}
	}
	return entries
}

// SaveFiltered is Save for an apply. It makes the folder if that is the only way for a file to pass a filter such as Git LFS.
func (w *Worktree) SaveFiltered(ctx context.Context) error {
	if err := w.checkCheckout(); err != nil {
		return err
	}
	if err := w.Save(ctx); err != nil {
		return err
	}
	attributes, err := w.Checkout().Attributes(ctx, slices.Collect(maps.Keys(w.Saved.unfiltered())))
	if err != nil {
		return err
	}
	for _, ofFile := range attributes {
		if ofFile["filter"] == "" {
			continue
		}
		if err := w.Restore(ctx); err != nil {
			return err
		}
		return w.Save(ctx)
	}
	return nil
}
