package batch

// The tasks of a batch that go to a pool.

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
)

func (p *Plan) notePool(spec run.Spec) {
	named := pool.Pool{Home: p.Batch.service.Home, Name: spec.Pool}
	if spec.Pool == "" {
		p.hasLocal = true
	} else if !slices.Contains(p.pools, named) {
		p.pools = append(p.pools, named)
	}
}

// checkPools finds each pool before anything is sent.
func (p *Plan) checkPools(ctx context.Context) error {
	if len(p.pools) > 0 && p.req.MaxTotalCost > 0 && p.allAtOnce {
		return fault.Usage.Errorf("a pool gets all the tasks at once, so --max-total-cost could hold none back; add -j N and keep this machine on, or limit each with --max-cost")
	}
	for _, each := range p.pools {
		if err := each.Reach(ctx, time.Now()); err != nil {
			return err
		}
	}
	if len(p.pools) > 0 && !p.allAtOnce {
		p.warnOnce("with -j, this machine sends a task only when another has ended, so it has to stay on; without it the pool gets them all at once")
	}
	if len(p.pools) > 0 && p.allAtOnce && (p.hasNeeds || p.req.Land != "") {
		p.warnOnce("this machine lands the tasks, and sends those that come after others, so it has to stay on")
	}
	return nil
}

// GoesAtOnce tells whether every task goes to a pool without waiting for another.
func (p *Plan) GoesAtOnce() bool { return p.HasNoJobs() && !p.hasNeeds && p.req.Land == "" }

// HasNoJobs tells whether every task goes to a pool as soon as it is ready.
func (p *Plan) HasNoJobs() bool { return p.allAtOnce && len(p.pools) > 0 && !p.hasLocal }

// AwaitSent returns once this machine is no longer needed for a batch that GoesAtOnce, or why it still is.
func (p *Plan) AwaitSent(ctx context.Context) error {
	folder := p.Batch.folder
	err := poll.Until(ctx, func() (bool, error) {
		active, err := files.Held(folder.Lock())
		return !active || folder.AllStarted(), err
	})
	if err != nil {
		return err
	}
	if !folder.AllStarted() || folder.Cancelled() {
		return fault.Conflict.Errorf("its runner has stopped; `apx batch status %s` shows which tasks are left", p.Batch.Name)
	}
	for _, each := range p.pools {
		ids, err := files.Names(each.Open())
		if err != nil {
			return err
		}
		if err := each.AwaitSent(ctx, ids...); err != nil {
			return err
		}
	}
	return nil
}

// errInPool is for a task that the runner has set aside until its pool is done with it.
var errInPool = errors.New("it is in a pool")

// pooledTask is all that is kept of such a task, since there may be thousands.
type pooledTask struct {
	task     orderedTask
	pool, id string
}

// setAside is false for a run that is in no pool, or that keeps its job while it is in one.
func (r *runner) setAside(task orderedTask, record session.Record) bool {
	if !r.order.PoolsAtOnce || record.Pool == "" || record.Status != session.Running {
		return false
	}
	task.Live = true
	task.Fields, task.Return = nil, nil
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inPools = append(r.inPools, pooledTask{task: task, pool: record.Pool, id: record.ID})
	return true
}

// awaitPools notes the end of each task that is set aside, until there is none and allStarted is closed.
// However many there are, it looks only at the first few, which as a rule end next, and at a few of the others in turn.
func (r *runner) awaitPools(ctx context.Context, allStarted <-chan struct{}) {
	const few = 50
	var open []pooledTask
	for turn := 0; ctx.Err() == nil; turn += few {
		isLast := false
		select {
		case <-allStarted:
			isLast = true
		default:
		}
		r.mu.Lock()
		open = append(open, r.inPools...)
		r.inPools = nil
		r.mu.Unlock()
		if len(open) == 0 && isLast {
			return
		}
		if turn >= len(open) {
			turn = 0
		}
		r.noteEnds(ctx, open[:min(few, len(open))])
		r.noteEnds(ctx, open[min(turn+few, len(open)):min(turn+2*few, len(open))])
		open = slices.DeleteFunc(open, func(t pooledTask) bool { return t.id == "" })
		if len(open) > 0 {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		select { // so that a batch with no pool ends at once
		case <-allStarted:
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// noteEnds clears the id of each task that has ended.
func (r *runner) noteEnds(ctx context.Context, tasks []pooledTask) {
	followed := ""
	for i, t := range tasks {
		if files.Size(session.Dir(r.Home, t.id).PoolOrder()) == 0 {
			r.seeThrough(ctx, t.task)
			tasks[i].id = ""
		} else if t.pool != followed {
			followed = t.pool
			_, _ = pool.Pool{Home: r.Home, Name: t.pool}.StartFollower() // `batch status` says why it cannot
		}
	}
}
