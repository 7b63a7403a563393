package service

// The tasks of a batch that go to a pool.

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
)

func (p *BatchPlan) notePool(spec run.Spec) {
	named := pool.Pool{Home: p.Batch.service.Home, Name: spec.Pool}
	if spec.Pool == "" {
		p.hasLocal = true
	} else if !slices.Contains(p.pools, named) {
		p.pools = append(p.pools, named)
	}
}

// checkPools finds each pool before anything is sent.
func (p *BatchPlan) checkPools(ctx context.Context) error {
	if len(p.pools) > 0 && p.request.MaxTotalCost > 0 && p.allAtOnce {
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
	return nil
}

// GoesAtOnce tells whether every task goes to a pool without waiting for another.
func (p *BatchPlan) GoesAtOnce() bool { return p.allAtOnce && len(p.pools) > 0 && !p.hasLocal }

// AwaitSent returns once this machine is no longer needed for a batch that GoesAtOnce, or why it still is.
func (p *BatchPlan) AwaitSent(ctx context.Context) error {
	folder := p.Batch.folder
	err := files.Poll(ctx, func() (bool, error) {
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
		entries, err := os.ReadDir(each.Open())
		if err != nil && !os.IsNotExist(err) {
			return err
		}
		var ids []string
		for _, entry := range entries {
			ids = append(ids, entry.Name())
		}
		if err := each.AwaitSent(ctx, ids...); err != nil {
			return err
		}
	}
	return nil
}

// awaitPool returns when a run is no longer in a pool's care, or at once if it is in none. With thousands of them it looks less often.
func (r *runner) awaitPool(ctx context.Context, record session.Record, leaveJob func()) {
	if record.Pool == "" {
		return
	}
	if r.order.PoolsAtOnce {
		leaveJob()
	}
	r.inPools.Add(1)
	defer r.inPools.Add(-1)
	const shortest, forEach = 50 * time.Millisecond, time.Millisecond
	for files.Size(session.Dir(r.Home, record.ID).PoolOrder()) > 0 {
		_, _ = r.poolOf(record).StartFollower() // `batch status` says why it cannot
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(shortest, forEach*time.Duration(r.inPools.Load()))):
		}
	}
}

// cancelInPools tells the pools of every task before it waits for any, or workers would go on taking those at the back.
// It returns the sessions that are in none.
func (b Batch) cancelInPools(ctx context.Context, ids []string) (local []string, err error) {
	var pooled []session.Record
	for _, id := range ids {
		r, err := b.service.store().ByID(id)
		if err != nil || r.Pool == "" {
			local = append(local, id)
			continue
		}
		pooled = append(pooled, r)
	}
	// From the back, so that a worker which has just become free finds nothing to take.
	for _, r := range slices.Backward(pooled) {
		if err := b.service.poolOf(r).Cancel(r.ID); err != nil {
			return local, err
		}
	}
	for _, r := range pooled {
		if _, _, err := b.service.Cancel(ctx, r); err != nil {
			return local, err
		}
	}
	return local, nil
}
