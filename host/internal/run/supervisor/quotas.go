package supervisor

// Which runtime goes next when quotas are spent, and when.

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/run/quota"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// spentQuota is that of one of the chain's runtimes.
type spentQuota struct {
	runtime string
	// reset is zero if the CLI did not name one.
	reset time.Time
	// remembered tells that other runs know of it, and so may find that it is over early.
	remembered bool
}

// quotas decides how long a chain waits. It reads no clock.
type quotas struct {
	// patience is how much of --wait-for-quota is left.
	patience time.Duration
	spent    []spentQuota
	// guesses counts the waits for a reset that was not known.
	guesses int
}

func (q *quotas) forget(runtime string) {
	q.spent = slices.DeleteFunc(q.spent, func(s spentQuota) bool { return s.runtime == runtime })
}

// note puts it last, so that runtimes whose reset is unknown take turns.
func (q *quotas) note(spent spentQuota) {
	q.forget(spent.runtime)
	q.spent = append(q.spent, spent)
}

// earliest returns the quota to wait for, with the time to wait until as its reset, or nil if none is back soon enough.
func (q *quotas) earliest(now time.Time) *spentQuota {
	var best *spentQuota
	for _, spent := range q.spent {
		if spent.reset.IsZero() {
			spent.reset = now.Add(min(quota.Pause(q.guesses), q.patience))
		}
		inTime := q.patience > 0 && !spent.reset.After(now.Add(q.patience))
		if inTime && (best == nil || spent.reset.Before(best.reset)) {
			best = &spent
		}
	}
	return best
}

// waited takes a wait off the patience.
func (q *quotas) waited(runtime string, took time.Duration) {
	if slices.ContainsFunc(q.spent, func(s spentQuota) bool { return s.runtime == runtime && s.reset.IsZero() }) {
		q.guesses++
	}
	q.patience -= took
	q.forget(runtime)
}

func (c *chain) quotaOf(runtime string) quota.Quota {
	return quota.Of(c.store.Home, runtime, c.spec.Options.ModelFor(runtime))
}

// learnFrom keeps what an attempt has shown of its runtime's quota, for this chain and for other runs.
func (c *chain) learnFrom(r session.Record) {
	c.quotas.forget(r.Runtime)
	if r.Status == session.Completed {
		c.quotaOf(r.Runtime).Restore(r.Started)
	}
	if r.ErrorKind != sdk.KindRateLimit {
		return
	}
	spent := spentQuota{runtime: r.Runtime}
	if r.ResetsAt != nil && r.ResetsAt.After(time.Now()) {
		spent.reset = *r.ResetsAt
		spent.remembered = c.quotaOf(r.Runtime).Spend(spent.reset)
	}
	c.quotas.note(spent)
}

// choice is the runtime that goes next.
type choice struct {
	runtime *plugin.Runtime
	// reset is set if it has to wait for its quota first.
	reset *spentQuota
	// passedOver has a warning for each runtime that was known to be spent.
	passedOver []string
}

// choose takes the next of the spares that is not known to be spent. If all are, it takes the first that is back in time
// or else the last, since what is remembered may no longer be true. There must be a spare.
func (c *chain) choose(ctx context.Context) (next choice, err error) {
	for {
		name := c.spares[0]
		c.spares = c.spares[1:]
		next.runtime, err = c.planner.Runtime(ctx, c.spec, name)
		if err != nil {
			return next, err
		}
		reset := c.quotaOf(next.runtime.Name).SpentUntil()
		if reset.IsZero() {
			return next, nil
		}
		c.quotas.note(spentQuota{runtime: next.runtime.Name, reset: reset, remembered: true})
		if len(c.spares) == 0 {
			break
		}
		next.passedOver = append(next.passedOver, quota.PassedOver(next.runtime.Name, reset))
	}
	next.reset = c.quotas.earliest(time.Now())
	if next.reset == nil {
		return next, nil
	}
	next.passedOver = nil // the wait says it all
	next.runtime, err = c.planner.Runtime(ctx, c.spec, next.reset.runtime)
	return next, err
}

// awaitReset goes by the wall clock, which goes on while a laptop sleeps.
func (c *chain) awaitReset(ctx context.Context, a *attempt) {
	// The timeout starts afresh, or a CLI's own retries before each wait would use it up.
	c.deadline = time.Now().Add(c.timeout)
	began := time.Now().Round(0)
	reset := a.reset.reset.Round(0)
	a.events.Notice(fmt.Sprintf("waiting for the quota of %s, until %s", a.record.Runtime, quota.Clock(reset)))
	for ctx.Err() == nil && time.Now().Before(reset) {
		if a.reset.remembered && c.quotaOf(a.record.Runtime).SpentUntil().IsZero() {
			break
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(time.Until(reset), time.Second)):
		}
	}
	c.quotas.waited(a.record.Runtime, time.Since(began))
}
