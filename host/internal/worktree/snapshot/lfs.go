package snapshot

// The files of Git LFS. They are large and never change, so a store has hard links to the user's in place of git objects.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
)

// Fetched is a file of which git stores only a pointer, and the user has the content.
type Fetched struct {
	Path files.Path `json:"path"`
	Size int64      `json:"size"`
	Mode string     `json:"mode"`
}

// findInLFS picks the files whose content is in the user's folder of LFS objects, notes those for the store, and returns the rest too.
func (r *reader) findInLFS(ctx context.Context, user git.Repo, h habits, converted []convertedFile) (fetched []Fetched, rest []convertedFile, err error) {
	var small []string
	for _, file := range converted {
		if h.lfsObjects != "" && file.storedSize < git.LargestPointer && file.size != file.storedSize {
			small = append(small, file.entry.Object)
		}
	}
	names, err := user.LFSPointers(ctx, small)
	if err != nil {
		return nil, nil, err
	}
	if len(names) > 0 && !h.hasLFSFilter {
		return nil, nil, fault.Usage.Errorf("%s has files of Git LFS, but git has no filter for them; run `git lfs install`", user.Dir)
	}
	for _, file := range converted {
		name, isPointer := names[file.entry.Object]
		if isPointer && file.size > 0 && files.Size(filepath.Join(h.lfsObjects, name)) == file.size {
			fetched = append(fetched, Fetched{Path: files.Path(file.path), Size: file.size, Mode: file.entry.Mode})
			r.lfsObjects[name] = h.lfsObjects
		} else {
			rest = append(rest, file)
		}
	}
	return fetched, rest, nil
}

// keepLFSObjects puts them where Git LFS looks by itself: beside the git objects that a repository borrows.
func (r *reader) keepLFSObjects(store string) error {
	for name, objects := range r.lfsObjects {
		from, to := filepath.Join(objects, name), filepath.Join(store, "lfs", "objects", name)
		err := os.MkdirAll(filepath.Dir(to), files.PrivateDir)
		if err == nil && os.Link(from, to) != nil { // It may be on another disk.
			err = files.Clone(from, to)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// alwaysSmudge overrules each way to tell Git LFS to leave a pointer.
var alwaysSmudge = []string{"filter.lfs.process=GIT_LFS_SKIP_SMUDGE=0 git lfs filter-process", "lfs.fetchinclude=", "lfs.fetchexclude="}

// fillFromLFS replaces the pointers that have just been written, at the paths that are wanted, with the content that the user had.
func (w Writer) fillFromLFS(ctx context.Context, isWanted func(path string) bool) error {
	wanted := slices.DeleteFunc(slices.Clone(w.Fetched), func(file Fetched) bool { return !isWanted(string(file.Path)) })
	var paths []string
	for _, file := range wanted {
		paths = append(paths, string(file.Path))
		// Even with --force, git leaves a file alone that matches the index.
		if err := os.Remove(filepath.Join(w.plain.Dir, string(file.Path))); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := checkOut(ctx, w.converting.With(alwaysSmudge...), paths); err != nil {
		return err
	}
	for _, file := range wanted {
		path := filepath.Join(w.plain.Dir, string(file.Path))
		info, err := os.Lstat(path)
		if err != nil || info.Size() != file.Size {
			return fmt.Errorf("git stores only a pointer to %s, and Git LFS did not write its content; if no .gitattributes gives it to Git LFS any more, "+
				"run `git add --renormalize .`, and if one does that git ignores, add that with `git add -f`", file.Path)
		}
		if git.RegularMode(info) != file.Mode { // Git has written the mode that it stores.
			if err := os.Chmod(path, info.Mode()^0o111); err != nil {
				return err
			}
		}
	}
	return nil
}
