package supervisor

// What comes between an attempt's first record and its CLI: a quota's reset, a slot and the setup.

import (
	"context"
	"errors"
	"time"

	"github.com/apx-runtimes/apx/host/internal/run/claim"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/run/recovery"
	"github.com/apx-runtimes/apx/host/internal/run/slot"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

func (c *chain) seeker(runtime string) slot.Seeker {
	return slot.Seeker{Home: c.store.Home, Runtime: runtime, Inside: c.spec.Inside, Evict: c.evict}
}

// evict does what it can. Any later command tries again, and says why not.
func (c *chain) evict(ctx context.Context, id string) {
	if r, err := c.store.ByID(id); err == nil {
		_, _ = recovery.Recoverer{Store: c.store, Log: c.planner.Log, InPassing: true}.Recover(ctx, r)
	}
}

// reasonToWait takes a place for an attempt if it can have one at once. A chain keeps its place while it stays on one runtime.
func (c *chain) reasonToWait(ctx context.Context, p *plan.Plan, reset *spentQuota) (session.Wait, error) {
	runtime := p.Record.Runtime
	if reset == nil && c.placeOn == runtime {
		return "", nil
	}
	c.leavePlace()
	if p.Obstacle != nil {
		return "", nil
	}
	if reset != nil {
		return session.ForQuota, nil
	}
	var err error
	c.place, err = c.seeker(runtime).TryTake(ctx)
	if errors.Is(err, slot.ErrFull) {
		return session.ForSlot, nil
	}
	if err != nil {
		return "", claim.Unwritable(c.store.Home, err)
	}
	c.placeOn = runtime
	return "", nil
}

func (c *chain) leavePlace() {
	c.place.Release()
	c.placeOn = ""
}

// prepare starts the CLI of an attempt that could not start at once, unless it is cancelled or fails first.
func (c *chain) prepare(ctx context.Context, a *attempt) {
	if !a.journal.Unstarted || a.journal.Queued || a.journal.Failure != nil {
		return
	}
	defer c.stopClock()()
	if a.record.WaitingFor == session.ForQuota {
		c.awaitReset(ctx, a)
	}
	if a.record.WaitingFor != "" && ctx.Err() == nil {
		c.awaitPlace(ctx, a)
	}
	if setup := c.setup(); setup != "" && a.journal.Failure == nil && ctx.Err() == nil {
		a.setUp(ctx, c.spec, setup)
	}
	switch {
	case a.journal.Failure != nil:
	case ctx.Err() != nil:
		a.journal.End = sdk.EndCancel
	default:
		a.survey = c.beginSurvey(ctx, true) // anew, after the wait and the setup
		a.startCLI()
	}
}

func (c *chain) awaitPlace(ctx context.Context, a *attempt) {
	seeker := c.seeker(a.record.Runtime)
	var err error
	c.place, err = seeker.TryTake(ctx)
	if errors.Is(err, slot.ErrFull) {
		a.waitFor(session.ForSlot)
		a.events.Notice("waiting for a slot, because max_parallel runs are at work")
		c.place, err = seeker.Take(ctx)
	}
	if err != nil && ctx.Err() == nil {
		a.journal.Failure = &session.Failure{Kind: sdk.KindRuntime, Message: claim.Unwritable(a.home, err).Error()}
	}
	if err != nil {
		return
	}
	c.placeOn = a.record.Runtime
	c.place.Occupy(a.id)
	a.waitFor("")
}

// waitFor has the record say what the attempt is waiting for.
func (a *attempt) waitFor(reason session.Wait) {
	if a.record.WaitingFor == reason {
		return
	}
	a.log.Info("waiting", "for", reason)
	a.record.WaitingFor = reason
	a.record.ResetsAt = nil
	if err := a.record.Save(); err != nil { // the final write tries again
		a.log.Warn("the record cannot be saved", "error", err)
	}
}

// stopClock keeps the time until resume is called from counting against the timeout.
func (c *chain) stopClock() (resume func()) {
	stopped := time.Now()
	return func() { c.deadline = c.deadline.Add(time.Since(stopped)) }
}
