package worktree

// Making a worktree's folder, giving it up, and making it again.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/worktree/clone"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/scratch"
	"github.com/apx-runtimes/apx/internal/wire"
)

func (w *Worktree) index() string { return w.gitFile("index") }

// unlockIndex deletes the lock of a git that was killed or stopped in the folder. If it stays, git says so.
func (w *Worktree) unlockIndex() { _ = os.Remove(w.index() + ".lock") }

// kit has what the next run needs to take over the folder.
func (w *Worktree) kit() string { return w.Data("kit") }

func (w *Worktree) clone() clone.Clone {
	c := clone.Clone{Own: w.Own, User: w.Checkout(), Objects: []string{w.Snapshot.Objects(), w.Objects()}, Head: cmp.Or(w.Snapshot.UsersCommit, w.Snapshot.Commit)}
	if c.Head != w.Snapshot.Commit {
		c.Private = snapshot.UncommittedMessage
	}
	return c
}

// eachSubmodule visits those that the user had checked out, each before the ones inside it.
func eachSubmodule(around clone.Clone, contents snapshot.Contents, visit func(clone.Clone, snapshot.Contents) error) error {
	for _, inner := range contents.Submodules {
		path := string(inner.Path)
		user, found := git.At(filepath.Join(around.User.Dir, path))
		if !found {
			user = around.User // The user has removed it since, and the snapshot has all that its files need.
		}
		own := git.Repo{Dir: filepath.Join(around.Own.Dir, path), GitDir: filepath.Join(around.Own.GitDir, "modules", path)}
		c := clone.Clone{Own: own, User: user, Objects: around.Objects, Head: inner.Head}
		if err := visit(c, inner); err != nil {
			return fmt.Errorf("the submodule %s: %w", path, err)
		}
		if err := eachSubmodule(c, inner, visit); err != nil {
			return err
		}
	}
	return nil
}

// makeFolder writes the snapshot, the saved change and the untracked files. It makes the run's repository if there is none yet.
func (w *Worktree) makeFolder(ctx context.Context, archive string) error {
	contents, err := w.Snapshot.Contents()
	if err != nil {
		return err
	}
	c := w.clone()
	if files.Size(w.gitFile("logs/HEAD")) == 0 || w.Given.IsNew {
		err = c.Make(ctx, w.Start, "apx/"+w.Name, contents.Sparse)
	} else {
		err = c.Refresh(ctx)
	}
	if err != nil {
		return err
	}
	kit := ""
	if w.IsPassedOn {
		kit = w.kit()
	}
	writer := w.Snapshot.Writer(contents, w.Own, w.index())
	if err := w.Snapshot.Fill(ctx, writer, w.index(), kit); err != nil {
		return err
	}
	if err := c.Attach(); err != nil {
		return err
	}
	if err := eachSubmodule(c, contents, func(c clone.Clone, inner snapshot.Contents) error { return w.fillSubmodule(ctx, c, inner) }); err != nil {
		return err
	}
	if err := w.writeSaved(ctx, writer); err != nil {
		return err
	}
	if err := untracked.MakeFolder(w.Own.Dir, w.Snapshot.Prefix); err != nil {
		return err
	}
	return w.addUntracked(ctx, contents, archive)
}

func (w *Worktree) fillSubmodule(ctx context.Context, c clone.Clone, contents snapshot.Contents) error {
	if there, err := paths.Exists(c.Own.Dir); err != nil || !there {
		return err // A sparse checkout leaves it out.
	}
	if err := c.Make(ctx, contents.Head, "", contents.Sparse); err != nil {
		return err
	}
	if err := w.Snapshot.Writer(contents, c.Own, filepath.Join(c.Own.GitDir, "index")).All(ctx); err != nil {
		return err
	}
	return c.Attach()
}

// writeSaved brings a folder that has the snapshot up to the saved change, with the index as the run left it.
func (w *Worktree) writeSaved(ctx context.Context, writer snapshot.Writer) error {
	if err := writer.Move(ctx, w.Snapshot.Tree, w.Saved.To, w.exact()); err != nil {
		return err
	}
	// Git takes a file that it has just written for unchanged, and would never pass it through a filter.
	if err := w.Own.SetInIndex(ctx, w.Saved.unfiltered(), w.Saved.To); err != nil {
		return err
	}
	var ignored []git.Difference
	for _, file := range w.Saved.Ignored {
		ignored = append(ignored, git.Difference{Path: string(file.Path), Old: file.RawEntry()})
	}
	if err := writer.Exactly(ctx, ignored); err != nil || w.Staged == "" || w.Staged == w.Saved.To {
		return err
	}
	// If git has collected some of that tree, all stays staged.
	_ = w.Own.Dense().Run(ctx, "read-tree", "--reset", w.Staged)
	return ctx.Err()
}

func (w *Worktree) addUntracked(ctx context.Context, contents snapshot.Contents, archive string) error {
	root := w.Checkout().Dir
	leftOut, err := untracked.Relocate(root, w.Own.Dir, wire.Convert[string](contents.Relocate))
	if err != nil {
		return err
	}
	extracted, err := untracked.Extract(archive, w.Own.Dir)
	if err != nil {
		return err
	}
	found, notes, err := w.List(ctx, w.home, root)
	if err != nil {
		return err
	}
	w.Notes = append(w.Notes, notes...)
	copied, err := untracked.Copy(ctx, found, root, w.Own.Dir)
	if err != nil {
		return err
	}
	w.Settings = wire.Convert[files.Path](untracked.SettingsAmong(w.Own.Dir, slices.Concat(extracted, copied)))
	return w.leaveOut(append(append(leftOut, extracted...), copied...))
}

