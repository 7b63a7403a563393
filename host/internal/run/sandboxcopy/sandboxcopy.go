// Package sandboxcopy is for a sandboxed run in the user's own files. It works in a direct copy of them, whose edits arrive when it ends.
//
// Its record names that copy as its worktree only if the copy has to stay.
package sandboxcopy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
	"github.com/apx-runtimes/apx/host/internal/worktree/checkout"
	"github.com/apx-runtimes/apx/sdk"
)

// Waiting claims the copy that an earlier attempt has left, if that has edits that are yet to arrive. Otherwise it returns nil.
// After any apply the user's files are what counts, since they may have resolved or rejected some of it.
func Waiting(ctx context.Context, h home.Home, name string) (*worktree.Worktree, error) {
	if name == "" {
		return nil, nil
	}
	w, err := worktree.OpenClaimed(h, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	applies, err := w.Applies()
	unapplied := !slices.ContainsFunc(applies, func(a worktree.Apply) bool { return a.Branch == "" })
	if err == nil && unapplied {
		unapplied, err = hasEdits(ctx, h, w)
	}
	if err == nil && unapplied {
		if err = w.Restore(ctx); err == nil {
			return w, nil
		}
	}
	w.Release()
	return nil, err
}

func hasEdits(ctx context.Context, h home.Home, w *worktree.Worktree) (bool, error) {
	judge := apply.Judge{Home: h}
	defer judge.Close()
	return judge.Unapplied(ctx, w)
}

// Ending is that of a chain's last attempt, whose record is complete but not saved. The caller has the copy's claim.
type Ending struct {
	Home    home.Home
	Copy    *worktree.Worktree
	Record  *session.Record
	Journal *session.Journal
	Redact  func(string) string
}

// Deliver applies the edits, all or nothing. If it cannot, the attempt is no success. It returns what the user should know.
func (e Ending) Deliver(ctx context.Context) (notes []string) {
	notes, err := e.apply(ctx)
	conflict, isConflict := errors.AsType[*apply.ConflictError](err)
	switch {
	case isConflict:
		next := fmt.Sprintf("`apx session apply --conflicts %s` merges them, with markers", e.Record.ID)
		if conflict.InTheWay {
			next = fmt.Sprintf("move those files away, and run `apx session apply %s`", e.Record.ID)
		}
		return append(notes, e.keep(session.Failed, session.KindConflict, "they conflict with your own files: "+strings.Join(conflict.Details, ", "), next)...)
	case errors.Is(err, apply.ErrStashed):
		next := fmt.Sprintf("`apx session send %s 'Restore the stash'` has the run go on, and `apx session apply %[1]s` takes the edits as they are", e.Record.ID)
		return append(notes, e.keep(session.Failed, session.KindConflict, apply.ErrStashed.Error(), next)...)
	case err != nil:
		next := "mend that in " + home.Abbreviate(e.Copy.Path()) + " or in your files; then " + e.applyByHand()
		return append(notes, e.keep(session.Failed, sdk.KindRuntime, strings.TrimPrefix(err.Error(), "nothing was applied: "), next)...)
	case len(e.Copy.Saved.Stranded) > 0:
		e.Record.Worktree = e.Copy.Path()
	default:
		_ = e.Copy.Remove(ctx) // Prune deletes what stays behind.
	}
	return notes
}

// apply does not read the user's files for a run that has changed nothing.
func (e Ending) apply(ctx context.Context) (notes []string, err error) {
	w := e.Copy
	if err := w.Save(ctx); err != nil {
		return nil, err
	}
	extras, err := w.Extras(ctx)
	if err != nil || len(w.Saved.Files)+len(extras.Paths()) == 0 {
		return append(extras.Notes, w.SavedChange().Notes...), err
	}
	result := apply.ToCheckout(ctx, e.Home, []*worktree.Worktree{w}, apply.Options{IsUnasked: true})[0]
	return result.Notes, result.Err
}

// Keep is for a recovery, which may come at any later time, and so applies nothing. It returns what the user should know.
func (e Ending) Keep(ctx context.Context) (notes []string) {
	lock, notes, err := checkout.TakeLock(ctx, e.Copy.Checkout()) // This finishes or undoes a delivery that was under way.
	if err == nil {
		lock.Release()
	}
	if unapplied, err := hasEdits(ctx, e.Home, e.Copy); err == nil && !unapplied {
		if folder := e.Copy.Keepsakes(worktree.Discarded); files.IsThere(folder) {
			notes = append(notes, "the run has changed or deleted work that no commit has; until the session is removed, yours is in "+home.Abbreviate(folder))
		}
		_ = e.Copy.Remove(ctx) // Prune deletes what stays behind.
		return notes
	}
	return append(notes, e.keep(session.Interrupted, "", "its supervisor died first", e.applyByHand())...)
}

func (e Ending) applyByHand() string { return "`apx session apply " + e.Record.ID + "` brings them in" }

// keep gives the attempt a status, unless it has failed for a reason of its own.
func (e Ending) keep(status session.Status, kind sdk.FailureKind, reason, next string) (notes []string) {
	r := e.Record
	r.Worktree = e.Copy.Path()
	message := plain.Line(e.Redact("its edits were kept out of your files, because "+reason), 1000)
	if r.Status != session.Completed {
		return []string{message + "; " + next}
	}
	r.Status, r.ErrorKind, r.Error, r.Blocked, e.Journal.Hint = status, kind, message, "", next
	r.Outcome = r.OwnOutcome()
	return nil
}
