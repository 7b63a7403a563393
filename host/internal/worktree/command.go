package worktree

// Keeping what a setup or a check writes out of the change.

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/internal/scratch"
)

const setupMessage = "What the setup wrote"

// setAsideRef is in the run's own repository.
const setAsideRef = "refs/apx/set-aside"

// Checkpoint saves the change before a check or a setup runs. Until Rollback, that stands for the folder's files,
// also in other processes and after a crash. It first rolls back to a checkpoint that still stands. The caller has the claim.
func (w *Worktree) Checkpoint(ctx context.Context) error {
	if err := w.Rollback(ctx); err != nil {
		return err
	}
	if err := w.Save(ctx); err != nil {
		return err
	}
	at := w.position()
	var err error
	if at.Commit, err = w.Own.Resolve(ctx, "HEAD"); err != nil {
		return err
	}
	return w.update(func(w *Worktree) { w.Folder, w.Checkpointed, w.isFresh = inCommand, at, false })
}

// HasCheckpoint tells whether Rollback has anything to undo.
func (w *Worktree) HasCheckpoint() bool { return w.Folder == inCommand }

// Rollback undoes what was done to the files since Checkpoint, but for ignored ones and those in submodules,
// and clears the checkpoint. Without one it only brings back what is hidden. What it discards is set aside, and Notes says so.
// The caller has the claim, and has stopped the check. After an error it can be called again.
func (w *Worktree) Rollback(ctx context.Context) error {
	if !w.HasCheckpoint() {
		return w.reveal()
	}
	if err := w.settle(ctx); err != nil {
		return err
	}
	if err := w.undoCommand(ctx, true); err != nil {
		return err
	}
	if err := w.reveal(); err != nil {
		return err
	}
	return w.update(func(w *Worktree) { w.Folder = inUse })
}

func (w *Worktree) undoCommand(ctx context.Context, isKept bool) error {
	if has, err := w.HasFolder(); err != nil || !has {
		return err
	}
	// Putting a .gitignore back can bring more files to light.
	const passes = 6
	for range passes {
		same, err := w.rewrite(ctx, func(now string) (string, error) {
			if !isKept || now == w.Saved.Whole {
				return w.Saved.Whole, nil
			}
			return w.Saved.Whole, w.noteDiscarded(ctx, now)
		})
		if err != nil {
			return fmt.Errorf("what a check wrote in %s was not undone: %w", w.Own.Dir, err)
		}
		if same {
			return w.restorePosition(ctx)
		}
	}
	if err := w.restorePosition(ctx); err != nil {
		return err
	}
	// A checkpoint that stood for ever would shut every later run out.
	if err := w.update(func(w *Worktree) { w.Folder = inUse }); err != nil {
		return err
	}
	return fmt.Errorf("some of what a check wrote in %s cannot be undone, and is now part of the change; look at the diff before you apply it", w.Own.Dir)
}

// rewrite gives the folder the files of the tree that wanted returns for those that it has now. It leaves the run's index alone.
func (w *Worktree) rewrite(ctx context.Context, wanted func(now string) (string, error)) (wereSame bool, err error) {
	contents, err := w.Snapshot.Contents()
	if err != nil {
		return false, err
	}
	omit, err := w.leftOut()
	if err != nil {
		return false, err
	}
	indexed, temporary, err := w.Own.WithScratchIndex()
	if err != nil {
		return false, err
	}
	defer temporary.Remove()
	found, err := indexed.SeeingCase().IndexFiles(ctx, omit)
	if err != nil {
		return false, err
	}
	tree, err := wanted(found.Tree)
	if err != nil {
		return false, err
	}
	// What is left out stays as it is, and so does the commit of a submodule.
	tree, _, err = w.Own.Revert(ctx, found.Tree, tree, func(d git.Difference) bool {
		return omit.Paths[d.Path] || d.Old.Mode == git.ModeSubmodule || d.New.Mode == git.ModeSubmodule
	})
	if err != nil || tree == found.Tree {
		return err == nil, err
	}
	scratch.Unlock(w.Own.Dir) // The command may have left read-only folders.
	return false, w.Snapshot.Writer(contents, w.Own, temporary.Join("index")).Move(ctx, found.Tree, tree, w.exact())
}

