package worktree

// A direct copy stands in for the user's own files while a sandboxed run is at work, and is applied as soon as that ends.
//
// So it is as like the checkout as can be: git there is on the user's branch, with their uncommitted work uncommitted, and it has their
// ignored files. Its change is all that differs from its start, whatever the run has done with git.

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/worktree/clone"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

// runsIndex is the index that a sandbox gets of a direct copy. The copy's own keeps every file of its start, even if the run has git ignore one.
const runsIndex = "run-index"

// Direct is what only a direct copy has.
type Direct struct {
	// Known has the files outside its change that were copied in, or have been applied.
	Known []KnownFile `json:"known,omitempty"`
}

// KnownFile is one of them, as it was then.
type KnownFile struct {
	Path  files.Path      `json:"path"`
	Stamp untracked.Stamp `json:"stamp"`
}

// CreateDirect is Create for a direct copy. dir need not be in a repository.
func CreateDirect(ctx context.Context, h home.Home, name, dir string) (*Worktree, error) {
	return create(ctx, h, name, func(w *Worktree) error {
		if err := w.describe(ctx, dir, Origin{isDirect: true}); err != nil {
			return err
		}
		w.Folder, w.isFresh, w.Direct = inUse, true, &Direct{}
		if err := w.makeFolder(ctx, ""); err != nil {
			return err
		}
		return errors.Join(w.standAsCheckout(ctx), w.copyIgnored(ctx), w.copyEmptyFolders(ctx), w.keepPrivate(ctx))
	})
}

func (w *Worktree) standAsCheckout(ctx context.Context) error {
	head := w.Snapshot.UsersCommit
	if branch, err := w.Checkout().Output(ctx, "symbolic-ref", "--quiet", "HEAD"); err == nil { // A detached HEAD has none.
		head = "ref: " + branch
	}
	err := errors.Join(files.Swap(w.gitFile("HEAD"), []byte(head+"\n")), os.RemoveAll(w.gitFile("refs/heads/apx")), git.CopyIndex(w.index(), w.gitFile(runsIndex)))
	if err != nil {
		return err
	}
	for _, name := range []string{"MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"} {
		if content, err := files.Read(filepath.Join(w.Checkout().GitDir, name)); err == nil { // It is there only while that is under way.
			if err := files.Swap(w.gitFile(name), content); err != nil {
				return err
			}
		}
	}
	if len(sdk.FindFiles(w.Checkout().GitDir, "rebase-*")) > 0 {
		w.Notes = append(w.Notes, "the run can edit the files of your rebase, but only you can continue it")
	}
	objects, err := w.Checkout().OwnObjects()
	if err != nil {
		return err
	}
	user, temporary, err := w.Checkout().WithObjects(w.gitFile("objects"), objects).Unsynced().WithScratchIndex()
	if err != nil {
		return err
	}
	defer temporary.Remove()
	if err := git.CopyIndex(filepath.Join(user.GitDir, "index"), temporary.Join("index")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	own := w.Own.Dense().WithIndex(w.gitFile(runsIndex))
	staged, err := user.Output(ctx, "write-tree", "--missing-ok")
	if err != nil { // An index with conflicts has no tree.
		entries, err := user.List(ctx, "ls-files", "--stage", "-z")
		err = errors.Join(err, os.Remove(w.gitFile(runsIndex)), own.Feed(ctx, entries, "update-index", "-z", "--index-info"))
		return errors.Join(err, own.Run(ctx, "update-index", "-q", "--unmerged", "--refresh"))
	}
	if staged == w.StartTree {
		return nil
	}
	return own.Run(ctx, "read-tree", "--reset", staged)
}

// copyIgnored passes over a file that it cannot read, as the run could not either.
func (w *Worktree) copyIgnored(ctx context.Context) error {
	ignored, err := w.ignoredInCheckout(ctx)
	if err != nil {
		return err
	}
	var copied []string
	for _, name := range wire.Convert[string](ignored.Small) {
		own := filepath.Join(w.Own.Dir, name)
		err := untracked.MakeFolder(w.Own.Dir, filepath.Dir(name))
		if err == nil {
			err = untracked.Duplicate(filepath.Join(w.Checkout().Dir, name), own)
		}
		if files.Exhausted(err) || fault.IsOfMachine(err) || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		if err == nil {
			copied = append(copied, name)
			w.Direct.Known = append(w.Direct.Known, KnownFile{Path: files.Path(name), Stamp: untracked.StampOf(own)})
		}
	}
	w.Settings = wire.Convert[files.Path](untracked.SettingsAmong(w.Own.Dir, copied))
	return w.leaveOut(copied)
}

// copyEmptyFolders makes those that git has no record of, such as one for logs.
func (w *Worktree) copyEmptyFolders(ctx context.Context) error {
	ignored, err := w.ignoredInCheckout(ctx)
	if err != nil {
		return err
	}
	root := w.Checkout().Dir
	entries, err := w.Checkout().List(ctx, "ls-files", "--others", "--directory", "-z")
	for _, top := range slices.DeleteFunc(entries, func(entry string) bool { return !strings.HasSuffix(entry, "/") }) {
		_ = filepath.WalkDir(filepath.Join(root, top), func(path string, entry fs.DirEntry, err error) error { // What cannot be read is left out.
			if err != nil || !entry.IsDir() {
				return nil
			}
			name := path[len(root)+1:]
			if entry.Name() == ".git" || path == paths.Real(string(w.home)) || ignored.Holds(name) || untracked.IsCache(path) || untracked.MakeFolder(w.Own.Dir, name) != nil {
				return fs.SkipDir
			}
			return nil
		})
	}
	return err
}

// keepPrivate has a file such as an untracked key stay unreadable to others, wherever the run moves it.
func (w *Worktree) keepPrivate(ctx context.Context) error {
	if w.Snapshot.Commit == w.Snapshot.UsersCommit {
		return nil
	}
	differences, err := w.Own.Differences(ctx, w.Snapshot.UsersCommit, w.StartTree)
	for _, d := range differences {
		if d.New.IsRegular() {
			err = errors.Join(err, untracked.NarrowMode(filepath.Join(w.Own.Dir, d.Path), filepath.Join(w.Checkout().Dir, d.Path)))
		}
	}
	return err
}

// HasStash tells that the run has left one, in its repository or in a submodule.
func (w *Worktree) HasStash() (has bool) {
	_ = w.eachClone(func(c clone.Clone, _, _ string) error { // What cannot be read has none.
		has = has || files.Size(filepath.Join(c.Own.GitDir, "logs/refs/stash")) > 0
		return nil
	})
	return has
}

// The folders for the user's versions of the files that an apply has replaced, and for the run's versions of those that it has not.
const (
	Discarded = "discarded"
	Overtaken = "overtaken"
)

// Keepsakes returns such a folder of its latest run's, which outlasts the copy.
func (w *Worktree) Keepsakes(name string) string {
	runs := append([]string{w.Name}, w.Runs...)
	return w.home.Path("runs", runs[len(runs)-1], name)
}
