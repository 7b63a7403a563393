package plan

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/quota"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// Which runtime of a list goes next, for a run and a dry run alike.

// Chooser works through the runtimes of a spec.
type Chooser struct {
	// Spares are the runtimes that are left to fall back to.
	Spares []string
	Waits  quota.Waits

	planner Planner
	spec    run.Spec
}

// Choice is the runtime that goes next.
type Choice struct {
	Runtime *plugin.Runtime
	// Wait is set if it has to wait for its quota first.
	Wait *quota.Spent
	// PassedOver has a warning for each runtime that was skipped on the way to it.
	PassedOver []string
}

// Chooser returns one that has chosen nothing yet.
func (p Planner) Chooser(spec run.Spec) *Chooser {
	return &Chooser{Spares: run.SplitRuntimes(spec.Runtime), Waits: quota.Waits{Patience: spec.WaitForQuota}, planner: p, spec: spec}
}

// QuotaOf returns that of a runtime with the spec's model.
func (c *Chooser) QuotaOf(runtime string) quota.Quota {
	return quota.Of(c.planner.Store.Home, runtime, c.spec.Options.ModelFor(runtime))
}

// Next takes the next of the spares that is not known to be spent. If all are, it takes the first that is back in time
// or else the last, since what is remembered may no longer be true. There must be a spare.
func (c *Chooser) Next(ctx context.Context) (next Choice, err error) {
	for {
		name := c.Spares[0]
		c.Spares = c.Spares[1:]
		if next.Runtime, err = c.planner.Runtime(ctx, c.spec, name); err != nil {
			return next, err
		}
		reset := c.QuotaOf(next.Runtime.Name).SpentUntil()
		if reset.IsZero() {
			return next, nil
		}
		c.Waits.Note(quota.Spent{Runtime: next.Runtime.Name, Reset: reset, Remembered: true})
		if len(c.Spares) == 0 {
			break
		}
		next.PassedOver = append(next.PassedOver, next.Runtime.Name+" was passed over: its quota is spent until "+quota.Clock(reset))
	}
	if waiting, err := c.FirstBack(ctx); waiting.Wait != nil {
		return waiting, err
	}
	return next, nil
}

// FirstBack chooses the spent runtime whose quota is back first. The choice has no Wait if none is back in time.
func (c *Chooser) FirstBack(ctx context.Context) (next Choice, err error) {
	if next.Wait = c.Waits.Earliest(time.Now()); next.Wait != nil {
		next.Runtime, err = c.planner.Runtime(ctx, c.spec, next.Wait.Runtime)
	}
	return next, err
}

// FirstFit calls try with a choice, and with each later one for as long as a runtime cannot honour the run's options.
// It returns a warning for each runtime that was passed over.
func (c *Chooser) FirstFit(ctx context.Context, next Choice, try func(Choice) error) (passedOver []string, err error) {
	for {
		passedOver = append(passedOver, next.PassedOver...)
		err = try(next)
		if _, isUnsupported := errors.AsType[unsupported](err); !isUnsupported || len(c.Spares) == 0 {
			return passedOver, err
		}
		passedOver = append(passedOver, fmt.Sprintf("%s was passed over: %v", next.Runtime.Name, err))
		if next, err = c.Next(ctx); err != nil {
			return nil, err
		}
	}
}

// LearnFrom keeps what an attempt has shown of its runtime's quota, for this chain and for other runs.
func (c *Chooser) LearnFrom(r session.Record) {
	c.Waits.Forget(r.Runtime)
	if r.Status == session.Completed {
		c.QuotaOf(r.Runtime).Restore(r.Started)
	}
	if r.ErrorKind != sdk.KindRateLimit {
		return
	}
	spent := quota.Spent{Runtime: r.Runtime}
	if r.ResetsAt != nil && r.ResetsAt.After(time.Now()) {
		spent.Reset = *r.ResetsAt
		spent.Remembered = c.QuotaOf(r.Runtime).Spend(spent.Reset)
	}
	c.Waits.Note(spent)
}
