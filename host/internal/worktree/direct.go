package worktree

// A direct copy stands in for the user's own files while a sandboxed run is at work, and is applied as soon as that ends.
//
// So it is as like the checkout as can be: git there is on the user's branch, with their uncommitted work uncommitted, and it has their
// ignored files. Its change is all that differs from its start, whatever the run has done with git.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/worktree/clone"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/host/internal/worktree/swap"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/wire"
)

// runsIndex is the index that a sandbox gets of a direct copy. The copy's own keeps every file of its start, even if the run has git ignore one.
const runsIndex = "run-index"

// Direct is what only a direct copy has.
type Direct struct {
	// Ignored has the ignored files that were copied in.
	Ignored []CopiedFile `json:"ignored,omitempty"`
}

// CopiedFile is one of them, as it was then.
type CopiedFile struct {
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
		return errors.Join(w.standAsCheckout(ctx), w.copyIgnored(ctx))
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
	staged, err := user.Output(ctx, "write-tree", "--missing-ok")
	if err != nil { // An index with conflicts has no tree.
		staged = w.Snapshot.UsersCommit
	}
	if staged == w.StartTree {
		return nil
	}
	return w.Own.Dense().WithIndex(w.gitFile(runsIndex)).Run(ctx, "read-tree", "--reset", staged)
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
		if files.Exhausted(err) || errors.Is(err, syscall.ENOSPC) || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		if err == nil {
			copied = append(copied, name)
			w.Direct.Ignored = append(w.Direct.Ignored, CopiedFile{Path: files.Path(name), Stamp: untracked.StampOf(own)})
		}
	}
	return w.leaveOut(copied)
}

// Extras are the edits of a direct copy that its change cannot have: those to ignored files, and those in submodules.
type Extras struct {
	// Edits have their sources in the copy, where they must stay.
	Edits []swap.Edit
	// Conflicts are files in submodules that the user has changed too. Notes are about ignored files that do not arrive.
	Conflicts, Notes []string
}

// Extras returns those that the checkout does not have yet. Any other worktree has none. The caller has the claim.
func (w *Worktree) Extras(ctx context.Context) (extras Extras, err error) {
	if has, err := w.HasFolder(); w.Direct == nil || !has {
		return extras, err
	}
	contents, err := w.Snapshot.Contents()
	if err != nil {
		return extras, err
	}
	ignored, err := untracked.ListIgnored(ctx, w.Own, "")
	if err != nil {
		return extras, err
	}
	err = eachSubmodule(w.clone(), contents, func(c clone.Clone, inner snapshot.Contents) error {
		if !c.IsAttached() {
			return nil
		}
		prefix, _ := paths.Relative(w.Own.Dir, c.Own.Dir)
		more, err := untracked.ListIgnored(ctx, c.Own, prefix)
		ignored = append(ignored, more...)
		return errors.Join(err, w.addSubmoduleEdits(ctx, &extras, c, inner, prefix))
	})
	if err != nil {
		return extras, err
	}
	return extras, w.addIgnoredEdits(ctx, &extras, ignored)
}

func (w *Worktree) addEdit(extras *Extras, name string, isUsersAsBefore bool) (isAdded bool) {
	own := filepath.Join(w.Own.Dir, name)
	if untracked.AreSame(own, filepath.Join(w.Checkout().Dir, name)) {
		return true
	}
	// A file behind a link is none of the copy's.
	if stamp := untracked.StampOf(own); stamp == (untracked.Stamp{}) || stamp.Mode.IsDir() || paths.Real(filepath.Dir(own)) != filepath.Dir(own) {
		own = ""
	}
	if isUsersAsBefore {
		extras.Edits = append(extras.Edits, swap.Edit{Path: name, Source: own, Replaces: true})
	}
	return isUsersAsBefore
}

func (w *Worktree) addSubmoduleEdits(ctx context.Context, extras *Extras, c clone.Clone, start snapshot.Contents, prefix string) error {
	changedIn := func(repo git.Repo) ([]git.Difference, error) {
		found, err := repo.ReadFiles(ctx, git.Omit{})
		if err != nil {
			return nil, err
		}
		return repo.Differences(ctx, start.Tree, found.Tree)
	}
	runs, err := changedIn(c.Own)
	if err != nil || len(runs) == 0 {
		return err
	}
	objects, err := c.User.OwnObjects()
	if err != nil {
		return err
	}
	users, err := changedIn(c.User.WithObjects(filepath.Join(c.Own.GitDir, "objects"), objects))
	for _, d := range runs {
		name := filepath.Join(prefix, d.Path)
		if (d.Old.IsFile() || d.New.IsFile()) && !w.addEdit(extras, name, !slices.Contains(git.Paths(users), d.Path)) {
			extras.Conflicts = append(extras.Conflicts, name)
		}
	}
	return err
}

// addIgnoredEdits takes what git ignores in the copy now.
func (w *Worktree) addIgnoredEdits(ctx context.Context, extras *Extras, ignored []string) error {
	inCheckout, err := w.ignoredInCheckout(ctx)
	stamps := map[string]untracked.Stamp{}
	var installed, overtaken []string
	for _, name := range ignored {
		_ = filepath.WalkDir(filepath.Join(w.Own.Dir, name), func(path string, entry fs.DirEntry, err error) error { // A sandbox's folders can be read.
			name := path[len(w.Own.Dir)+1:]
			switch {
			case err != nil:
			case entry.Type().IsRegular() || entry.Type() == fs.ModeSymlink:
				stamps[name] = untracked.Stamp{}
			case untracked.IsCache(path):
				return fs.SkipDir
			case entry.IsDir() && (untracked.IsInstalled(path) || slices.Contains(inCheckout.Skipped, files.Path(name))):
				if inner, _ := files.Names(path); len(inner) > 0 {
					installed = append(installed, name)
				}
				return fs.SkipDir
			}
			return nil
		})
	}
	for _, file := range w.Direct.Ignored {
		stamps[string(file.Path)] = file.Stamp
	}
	for _, name := range slices.Sorted(maps.Keys(stamps)) {
		before := stamps[name]
		isChanged := untracked.StampOf(filepath.Join(w.Own.Dir, name)) != before
		if isChanged && !w.addEdit(extras, name, untracked.StampOf(filepath.Join(w.Checkout().Dir, name)) == before) {
			overtaken = append(overtaken, name)
		}
	}
	if len(installed) > 0 {
		extras.Notes = append(extras.Notes, fmt.Sprintf("what the run has installed or built in %s stays out of your files; do that again there", list(installed)))
	}
	if len(overtaken) > 0 {
		extras.Notes = append(extras.Notes, "these ignored files changed both in the run and in your own files, where they stay as they are: "+list(overtaken))
	}
	return err
}
