package worktree

import (
	"context"
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/plain"
)

// Checkpoint records the files before a check or a setup runs. Until Rollback, they stand for the worktree's files,
// also in other processes and after a crash. It first rolls back to a checkpoint that still stands. The caller has the claim.
func (w *Worktree) Checkpoint(ctx context.Context) error {
	if err := w.Rollback(ctx); err != nil {
		return err
	}
	taken, err := w.Own.snapshot(ctx, "")
	if err != nil {
		return err
	}
	commit, err := w.keepReachable(ctx, taken.tree, "Files before a check")
	if err != nil {
		return err
	}
	return w.setCheckpoint(commit)
}

// Rollback undoes what was done to the files since Checkpoint, but for ignored ones and those in submodules,
// and clears the checkpoint. Without one it does nothing. What it discards stays in refs/apx-checkpoint/NAME until Remove, and Notes says so.
// The caller has the claim, and has stopped the check. After an error it can be called again.
func (w *Worktree) Rollback(ctx context.Context) error {
	if w.BeforeCheck == "" {
		return nil
	}
	present, err := w.Exists()
	if err != nil {
		return err
	}
	if !present {
		return w.setCheckpoint("")
	}
	// Putting a .gitignore back can bring more files to light.
	const passes = 6
	for range passes {
		same, err := w.restore(ctx)
		if err != nil {
			return fmt.Errorf("what a check wrote in %s was not undone: %w", w.Own.Dir, err)
		}
		if same {
			return w.setCheckpoint("")
		}
	}
	// A checkpoint that stood for ever would shut every later run out.
	if err := w.setCheckpoint(""); err != nil {
		return err
	}
	return fmt.Errorf("some of what a check wrote in %s cannot be undone, and is now part of the change; look at the diff before you apply it", w.Own.Dir)
}

// restore writes the checkpoint's files over those in the folder, unless they are the same.
func (w *Worktree) restore(ctx context.Context) (same bool, err error) {
	indexed, discard, err := w.Own.withScratchIndex()
	if err != nil {
		return false, err
	}
	defer discard()
	taken, err := indexed.indexFiles(ctx, "")
	if err != nil {
		return false, err
	}
	same, err = indexed.ask(ctx, "diff-tree", "-r", "--quiet", "--ignore-submodules=all", w.BeforeCheck, taken.tree)
	if err != nil || same {
		return same, err
	}
	if _, err := w.keepReachable(ctx, taken.tree, "Files that were discarded after a check"); err != nil {
		return false, err
	}
	if err := w.noteDiscarded(ctx, taken.tree); err != nil {
		return false, err
	}
	unlockFolders(w.Own.Dir) // the check may have left read-only ones
	indexed.dense = true     // or git would delete what the run wrote outside a sparse checkout
	return false, indexed.run(ctx, "read-tree", "-u", "--reset", w.BeforeCheck)
}

func (w *Worktree) noteDiscarded(ctx context.Context, tree string) error {
	paths, err := w.Own.list(ctx, "diff-tree", "-r", "--name-only", "-z", w.BeforeCheck, tree)
	if err != nil {
		return err
	}
	w.Notes = append(w.Notes, fmt.Sprintf("what was written in the worktree of %s since its check began has been undone: %s; until the session is pruned, `git show %s` has it",
		w.Name, plain.Line(strings.Join(paths, ", "), 500), w.checkpointRef()))
	return nil
}

// keepReachable adds a commit of tree to the checkpoint ref.
func (w *Worktree) keepReachable(ctx context.Context, tree, message string) (string, error) {
	parent, err := w.Own.resolve(ctx, w.checkpointRef())
	if err != nil {
		return "", err
	}
	if parent == "" {
		parent = w.Base
	}
	commit, err := w.Own.commit(ctx, tree, message, parent)
	if err != nil {
		return "", err
	}
	return commit, w.Own.setRef(ctx, w.checkpointRef(), commit)
}

func (w *Worktree) setCheckpoint(commit string) error {
	updated := *w
	updated.BeforeCheck = commit
	if err := updated.save(finished); err != nil {
		return fmt.Errorf("the checkpoint of the worktree %s cannot be saved: %w", w.Name, err)
	}
	w.BeforeCheck = commit
	return nil
}
