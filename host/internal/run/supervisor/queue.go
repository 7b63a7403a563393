package supervisor

// A message that waits for the turn before it. It has a record at once, but can be planned only when that turn has ended.

import (
	"context"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/claim"
	"github.com/apx-runtimes/apx/host/internal/run/eventlog"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/run/recovery"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// joinQueue records an attempt that has no plan yet.
func (c *chain) joinQueue(ctx context.Context, f *folder) (*attempt, error) {
	parent, err := plan.Parent(c.spec)
	if err != nil {
		return nil, err
	}
	runtime, err := c.planner.Runtime(ctx, c.spec, run.SplitRuntimes(c.spec.Runtime)[0])
	if err != nil {
		return nil, err
	}
	p, err := c.planner.Queue(plan.Input{Spec: c.spec, Runtime: runtime, Folders: c.store.Home, Parent: parent})
	if err != nil {
		return nil, err
	}
	a := c.newAttempt(f, p)
	a.Events, err = eventlog.Create(a.dir, a.id, p.Redact)
	if err == nil {
		err = a.saveFirst()
	}
	if err != nil {
		a.Events.Close()
		return nil, claim.Unwritable(a.home, err)
	}
	a.store.Announce(a.Record)
	a.Events.Notice("waiting for " + parent.Name() + " to end")
	return a, nil
}

// takeTurn returns the attempt once it has a plan or, with how it ended in its journal, the queued one.
func (c *chain) takeTurn(ctx context.Context, queued *attempt) *attempt {
	c.queued = &queued.Record
	defer func() { c.queued = nil }()
	for {
		first, err := c.startInTurn(ctx, queued.folder)
		if err == nil {
			queued.Events.Close()
			first.inheritWarnings(queued)
			return first
		}
		c.giveUpStart(ctx)
		if ctx.Err() != nil {
			queued.Journal.End = sdk.EndCancel
			return queued
		}
		if fault.KindOf(err) != fault.Conflict {
			queued.Journal.Failure = &session.Failure{Kind: sdk.KindInvalidRequest, Message: err.Error(), Hint: "mend that, and send the message again"}
			return queued
		}
		// Another message, an apply or an interactive session has come between.
		poll.Sleep(ctx, 500*time.Millisecond)
	}
}

func (c *chain) startInTurn(ctx context.Context, f *folder) (*attempt, error) {
	ahead, err := session.ReadHeader(c.spec.Parent)
	if err != nil {
		return nil, err
	}
	err = poll.Until(ctx, func() (done bool, err error) {
		ahead, done, err = c.lookAhead(ctx, ahead)
		return done, err
	})
	if err != nil {
		return nil, err
	}
	c.spec = c.spec.After(ahead)
	return c.startFirst(ctx, f)
}

// lookAhead returns the attempt that is to be waited for or, with done, the one to go on from.
func (c *chain) lookAhead(ctx context.Context, known session.Record) (ahead session.Record, done bool, err error) {
	ahead, err = c.store.LastTurn(known)
	if err != nil {
		return ahead, false, err
	}
	live, err := c.store.Supervised(ahead)
	if err != nil || live {
		return ahead, false, err
	}
	ahead, err = recovery.Recoverer{Store: c.store, Log: c.planner.Log}.Recover(ctx, ahead)
	if err != nil {
		return ahead, false, err
	}
	// Its chain may have grown just before it ended, or it may have been given up.
	ahead, err = session.ReadHeader(ahead.Path)
	if err != nil {
		return ahead, false, err
	}
	last, err := c.store.LastTurn(ahead)
	return last, err == nil && last.ID == ahead.ID, err
}
