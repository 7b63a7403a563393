package service

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/backend"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
)

// WorktreeOf opens a session's worktree, or says why it has none.
func (s Service) WorktreeOf(r session.Record) (*worktree.Worktree, error) {
	if r.Worktree == "" {
		return nil, cmp.Or(s.Backend(r.Pool).Refusal(r, backend.UseChange),
			fault.Usage.Errorf("%s ran in your own files, not with --worktree, so its change is there already; `git diff` shows it", r.Name()))
	}
	return worktree.Open(s.Home, r.Worktree)
}

// UserDir returns the folder of the user's that a session was for. That of a run in a worktree is the same folder in the checkout.
func (s Service) UserDir(r session.Record) (string, error) {
	if r.Worktree != "" {
		w, err := s.WorktreeOf(r)
		if err != nil {
			return "", err
		}
		return w.UserDir(), nil
	}
	if r.Cwd != "" {
		return r.Cwd, nil
	}
	project, err := s.projectOf(r)
	return project.Root, err
}

// Change returns all that has been changed in a session's worktree.
func (s Service) Change(ctx context.Context, r session.Record) (worktree.Change, error) {
	w, err := s.WorktreeOf(r)
	if err != nil {
		return worktree.Change{}, err
	}
	change, err := w.Change(ctx)
	if err != nil || w.Direct == nil || w.Claim() != nil {
		return change, err
	}
	defer w.Release()
	extras, err := w.Extras(ctx)
	if names := extras.Paths(); len(names) > 0 {
		change.Notes = append(change.Notes, "the run has also changed or deleted these ignored files, or files in submodules: "+plain.Line(strings.Join(names, ", "), 500))
	}
	return change, err
}

// Applied is what became of a session's change, and the outcome that this had.
type Applied struct {
	apply.Result
	Outcome session.Outcome
}

// Apply brings a session's change into the user's checkout, all of it or none. Its notes say so if that has not passed.
func (s Service) Apply(ctx context.Context, r session.Record, options apply.Options) Applied {
	w, r, err := s.claimToApply(ctx, r, "change files")
	if err != nil {
		return Applied{Result: apply.Result{Err: err}}
	}
	defer w.Release()
	options.OnWait = s.warn
	result := apply.ToCheckout(ctx, s.Home, []*worktree.Worktree{w}, options)[0]
	result.Notes = append(result.Notes, notesOnOutcome(r)...)
	return Applied{Result: result, Outcome: r.Outcome}
}

func notesOnOutcome(r session.Record) []string {
	if r.Succeeded() {
		return nil
	}
	return []string{fmt.Sprintf("this change has not passed (%s): %s", r.Outcome, cmp.Or(run.Reason(r), "it has not ended"))}
}

// ApplyAsRead is Apply for several changes, in order. It refuses one that is no longer as it was read. One that fails keeps no other out.
func (s Service) ApplyAsRead(ctx context.Context, works []Work) []apply.Result {
	results := make([]apply.Result, len(works))
	var claimed []*worktree.Worktree
	var places []int
	for i, work := range works {
		read := work.Chain.Record
		w, r, err := s.claimToApply(ctx, read, "change files")
		if err == nil {
			defer w.Release()
			err = w.Save(ctx)
		}
		if err == nil && (r.ID != read.ID || w.Saved.To != work.Saved.To) {
			err = fault.Conflict.Errorf("not applied; it has changed since it was checked with the others; apply again")
		}
		if results[i].Err = err; err == nil {
			claimed, places = append(claimed, w), append(places, i)
		}
	}
	for i, result := range apply.ToCheckout(ctx, s.Home, claimed, apply.Options{OnWait: s.warn}) {
		results[places[i]] = result
	}
	return results
}

// claimToApply also returns the record that decides the change's outcome, which no run can alter until the worktree is released.
// It takes what the caller is about to do, for a refusal.
func (s Service) claimToApply(ctx context.Context, r session.Record, action string) (*worktree.Worktree, session.Record, error) {
	if !s.Caller.May(request.Apply) {
		return nil, r, fault.Usage.Errorf("this is inside a read-only run, which may not %s", action)
	}
	w, err := s.WorktreeOf(r)
	if err == nil {
		err = s.ClaimIdle(ctx, w)
	}
	if err != nil {
		return nil, r, err
	}
	task, err := s.Task(ctx, r)
	if err != nil {
		w.Release()
		return nil, r, err
	}
	return w, task.Record, nil
}

// CommitTo puts a session's change on a branch, as one commit. By default its message is the task's name or prompt.
func (s Service) CommitTo(ctx context.Context, r session.Record, branch apply.Branch) (apply.Committed, session.Outcome, error) {
	w, last, err := s.claimToApply(ctx, r, "make a branch")
	if err != nil {
		return apply.Committed{}, "", err
	}
	defer w.Release()
	if strings.TrimSpace(branch.Message) == "" {
		// Later runs in the worktree only went on from the first, and may have had apx's own prompt.
		if first, err := s.Store().ByID(w.Name); err == nil {
			r = first
		}
		const subjectLength = 72
		branch.Message = r.Subject(subjectLength)
	}
	committed, err := apply.ToBranch(ctx, s.Home, w, branch)
	committed.Notes = append(committed.Notes, notesOnOutcome(last)...)
	return committed, last.Outcome, err
}

// ClaimIdle claims a worktree that no process is writing to. A free claim does not show that, since a CLI or a check
// can outlive its supervisor, so the worktree's runs are recovered first.
func (s Service) ClaimIdle(ctx context.Context, w *worktree.Worktree) error {
	// The claim is tried first, so that every supervisor that held it is known to have let go before its run is looked at.
	if err := w.Claim(); err != nil {
		return err
	}
	w.Release() // A recovery takes it too.
	runs := len(w.Runs)
	if err := s.recoverRuns(ctx, w.Runs...); err != nil {
		return err
	}
	if runs > 0 { // A run in a pool holds no claim.
		if last, err := s.Store().ByID(w.Runs[runs-1]); err == nil && last.Status == session.Running {
			if err := s.Backend(last.Pool).Refusal(last, backend.UseChange); err != nil {
				return err
			}
		}
	}
	if err := w.Claim(); err != nil || len(w.Runs) == runs {
		return err
	}
	w.Release()
	return fault.Conflict.Errorf("another run has just used the worktree of %s; try again", w.Name)
}
