package batch

// Landing a batch that has been run.

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
)

const maxReturns = 100

// Land hands the batch to a runner that lands it, and sends tasks back. Wait follows that.
func (b *Batch) Land(ctx context.Context, landing Landing) error {
	if landing.Retries != nil && (*landing.Retries < 0 || *landing.Retries > maxReturns) {
		return fault.Usage.Errorf("--retries must be from 0 to %d", maxReturns)
	}
	if err := cmp.Or(refuseLanding(b.service.Caller), landing.Authorize(b.service.Caller)); err != nil {
		return err
	}
	started, err := b.folder.alone(func(lock *os.File) (Started, error) { return Started{}, b.landAlone(ctx, landing, lock) })
	if started.Busy {
		return fault.Conflict.Errorf("%s is at work; land it after `apx batch wait %[1]s`, or cancel it and run it again with --land", b.Name)
	}
	return err
}

func refuseLanding(caller request.Caller) error {
	if !caller.May(request.Apply) {
		return fault.Usage.Errorf("only the user can land a batch or apply it, and not from inside a read-only run")
	}
	return nil
}

func (b *Batch) landAlone(ctx context.Context, landing Landing, lock *os.File) error {
	manifest, err := b.folder.Manifest()
	if err := cmp.Or(err, manifest.refuseComparison(b.Name)); err != nil {
		return err
	}
	if landing.Branch = cmp.Or(landing.Branch, manifest.Branch); landing.Branch == "" {
		return fault.Usage.Errorf("name the branch to land on, with --branch")
	}
	manifest.StartsFromBranch = manifest.StartsFromBranch && landing.Branch == manifest.Branch
	manifest.Branch, manifest.IsToLand = landing.Branch, true
	due, known, err := b.newOrder(ctx, manifest, Setting{Caller: b.service.Caller, Project: apc.Project{ID: b.folder.store()}})
	if err != nil {
		return err
	}
	due.Jobs, due.MaxTotalCost, due.Landing = max(1, manifest.Jobs), manifest.MaxTotalCost, &landing
	isChecked := map[string]bool{}
	for _, task := range manifest.Tasks {
		status := known[task.UUID]
		if status.record != nil {
			due.Uncounted = cmp.Or(due.Uncounted, whyUncounted(run.Chain{Record: *status.record}))
		}
		wasReturned := status.landing.Return.Session != ""
		switch {
		case wasReturned && isDue(status, false):
			due.add(task, noLine, status)
		case status.State == Running:
			due.add(task, nil, status)
		}
		if status.record == nil || status.record.Worktree == "" {
			continue
		}
		if w, err := worktree.Open(b.service.Home, status.record.Worktree); err == nil && !isChecked[w.Checkout().Dir] {
			isChecked[w.Checkout().Dir] = true
			if _, err := (apply.Branch{Name: landing.Branch}).FreeTipIn(ctx, w.Checkout()); fault.KindOf(err) == fault.Usage || fault.KindOf(err) == fault.Conflict {
				return err
			}
		}
	}
	if len(isChecked) == 0 && len(due.Tasks) == 0 {
		return fault.Conflict.Errorf("no task of %s has a worktree, so there is nothing to land; `apx batch status %[1]s` shows them", b.Name)
	}
	if err := b.folder.Begin(manifest); err != nil {
		return fmt.Errorf("the landing was not started: %w", err)
	}
	return startRunner(b.folder, due, lock)
}
