package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/worktree/swap"
)

const applyLockName = "apx-apply.lock"

// memo is apx's part of a swap's journal: what is left to do once the files are in place.
type memo struct {
	Worktree string `json:"worktree"`
	// Ref is the worktree's applied ref, which goes From one commit To another. Once it has moved, the apply is never undone.
	Ref  string `json:"ref"`
	From string `json:"from"`
	To   string `json:"to"`
	// Head is the user's commit at the time.
	Head string `json:"head"`
	// Deleted has the files that the apply deletes.
	Deleted []swap.Path `json:"deleted"`
}

func (c checkout) swapPlaces() swap.Places {
	return swap.Places{Root: c.Dir, State: filepath.Join(c.GitDir, "apx-apply"), Kept: filepath.Join(c.GitDir, "apx-kept")}
}

// lockInGitDir waits for a lock that all homes, and all users of a shared repository, have in common.
func lockInGitDir(ctx context.Context, gitDir, name string) (*os.File, error) {
	info, err := os.Stat(gitDir) // files.Lock would make the folder
	if err != nil {
		return nil, fmt.Errorf("the repository cannot be used: %w", err)
	}
	lock, err := files.Lock(ctx, filepath.Join(gitDir, name))
	if err != nil {
		return nil, fmt.Errorf("while waiting for the apx that holds %s: %w", filepath.Join(gitDir, name), err)
	}
	_ = lock.Chmod(info.Mode().Perm() & 0o666) // only its owner may
	return lock, nil
}

// applyLock is held by whoever changes a checkout's files. The size of its file counts the applies that have begun to.
type applyLock struct {
	*os.File
	applies int64
}

// lockForApply waits for the checkout, and then ends an apply that was interrupted there. The notes say what it did.
func (c checkout) lockForApply(ctx context.Context) (lock applyLock, notes []string, err error) {
	file, err := lockInGitDir(ctx, c.GitDir, applyLockName)
	if err != nil {
		return applyLock{}, nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return applyLock{}, nil, err
	}
	pending, err := swap.Pending(c.swapPlaces())
	if err != nil {
		file.Close()
		return applyLock{}, nil, fmt.Errorf("whether an apply to %s was interrupted cannot be told (%w); mend that and try again", c.Dir, err)
	}
	notes, err = c.endInterruptedApply(ctx, pending)
	if err != nil {
		file.Close()
		return applyLock{}, nil, fmt.Errorf("an interrupted apply to %s can be neither finished nor undone (%w); mend that and try again. Until then, %s has the files that it replaced",
			c.Dir, err, c.swapPlaces().State)
	}
	return applyLock{File: file, applies: info.Size()}, notes, nil
}

// countApply comes before the first change to a file.
func (l applyLock) countApply() error { return l.Truncate(l.applies + 1) }

// userFilesBetweenApplies returns a tree of the user's files that has all of each apply or none.
// It holds no lock during the snapshot, which can be slow, and starts again if an apply began meanwhile.
func (w *Worktree) userFilesBetweenApplies(ctx context.Context) (string, error) {
	var tree string
	var applies int64
	for {
		lock, notes, err := w.User.lockForApply(ctx)
		if err != nil {
			return "", err
		}
		lock.Close()
		w.Notes = append(w.Notes, notes...)
		if tree != "" && lock.applies == applies {
			return tree, nil
		}
		applies = lock.applies
		tree, err = w.userFiles(ctx)
		if err != nil {
			return "", err
		}
	}
}

// userFiles leaves out the home, for a user whose home folder is a repository.
func (w *Worktree) userFiles(ctx context.Context) (string, error) {
	realHome, err := w.realHome()
	if err != nil {
		return "", err
	}
	taken, err := w.User.snapshot(ctx, realHome)
	return taken.tree, err
}

// endInterruptedApply finishes an apply whose files are all in place, and undoes any other that the user has not built on.
func (c checkout) endInterruptedApply(ctx context.Context, pending *swap.Swap) ([]string, error) {
	if pending == nil {
		return nil, nil
	}
	var m memo
	if err := pending.Memo(&m); err != nil {
		return nil, err
	}
	applied, err := c.resolve(ctx, m.Ref) // "" if the worktree has been removed since
	if err != nil {
		return nil, err
	}
	complete := applied != "" && applied != m.From
	if !complete {
		complete, err = pending.Complete()
		if err != nil {
			return nil, err
		}
	}
	if !complete {
		return c.endIncompleteApply(ctx, pending, m)
	}
	if applied == m.From {
		if err := c.setRef(ctx, m.Ref, m.To); err != nil {
			return nil, err
		}
	}
	notes, err := c.finishApply(ctx, pending, m)
	return append([]string{"an interrupted apply of " + m.Worktree + " was finished"}, notes...), err
}

// endIncompleteApply leaves the change unapplied, so that the next apply of it merges with whatever is there.
func (c checkout) endIncompleteApply(ctx context.Context, pending *swap.Swap, m memo) ([]string, error) {
	allTaken, err := pending.AllTaken()
	if err != nil {
		return nil, err
	}
	head, err := c.resolve(ctx, "HEAD")
	if err != nil {
		return nil, err
	}
	if !allTaken && head == m.Head {
		outcome, err := pending.Undo()
		return append([]string{"an interrupted apply of " + m.Worktree + " was undone"}, notesOn(outcome)...), err
	}
	outcome, err := pending.Abandon()
	note := "an interrupted apply of " + m.Worktree + " was left as it is, because you have edited or committed since; applying it again merges what is missing"
	if outcome.Kept != "" {
		note += ". The files that it replaced are in " + outcome.Kept
	}
	return []string{note}, err
}

// finishApply does what follows the move of the applied ref. It can be called again.
func (c checkout) finishApply(ctx context.Context, s *swap.Swap, m memo) ([]string, error) {
	if err := c.showDeletions(ctx, m.Deleted); err != nil {
		return nil, err
	}
	outcome, err := s.Finish()
	return notesOn(outcome), err
}

// showDeletions clears the skip-worktree mark of deleted files, without which git takes them for left out by a sparse checkout.
// It is the only write to the user's index, and stages nothing.
func (c checkout) showDeletions(ctx context.Context, deleted []swap.Path) error {
	if len(deleted) == 0 {
		return nil
	}
	entries, err := c.list(ctx, "ls-files", "-t", "-z")
	if err != nil {
		return err
	}
	isDeleted := map[string]bool{}
	for _, path := range deleted {
		isDeleted[string(path)] = true
	}
	var hidden []string
	for _, entry := range entries {
		if path, skipped := strings.CutPrefix(entry, "S "); skipped && isDeleted[path] {
			hidden = append(hidden, path)
		}
	}
	return c.feed(ctx, hidden, "update-index", "--no-skip-worktree", "-z", "--stdin")
}

func notesOn(outcome swap.Outcome) []string {
	var notes []string
	if len(outcome.Edited) > 0 {
		notes = append(notes, "these files were edited after that apply wrote them, and are left as they are: "+plain.Line(strings.Join(outcome.Edited, ", "), 1000))
	}
	if outcome.Kept != "" {
		notes = append(notes, "other versions of files that you edited during or after that apply are in "+outcome.Kept+"; delete it when you have looked")
	}
	return notes
}
