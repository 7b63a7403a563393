package batch

// Taking one task from where it stands to its end.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/health"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/quota"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// seeThrough notes how a task has ended, unless the batch is cancelled first.
func (r *runner) seeThrough(ctx context.Context, task orderedTask) {
	var chain run.Chain
	var err error
	for round := 1; ; round++ {
		chain, err = r.advanceWhenWell(ctx, task)
		task.Live = false
		again, pause := goesAgain(round, chain, err)
		if !again || ctx.Err() != nil || task.Fields == nil {
			break
		}
		time.Sleep(pause)
	}
	if errors.Is(err, errInPool) {
		return
	}
	lack, isUnmet := errors.AsType[unmetError](err)
	if lack.awaited != "" { // That has had a follow-up since the task became ready.
		r.tell(func(l *loop) { l.waitAgain(ctx, task, lack.awaited) })
		return
	}
	defer r.tell(func(l *loop) { l.noteEnded(ctx, task.Name) })
	if ctx.Err() != nil || errors.Is(err, errHeldBack) {
		return
	}
	standing := facts{entry: Standing{State: Failed}, chain: chain}.standing()
	if isUnmet {
		standing = Standing{State: Queued}
	}
	if err != nil {
		standing.Detail = plain.Line(r.Redactor()(err.Error()), 1000)
		standing.Refused = true
	}
	r.mu.Lock()
	r.order.Spent += max(0, standing.cost()-task.Counted)
	r.uncounted = cmp.Or(r.uncounted, whyUncounted(chain))
	if missing := chain.Record.Missing; missing != "" {
		r.lacks = append(r.lacks, missing)
	} else if len(r.lacks) < lacksToPause {
		r.lacks = nil
	}
	r.mu.Unlock()
	if err := r.folder.Note(task.UUID, standing); err != nil { // its records still tell
		r.Warn(err.Error())
	}
	r.view.addChange(ctx, &TaskStatus{Standing: standing}) // This spares `batch status` a git for each task.
}

// errHeldBack is for a task that is left as it is, for a reason that has been noted.
var errHeldBack = errors.New("it is held back")

// advance waits for a task that is at work, and otherwise starts it or has it go on. With an error, the outcome is as it was before.
func (r *runner) advance(ctx context.Context, task orderedTask) (run.Chain, error) {
	if !task.Live && r.view.isRejected(ctx, task.Task) { // That was after the order was given.
		return run.Chain{}, errHeldBack
	}
	first, err := firstRunOf(r.Store(), task.UUID)
	if errors.Is(err, fs.ErrNotExist) {
		return r.startAndWait(ctx, task, run.Chain{})
	}
	if err != nil {
		return run.Chain{}, err
	}
	before, err := r.Task(ctx, first)
	if err != nil {
		return before, err
	}
	if task.Return != nil && task.Return.Session == before.Record.ID {
		return r.startAndWait(ctx, task, before)
	}
	if task.Live || before.Live || before.Record.Status == session.Running || before.Record.Succeeded() || task.Fields == nil {
		if r.setAside(task, before.Record) {
			return before, errInPool
		}
		if _, err := r.Wait(ctx, before.Record); err != nil {
			return before, err
		}
		return r.Task(ctx, first)
	}
	return r.startAndWait(ctx, task, before)
}

func (r *runner) startAndWait(ctx context.Context, task orderedTask, before run.Chain) (run.Chain, error) {
	if err := health.Check(r.Home); err != nil {
		return before, err
	}
	spec, release, err := r.prepare(ctx, task, before)
	defer release()
	if err != nil {
		return before, err
	}
	runtimes := quotaKey(spec)
	if r.isSpent(runtimes) {
		return before, errHeldBack
	}
	if err := r.folder.Note(task.UUID, Standing{State: Running, Session: before.Record.ID, CostUSD: before.Whole().CostUSD}); fault.IsOfMachine(err) {
		return before, err
	} else if err != nil {
		r.folder.NoteStop(err.Error())
		return before, errHeldBack
	}
	started, err := r.Launch(ctx, spec)
	if release(); err != nil {
		return before, err
	}
	if r.setAside(task, started.Record) {
		return before, errInPool
	}
	chain, err := started.Wait(ctx)
	if err != nil {
		return started.Chain, err
	}
	if before.Record.ID != "" {
		chain.Earlier = slices.Concat(before.Earlier, []session.Record{before.Record}, chain.Earlier)
	}
	r.learnFrom(chain.Record, runtimes)
	return chain, nil
}

// prepare returns the spec of a task's next run, with its files in place. release may be called more than once, after that has started.
func (r *runner) prepare(ctx context.Context, task orderedTask, before run.Chain) (spec run.Spec, release func(), err error) {
	release = func() {}
	if task.Return != nil && task.Return.Session == before.Record.ID {
		spec, err = r.sendBack(ctx, task, before)
		return spec, release, err
	}
	switch spec, err = r.specFor(ctx, task, before); {
	case err != nil:
	case before.Record.ID == "":
		release, err = r.addGround(ctx, task, &spec)
	default:
		spec, err = r.retryOnBranch(ctx, task, before, spec)
	}
	return spec, sync.OnceFunc(release), err
}

func isFollowUp(r session.Record) bool {
	return r.Relation == session.FollowUp || r.Relation == session.Handoff
}

func (r *runner) specFor(ctx context.Context, task orderedTask, before run.Chain) (run.Spec, error) {
	req, err := r.order.Setting.requestFor(r.Home, task.Name, task.Fields)
	if err != nil {
		return run.Spec{}, err
	}
	req.Batch = r.order.Name
	if !task.Numbered {
		req.Name = &task.Name
	}
	if before.Record.ID == "" {
		req.UUID = task.UUID
	} else {
		req.From = &before.Record
		req.Again = true
		req.Worktree = nil // it has the one that it began with, or none
		// A follow-up has a prompt and a check of its own.
		if before.Record.Batch == "" || isFollowUp(before.Record) || slices.ContainsFunc(before.Earlier, isFollowUp) {
			req = request.Request{Caller: req.Caller, From: req.From, Again: true, Ceiling: req.Ceiling, Background: true}
		}
	}
	spec, err := r.Resolve(ctx, req)
	spec.NeedsCost = r.order.MaxTotalCost > 0
	if wasStopped(before) {
		spec.Spent = r.Spent(before)
	}
	if err != nil || !spec.Worktree {
		return spec, err
	}
	spec.Origin.IsPassedOn = true
	// There is none if runtimes.toml has changed meanwhile.
	if taken, known := r.order.Snapshots[sourceKey(spec)]; known {
		if spec.Origin.Snapshot = &taken; spec.Origin.Base != "" {
			spec.Origin.Base = taken.Commit
		}
	}
	return spec, nil
}

func quotaKey(spec run.Spec) string {
	return strings.Join(slices.Sorted(slices.Values(run.SplitRuntimes(spec.Runtime))), ",") + " " + spec.Options.Model
}

// learnFrom holds back the tasks that would fail as this one has. A new runner tries again, since the user may have paid meanwhile.
func (r *runner) learnFrom(last session.Record, runtimes string) {
	if last.ErrorKind != sdk.KindRateLimit || last.ResetsAt == nil || last.Pool != "" {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.spentUntil[runtimes] = *last.ResetsAt
	r.folder.NoteStop(fmt.Sprintf("the quota of %s is spent until %s, which --wait-for-quota can wait for", last.Runtime, quota.Clock(*last.ResetsAt)))
}

func (r *runner) isSpent(runtimes string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Now().Before(r.spentUntil[runtimes])
}