// Restore undoes a check that was cut short, makes the folder again if there is none, and brings the run's repository up to the user's.
// A folder that it has made still needs its setup; see PendingSetup. The caller has the claim.
func (w *Worktree) Restore(ctx context.Context) error {
	if err := w.settle(ctx); err != nil {
		return err
	}
	if err := w.Rollback(ctx); err != nil {
		return err
	}
	if err := w.checkCheckout(); err != nil {
		return fmt.Errorf("the worktree %s cannot be used: %w", w.Name, err)
	}
	has, err := w.HasFolder()
	if err != nil {
		return err
	}
	if has {
		w.unlockIndex()
		return w.refresh(ctx, clone.Clone.Refresh)
	}
	err = w.update(func(w *Worktree) { w.Folder, w.SetUp = givenUp, false })
	if err == nil {
		err = w.clearFolder()
	}
	if err == nil {
		err = w.makeFolder(ctx, "")
	}
	if err != nil {
		return fmt.Errorf("the folder of the worktree %s was not made again: %w", w.Name, err)
	}
	return w.update(func(w *Worktree) {
		w.Folder, w.Staged, w.Given.IsNew, w.isFresh = inUse, "", false, len(w.Saved.unfiltered()) == 0
	})
}

// CatchUp brings the repository of a folder up to the user's, unless something is at work there.
func (w *Worktree) CatchUp(ctx context.Context) error {
	if w.Replaces != nil || w.Claim() != nil {
		return nil
	}
	defer w.Release()
	if err := cmp.Or(w.settle(ctx), w.checkCheckout()); err != nil {
		return err
	}
	return w.refresh(ctx, clone.Clone.Refresh)
}

// refresh takes a step for the run's repository and for each of its submodules that it still has.
func (w *Worktree) refresh(ctx context.Context, step func(clone.Clone, context.Context) error) error {
	contents, err := w.Snapshot.Contents()
	if err != nil {
		return err
	}
	if err := step(w.clone(), ctx); err != nil {
		return err
	}
	return eachSubmodule(w.clone(), contents, func(c clone.Clone, _ snapshot.Contents) error {
		if !c.IsAttached() {
			return nil
		}
		return step(c, ctx)
	})
}

// clearFolder deletes all that belongs to a folder which has been given up, as far as a kill has left any.
func (w *Worktree) clearFolder() error {
	var err error
	for _, path := range []string{w.Own.Dir, w.kit(), w.index(), w.index() + ".lock", w.leftOutList(), w.hiddenFolder(), w.Data("layers"), w.Data("guard"), w.gitFile("modules"), w.Redirection().CargoTarget()} {
		err = errors.Join(err, scratch.RemoveAll(path))
	}
	return err
}

// GiveUp passes the folder on or deletes it, unless it holds work that the saved change lacks.
// setup is the command that a new folder needs. The caller has the claim, and no process is left in the folder.
func (w *Worktree) GiveUp(ctx context.Context, setup string) error {
	if has, err := w.HasFolder(); err != nil || !has {
		return err
	}
	if err := w.Save(ctx); err != nil {
		return err
	}
	if w.Saved.NeedsFolder || len(w.Saved.Copies) > 0 || w.Saved.Unclear != "" || !w.clone().IsAttached() {
		return nil
	}
	if w.HasCheckpoint() {
		if err := w.restorePosition(ctx); err != nil {
			return err
		}
	}
	w.unlockIndex()
	staged, err := w.Own.Output(ctx, "write-tree", "--missing-ok")
	if git.ExitedWith(err, 128) {
		return nil // The index has conflicts, which no tree can hold.
	}
	if err != nil {
		return err
	}
	if !w.SetUp {
		setup = w.Setup // A setup that has never passed is for a retry to run.
	}
	if err := w.update(func(w *Worktree) {
		w.Folder, w.Staged, w.Setup, w.SetUp = givenUp, staged, cmp.Or(setup, w.Setup), false
	}); err != nil {
		return err
	}
	if err := w.Snapshot.PassOn(w.Own.Dir, w.kit()); err != nil {
		return err
	}
	if err := w.clearFolder(); err != nil || !w.hasLargePack() {
		return err
	}
	// Reading the folder has left each object in the run's repository too.
	return w.Own.In(w.Own.GitDir).Run(ctx, "prune-packed", "--quiet")
}

// Discard is Remove for a worktree that holds no work. It passes the folder on, as GiveUp does.
func (w *Worktree) Discard(ctx context.Context) error {
	_ = w.Snapshot.PassOn(w.Own.Dir, w.kit()) // Otherwise it is deleted.
	return w.Remove(ctx)
}

func (w *Worktree) hasLargePack() bool {
	const large = 16 << 10
	packs, _ := os.ReadDir(filepath.Join(w.Objects(), "pack"))
	return slices.ContainsFunc(packs, func(pack os.DirEntry) bool {
		return files.Size(filepath.Join(w.Objects(), "pack", pack.Name())) > large
	})
}

// PendingSetup returns the command that a folder which has been made again still needs, or "".
func (w *Worktree) PendingSetup() string {
	if w.SetUp {
		return ""
	}
	return w.Setup
}
