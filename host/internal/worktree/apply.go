package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/worktree/swap"
)

// ConflictError means that a change does not fit the checkout, and that none of it was applied.
type ConflictError struct {
	Details []string
	// InTheWay tells that the cause is files that git does not merge, such as ignored ones. ApplyOptions.Conflicts does not help then.
	InTheWay bool
}

func (e *ConflictError) Error() string {
	return "nothing was applied, because the change conflicts with your files:\n  " + strings.Join(e.Details, "\n  ")
}

// ApplyOptions says how to apply.
type ApplyOptions struct {
	// Conflicts applies what merges, and leaves conflict markers in the rest. A file that cannot hold markers
	// stays as the user has it, and the run's change to it stays unapplied.
	Conflicts bool
	// Reviewed, if set, is the only Change.State that may be applied.
	Reviewed string
	// OnWait, if set, is told what Apply is about to wait for.
	OnWait func(string)
}

// Applied is what Apply did.
type Applied struct {
	// Files are those that it changed.
	Files []File
	// Conflicted has the files that are left for the user to resolve.
	Conflicted []string
	// Notes are for the user, also if Apply fails.
	Notes []string
}

// Apply merges what has not been applied yet into the user's files, all or nothing. It stages nothing.
// It waits for any other apply to the checkout. The caller has the claim.
func (w *Worktree) Apply(ctx context.Context, options ApplyOptions) (Applied, error) {
	if busy, _ := files.Held(filepath.Join(w.User.GitDir, applyLockName)); busy && options.OnWait != nil { // taking it reports an error
		options.OnWait("waiting for another apply to " + w.User.Dir)
	}
	lock, notes, err := w.User.lockForApply(ctx)
	if err != nil {
		return Applied{}, err
	}
	defer lock.Close()
	applied := Applied{Files: []File{}, Notes: notes}

	change, err := w.Change(ctx)
	if err != nil {
		return applied, notApplied(err)
	}
	if err := change.checkReviewed(options.Reviewed); err != nil {
		return applied, notApplied(err)
	}
	applied.Notes = append(applied.Notes, change.Notes...)
	m, err := w.merge(ctx, change.to, options)
	if err != nil {
		return applied, notApplied(err)
	}
	changed, err := Change{in: w.User, from: m.current, to: m.tree}.Files(ctx)
	if err != nil {
		return applied, notApplied(err)
	}
	differences, err := w.User.differences(ctx, m.current, m.tree)
	if err != nil {
		return applied, notApplied(err)
	}
	notes, err = w.write(ctx, lock, m, differences)
	applied.Notes = append(applied.Notes, notes...)
	if err != nil {
		return applied, err
	}

	applied.Files = withoutSubmodules(changed, differences)
	applied.Conflicted = slices.Concat(m.marked, m.withheld)
	slices.Sort(applied.Conflicted)
	for _, path := range m.withheld {
		applied.Notes = append(applied.Notes, fmt.Sprintf("%s cannot hold conflict markers, so it stays as you have it; the run's side is in %s", path, w.Own.Dir))
	}
	return applied, nil
}

// notApplied is for an error that has left the user's files as they were.
func notApplied(err error) error {
	if inTheWay, ok := errors.AsType[*swap.InTheWayError](err); ok {
		return &ConflictError{Details: inTheWay.Details, InTheWay: true}
	}
	if _, ok := errors.AsType[*ConflictError](err); ok {
		return err
	}
	if _, ok := errors.AsType[*swap.ChangedError](err); ok {
		return fmt.Errorf("nothing was applied, because %w; apply again", err)
	}
	return fmt.Errorf("nothing was applied: %w", err)
}

func withoutSubmodules(changed []File, differences []difference) []File {
	for _, d := range differences {
		if !isFile(d.oldMode) && !isFile(d.newMode) {
			changed = slices.DeleteFunc(changed, func(f File) bool { return f.Path == d.path })
		}
	}
	return changed
}

// isFile counts links as files.
func isFile(mode string) bool { return mode != modeAbsent && mode != modeSubmodule }

// write makes the user's files those of the merge, and moves the applied ref.
func (w *Worktree) write(ctx context.Context, lock applyLock, m merge, differences []difference) ([]string, error) {
	if m.theirs == m.base {
		return nil, nil
	}
	head, err := w.User.resolve(ctx, "HEAD")
	if err != nil {
		return nil, notApplied(err)
	}
	s, err := w.plan(ctx, m, differences)
	if err != nil {
		_ = os.RemoveAll(w.User.swapPlaces().State) // it has only copies, and the next apply tries again
		return nil, notApplied(err)
	}
	todo := memo{Worktree: w.Name, Ref: w.appliedRef(), From: m.base, To: m.theirs, Head: head}
	for _, d := range differences {
		if isFile(d.oldMode) && d.newMode == modeAbsent {
			todo.Deleted = append(todo.Deleted, swap.Path(d.path))
		}
	}
	if err := lock.countApply(); err != nil {
		return undo(s, err)
	}
	if err := s.Run(ctx, todo); err != nil {
		return undo(s, err)
	}

	// With all files in place, finishing is quicker than undoing.
	ctx = context.WithoutCancel(ctx)
	if moveErr := w.User.setRef(ctx, todo.Ref, todo.To); moveErr != nil {
		// Git can fail after the move, and undoing the files then would pass the change off as applied.
		applied, err := w.User.resolve(ctx, todo.Ref)
		if err != nil {
			return nil, fmt.Errorf("the files were written, but that could not be recorded (%w); apply again to finish", moveErr)
		}
		if applied != todo.To {
			return undo(s, moveErr)
		}
	}
	notes, err := w.User.finishApply(ctx, s, todo)
	if err != nil {
		notes = append(notes, fmt.Sprintf("the change was applied, but the last steps failed (%v); apply again to finish", err))
	}
	return notes, nil
}

func undo(s *swap.Swap, cause error) ([]string, error) {
	outcome, err := s.Undo()
	if err != nil {
		return nil, fmt.Errorf("the apply stopped (%w), and could not be undone (%w); nothing is lost, so mend that and apply again", cause, err)
	}
	return notesOn(outcome), notApplied(cause)
}

// plan prepares the swap, and makes sure that the files which it will replace are those that were merged.
func (w *Worktree) plan(ctx context.Context, m merge, differences []difference) (*swap.Swap, error) {
	places := w.User.swapPlaces()
	if err := os.MkdirAll(places.State, files.PrivateDir); err != nil {
		return nil, err
	}
	// The name is new each time, as the git of an apply that was killed may still be writing.
	exported, err := os.MkdirTemp(places.State, "merged")
	if err != nil {
		return nil, err
	}
	edits, err := w.export(ctx, m, differences, exported)
	if err != nil {
		return nil, err
	}
	s, err := swap.Plan(ctx, places, edits)
	if err != nil {
		return nil, err
	}
	// The swap notices an edit from Plan on, and this covers the time before.
	again, err := w.userFiles(ctx)
	if err != nil {
		return nil, err
	}
	edited, err := w.User.differences(ctx, m.current, again)
	if err != nil {
		return nil, err
	}
	for _, d := range edited {
		if slices.ContainsFunc(edits, func(e swap.Edit) bool { return e.Path == d.path }) {
			return nil, &swap.ChangedError{Path: d.path}
		}
	}
	return s, nil
}
