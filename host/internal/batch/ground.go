package batch

// The files that a task starts from: those of the user, with the changes of the tasks that it needs.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
)

// unmetError is why a task cannot have the changes that it needs. It stays queued, and waits again if awaited names a task.
type unmetError struct{ reason, awaited string }

func (e unmetError) Error() string { return e.reason }

func unmet(format string, args ...any) error { return unmetError{reason: fmt.Sprintf(format, args...)} }

// tipIn returns where the batch's branch is in a repository, or "" if it has none.
func (v *view) tipIn(ctx context.Context, user git.Repo) (string, error) {
	if v.manifest.Branch == "" {
		return "", nil
	}
	return user.Resolve(ctx, "refs/heads/"+v.manifest.Branch+"^{commit}")
}

// addGround gives the spec of a task's first run the changes that it needs. The caller must call release once that has started.
func (r *runner) addGround(ctx context.Context, task orderedTask, spec *run.Spec) (release func(), err error) {
	release = func() {}
	taken := spec.Origin.Snapshot
	fromBranch := r.view.manifest.Branch != "" && (r.order.RetryFailed || r.view.manifest.StartsFromBranch) && (spec.Origin.Base == "" || r.order.Setting.Issues != nil)
	if len(task.After) == 0 && !fromBranch || !spec.Worktree {
		return release, nil
	}
	if taken == nil {
		return release, unmet("runtimes.toml has changed which files it starts from; run the batch again")
	}
	tip, err := r.view.tipIn(ctx, taken.Checkout)
	if err != nil {
		return release, err
	}
	needs, wantsBranch, err := r.view.needsOf(ctx, task.Task, r.lander != nil, tip != "")
	if err != nil {
		return release, err
	}
	stack, err := apply.NewStack(r.Home, *taken)
	if err != nil {
		return release, err
	}
	if tip != "" && (wantsBranch || fromBranch) {
		err = stack.StartAtCommit(ctx, tip)
	}
	if err == nil {
		err = r.view.putNeeds(ctx, stack, needs, taken.Checkout.Dir)
	}
	if err != nil {
		return stack.Close, err
	}
	ground, err := stack.Ground(ctx, stack.Height())
	spec.Origin.Ground = &ground
	return stack.Close, err
}

// needsOf returns the tasks that one needs, with those that they need, in the order in which they go in. With hasBranch it leaves out
// those that have landed, and wantsBranch then tells whether any has, or builds on the branch.
func (v *view) needsOf(ctx context.Context, task Task, mustLand, hasBranch bool) (needs []TaskStatus, wantsBranch bool, err error) {
	if err := v.readOn(); err != nil {
		return nil, false, err
	}
	isSeen := map[string]bool{}
	for open := slices.Clone(task.After); len(open) > 0; open = open[1:] {
		if isSeen[open[0]] {
			continue
		}
		isSeen[open[0]] = true
		need, err := v.status(ctx, v.byName[open[0]], facts{})
		switch {
		case err != nil:
			return nil, false, err
		case !need.isMet(mustLand):
			return nil, false, unmetError{reason: fmt.Sprintf("it needs %s, which %s", open[0], need.whyNotIn()), awaited: open[0]}
		case hasBranch && need.isIn:
			wantsBranch = true
		default:
			wantsBranch = wantsBranch || need.landing.Return.Session != ""
			needs, open = append(needs, need), append(open, need.After...)
		}
	}
	slices.SortFunc(needs, func(a, b TaskStatus) int { return v.places[a.Name] - v.places[b.Name] })
	return inMergeOrder(needs), wantsBranch, nil
}

// putNeeds stacks the changes of those of some tasks that are for one checkout.
func (v *view) putNeeds(ctx context.Context, stack *apply.Stack, needs []TaskStatus, checkout string) error {
	var names []string
	var worktrees []*worktree.Worktree
	for _, need := range needs {
		var work service.Work
		var err error
		if need.record == nil || need.record.Worktree != "" {
			work, err = v.workOf(ctx, need)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist) && need.lacksNothing(true):
		case errors.Is(err, fs.ErrNotExist):
			return unmet("it needs %s, which %s", need.Name, deletedAdvice)
		case err != nil && !isPassing(err):
			return unmet("it needs %s, whose change cannot be used: %v", need.Name, err)
		case err != nil:
			return err
		case work.Worktree != nil && work.Checkout().Dir == checkout:
			names, worktrees = append(names, need.Name), append(worktrees, work.Worktree)
		}
	}
	if err := stack.Take(ctx, worktrees...); err != nil {
		return err
	}
	for i, w := range worktrees {
		applies, err := w.Applies()
		if err == nil {
			err = stack.Put(ctx, w, applies)
		}
		if conflict, is := errors.AsType[*apply.ConflictError](err); is {
			return unmet("it needs %s, which conflicts with your files or its other needs in %s; with --land, that task goes back to mend it",
				names[i], strings.Join(conflict.Details, ", "))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// retryOnBranch moves the change of a task that has failed onto what has landed. It returns a follow-up in place of the retry if that conflicts.
func (r *runner) retryOnBranch(ctx context.Context, task orderedTask, before run.Chain, retry run.Spec) (run.Spec, error) {
	if !r.order.RetryFailed || r.view.manifest.Branch == "" || before.Record.Worktree == "" || wasStopped(before) {
		return retry, nil
	}
	if !before.Record.Sandbox && r.view.hasSandboxedCommit() {
		retry.Remarks = append(retry.Remarks, "it has no sandbox, and so goes on from its own files, and not from those of sandboxed tasks that have landed")
		return retry, nil
	}
	errConflicts := errors.New("it conflicts")
	_, err := r.moveOntoBranch(ctx, before, "", func(conflicts []string) error {
		if len(conflicts) > 0 {
			return errConflicts
		}
		return nil
	})
	switch {
	case errors.Is(err, errConflicts):
		task.Return = &taskReturn{Session: before.Record.ID, UUID: uuid.NewString(), Reason: "it conflicts with what has landed", Allowed: task.Retries, At: time.Now().UnixNano()}
		return r.sendBack(ctx, task, before)
	case err != nil && !isPassing(err):
		retry.Remarks = append(retry.Remarks, "it goes on from its own files, and not from what has landed: "+err.Error())
		return retry, nil
	}
	return retry, err
}
