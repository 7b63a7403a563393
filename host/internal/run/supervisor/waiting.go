package supervisor

// What comes between an attempt's first record and its CLI: a quota's reset and a slot.

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/run/claim"
	"github.com/apx-runtimes/apx/host/internal/run/quota"
	"github.com/apx-runtimes/apx/host/internal/run/recovery"
	"github.com/apx-runtimes/apx/host/internal/run/slot"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// takeSlot gets the attempt a place, if the chain has none. take is one of a seeker's two ways to do so.
func (c *chain) takeSlot(ctx context.Context, a *attempt, take func(slot.Seeker, context.Context) (slot.Place, error)) (err error) {
	if c.placeOn == "" {
		seeker := slot.Seeker{Home: c.store.Home, Runtime: a.Record.Runtime, Inside: c.spec.Inside, Evict: c.evict}
		if c.place, err = take(seeker, ctx); err != nil {
			return err
		}
	}
	c.placeOn = a.Record.Runtime
	c.place.Occupy(a.id)
	return nil
}

func (c *chain) awaitSlot(ctx context.Context, a *attempt) {
	err := c.takeSlot(ctx, a, slot.Seeker.TryTake)
	if errors.Is(err, slot.ErrFull) {
		a.waitFor(session.ForSlot)
		a.Events.Notice("waiting for a slot, because max_parallel runs are at work")
		err = c.takeSlot(ctx, a, slot.Seeker.Take)
	}
	if err == nil {
		a.waitFor("")
	} else if ctx.Err() == nil {
		a.noteIfMachine(err)
		a.Journal.Failure = &session.Failure{Kind: sdk.KindRuntime, Message: claim.Unwritable(a.home, err).Error()}
	}
}

// awaitQuota goes by the wall clock, which goes on while a laptop sleeps.
func (c *chain) awaitQuota(ctx context.Context, a *attempt) {
	// The timeout starts afresh, or a CLI's own retries before each wait would use it up.
	c.deadline = time.Now().Add(c.timeout)
	began, reset := time.Now().Round(0), a.quotaWait.Reset.Round(0)
	a.Events.Notice(fmt.Sprintf("waiting for the quota of %s, until %s", a.Record.Runtime, quota.Clock(reset)))
	for ctx.Err() == nil && time.Now().Before(reset) {
		if a.quotaWait.Remembered && c.chooser.QuotaOf(a.Record.Runtime).SpentUntil().IsZero() {
			break
		}
		poll.Sleep(ctx, min(time.Until(reset), time.Second))
	}
	c.chooser.Waits.Waited(a.Record.Runtime, time.Since(began))
}

// evict does what it can. Any later command tries again, and says why not.
func (c *chain) evict(ctx context.Context, id string) {
	if r, err := c.store.ByID(id); err == nil {
		_, _ = recovery.Recoverer{Store: c.store, Log: c.planner.Log, InPassing: true}.Recover(ctx, r)
	}
}

func (c *chain) leavePlace() {
	c.place.Release()
	c.placeOn = ""
}

// waitFor has the record say what the attempt is waiting for.
func (a *attempt) waitFor(reason session.Wait) {
	if a.Record.WaitingFor == reason {
		return
	}
	a.log.Info("waiting", "for", reason)
	a.Record.WaitingFor = reason
	a.Record.ResetsAt = nil
	a.SaveRecord()
}