func (w *Worktree) noteDiscarded(ctx context.Context, tree string) error {
	differences, err := w.Own.Differences(ctx, w.Saved.Whole, tree)
	differences = slices.DeleteFunc(differences, func(d git.Difference) bool { return !d.Old.IsFile() && !d.New.IsFile() })
	if err != nil || len(differences) == 0 {
		return err
	}
	show, err := w.setAside(ctx, tree, w.Saved.Whole, "Files that were discarded after a check")
	w.Notes = append(w.Notes, fmt.Sprintf("what was written in the worktree of %s since a check or a setup began has been undone: %s; %s it", w.Name, list(git.Paths(differences)), show))
	return err
}

// setAside keeps a tree as a commit on one of the tree before, and returns the start of a sentence on how to see it.
func (w *Worktree) setAside(ctx context.Context, tree, before, message string) (show string, err error) {
	parent, err := w.Own.Resolve(ctx, setAsideRef)
	if err != nil {
		return "", err
	}
	if parent, err = w.Own.Commit(ctx, before, "The run's files", cmp.Or(parent, w.Start)); err != nil {
		return "", err
	}
	commit, err := w.Own.Commit(ctx, tree, message, parent)
	if err != nil {
		return "", err
	}
	show = fmt.Sprintf("until the session is pruned, `git --git-dir %s show %.12s` has", plain.Quote(w.Own.GitDir), commit)
	return show, w.Own.Run(ctx, "update-ref", setAsideRef, commit)
}

// NoteSetup remembers the command of a setup that has run to its end. A check of any later turn may need it again.
func (w *Worktree) NoteSetup(script string) error { return files.Swap(w.Data("setup"), []byte(script)) }

// LastSetup returns what NoteSetup was last given, or "".
func (w *Worktree) LastSetup() string {
	script, _ := files.Read(w.Data("setup")) // There need be none.
	return string(script)
}

// AcceptSetup makes what has been written since Checkpoint part of what the worktree started from, and so no part of its change.
// Once a run has worked in it the two could not be told apart, so then only the ignored files stay. The caller has the claim.
func (w *Worktree) AcceptSetup(ctx context.Context) error {
	ignored, err := w.Own.List(ctx, "ls-files", "--others", "--ignored", "--exclude-standard", "-z")
	if err != nil {
		return err
	}
	isRunsOwn := func(path string) bool {
		return strings.HasSuffix(path, "/") || slices.ContainsFunc(w.Saved.Ignored, func(f SavedFile) bool { return string(f.Path) == path })
	}
	if err := w.leaveOut(slices.DeleteFunc(ignored, isRunsOwn)); err != nil {
		return err
	}
	if w.Setup == "" && w.Saved.To == w.StartTree && w.Checkpointed.Commit == w.Start {
		if err := w.notePackages(); err != nil {
			return err
		}
		return w.moveStart(ctx)
	}
	if err := w.undoCommand(ctx, false); err != nil {
		return err
	}
	return w.update(func(w *Worktree) { w.Folder, w.SetUp = inUse, true })
}

// moveStart commits the files on the run's branch, so that the model finds nothing to revert.
func (w *Worktree) moveStart(ctx context.Context) error {
	if err := w.restoreEarlierWork(ctx); err != nil {
		return err
	}
	found, err := w.readFolder(ctx)
	if err != nil {
		return err
	}
	// The setup may have pulled or committed.
	start, err := w.Own.Resolve(ctx, "HEAD")
	if err != nil {
		return err
	}
	saved := Saved{From: found.To, To: found.To, Whole: found.Whole}
	if found.To != w.StartTree || start != w.Start {
		if start, err = w.Own.Commit(ctx, found.To, setupMessage, cmp.Or(start, w.Start)); err != nil {
			return err
		}
		if err := w.Own.Run(ctx, "reset", "--mixed", "--quiet", start); err != nil {
			return err
		}
	}
	if err := w.pack(ctx, w.Own, saved); err != nil {
		return err
	}
	return w.update(func(w *Worktree) {
		w.Start, w.StartTree, w.Saved, w.Folder, w.SetUp, w.isFresh = start, saved.From, saved, inUse, true, true
	})
}

// restoreEarlierWork undoes what a setup has done to the files that the session had changed on another machine.
func (w *Worktree) restoreEarlierWork(ctx context.Context) error {
	if w.Earlier == "" {
		return nil
	}
	worked, err := w.Own.Differences(ctx, w.Earlier, w.StartTree)
	if err != nil {
		return err
	}
	entries := map[string]git.Entry{}
	for _, d := range worked {
		entries[d.Path] = d.New
	}
	_, err = w.rewrite(ctx, func(now string) (string, error) { return w.Own.Edit(ctx, now, entries) })
	return err
}
