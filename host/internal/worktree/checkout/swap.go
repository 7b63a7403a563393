package checkout

// Changing the checkout's files, and ending a change that was interrupted.

import (
	"context"
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/worktree/swap"
)

// Memo is apx's part of a swap's journal.
type Memo struct {
	// Worktree names what is applied, for messages.
	Worktree string `json:"worktree"`
	// Head is the user's commit at the time.
	Head string `json:"head"`
	// Deleted has the files that the apply deletes.
	Deleted []files.Path `json:"deleted"`
}

// StuckError means that an apply has failed half-way and could not be undone. Any other error of Swap leaves the files as they were.
type StuckError struct{ cause, undoing error }

func (e *StuckError) Error() string {
	return fmt.Sprintf("the apply stopped (%v), and could not be undone (%v); nothing is lost, so mend that and apply again", e.cause, e.undoing)
}

// Swap runs a planned swap, all or nothing. It calls written once every file is in place.
func (l *Lock) Swap(ctx context.Context, s *swap.Swap, memo Memo, written func()) (notes []string, err error) {
	l.applies++
	err = l.file.Truncate(l.applies)
	if err == nil {
		err = s.Run(ctx, memo)
	}
	if err != nil {
		outcome, undoing := s.Undo()
		if undoing != nil {
			return nil, &StuckError{cause: err, undoing: undoing}
		}
		return notesOn(outcome), err
	}
	written()
	// With all files in place, finishing is quicker than undoing.
	notes, err = l.finish(context.WithoutCancel(ctx), s, memo)
	if err != nil {
		notes = append(notes, fmt.Sprintf("the change was applied, but the last steps failed (%v); apply again to finish", err))
	}
	return notes, nil
}

// endInterrupted finishes an apply whose files are all in place, and undoes any other that the user has not built on.
func (l *Lock) endInterrupted(ctx context.Context, pending *swap.Swap) ([]string, error) {
	var memo Memo
	if err := pending.Memo(&memo); err != nil {
		return nil, err
	}
	subject := "an interrupted apply of " + memo.Worktree
	complete, err := pending.Complete()
	if err != nil {
		return nil, err
	}
	if complete {
		notes, err := l.finish(ctx, pending, memo)
		return append([]string{subject + " was finished"}, notes...), err
	}
	allTaken, err := pending.AllTaken()
	if err != nil {
		return nil, err
	}
	head, err := l.user.Resolve(ctx, "HEAD")
	if err != nil {
		return nil, err
	}
	if !allTaken && head == memo.Head {
		outcome, err := pending.Undo()
		return append([]string{subject + " was undone"}, notesOn(outcome)...), err
	}
	outcome, err := pending.Abandon()
	note := subject + " was left as it is, because you have edited or committed since; applying it again merges what is missing"
	if outcome.Kept != "" {
		note += ". The files that it replaced are in " + outcome.Kept
	}
	return []string{note}, err
}

// finish can be called again.
func (l *Lock) finish(ctx context.Context, s *swap.Swap, memo Memo) ([]string, error) {
	if err := l.showDeletions(ctx, memo.Deleted); err != nil {
		return nil, err
	}
	outcome, err := s.Finish()
	return notesOn(outcome), err
}

// showDeletions clears the skip-worktree mark of deleted files, without which git takes them for left out by a sparse checkout.
// It is the only write to the user's index, and stages nothing.
func (l *Lock) showDeletions(ctx context.Context, deleted []files.Path) error {
	if len(deleted) == 0 {
		return nil
	}
	entries, err := l.user.List(ctx, "ls-files", "-t", "-z")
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
	return l.user.Feed(ctx, hidden, "update-index", "--no-skip-worktree", "-z", "--stdin")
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
