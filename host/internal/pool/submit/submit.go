// Package submit starts runs in pools. It gives each a record and an order, which the pool's follower takes from there.
package submit

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/backend"
	"github.com/apx-runtimes/apx/host/internal/run/claim"
	"github.com/apx-runtimes/apx/host/internal/run/eventlog"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Launcher is the backend.Backend of the specs that name a pool.
type Launcher struct {
	Store session.Store
	Log   hclog.Logger
	// ForBatch is set in a batch's runner.
	ForBatch bool

	// names has what each runtime's name stands for. Finding that takes longer than the rest of a launch.
	names sync.Map
}

// Launch returns once the pool has the task, so that this machine can be closed. A batch's task only gets its record:
// the batch has found the pool, and must not fail its tasks over a break in the connection.
func (l *Launcher) Launch(ctx context.Context, spec run.Spec) (backend.Handle, run.Report, error) {
	began := time.Now()
	p := l.named(spec.Pool)
	if _, err := p.StartFollower(); err != nil { // which connects while the files are read
		return nil, run.Report{}, err
	}
	id := session.IDOf(spec.UUID)
	claimed, existing, err := claim.Take(ctx, l.Store, id)
	if err != nil {
		return nil, run.Report{}, err
	}
	if existing != nil {
		return handle{}, run.Report{Chain: run.Chain{Record: *existing}, StartedBefore: true}, nil
	}
	d, err := l.record(ctx, p, spec, began)
	if err != nil {
		claimed.Discard()
		return nil, run.Report{}, err
	}
	claimed.Release()
	started := handle{pool: p, id: id}
	chain := run.Chain{Record: d.record, Live: true, Warnings: d.warnings}
	err = p.Poke(id)
	if err == nil && !l.ForBatch {
		err = p.AwaitSent(ctx, id)
	}
	if ctx.Err() != nil {
		started.Cancel()
	} else if err != nil {
		chain.Warnings = append(chain.Warnings, "keep this machine on, which sends the task once this is mended: "+err.Error())
	}
	if latest, err := session.Read(d.record.Path); err == nil {
		chain.Record = latest
	}
	return started, run.Report{Chain: chain, FailedToStart: chain.Record.Status == session.Failed}, nil
}

// record leaves nothing but files in the run's folder after an error.
func (l *Launcher) record(ctx context.Context, p pool.Pool, spec run.Spec, began time.Time) (*draft, error) {
	d, err := l.draft(ctx, spec, false)
	if err != nil {
		return nil, err
	}
	defer d.workspace.Release()
	if !l.ForBatch {
		if err := p.Reach(ctx, began); err != nil {
			return nil, err
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if spec.Again {
		_, lock, err := claim.Extend(l.Store, *d.parent, d.record.ID)
		if err != nil {
			return nil, err
		}
		defer lock.Close()
	}
	if err := d.save(ctx, p); err != nil {
		return nil, claim.Unwritable(p.Home, err)
	}
	l.Store.Announce(d.record)
	return d, nil
}

// save writes the record last, so that whoever finds it finds the rest.
func (d *draft) save(ctx context.Context, p pool.Pool) error {
	dir := session.Dir(p.Home, d.record.ID)
	if d.workspace != nil {
		if err := d.workspace.AddRun(ctx, d.record.ID); err != nil {
			return err
		}
	}
	if err := plan.KeepOptions(dir, d.spec, d.record.Runtime, d.secrets); err != nil {
		return err
	}
	if err := plan.KeepImages(dir, d.spec); err != nil {
		return err
	}
	events, err := eventlog.Create(dir, d.record.ID, nil)
	if err != nil {
		return err
	}
	events.Close()
	if err := files.WriteJSON(dir.PoolOrder(), d.order); err != nil {
		return err
	}
	if err := dir.SaveJournal(d.journal); err != nil {
		return err
	}
	if err := p.Enlist(d.record.ID); err != nil {
		return err
	}
	return d.record.SaveNew()
}

// handle is that of a run in a pool. The zero value is for one that another process has started, and does nothing.
type handle struct {
	pool pool.Pool
	id   string
}

func (h handle) Cancel() {
	if h.id != "" {
		_ = h.pool.Cancel(h.id) // else the run goes on, which whoever waits for it sees
	}
}

// Await has no line to wait on.
func (handle) Await(context.Context) (*run.Chain, error) { return nil, nil }

func (handle) Release() {}
