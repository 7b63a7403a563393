package supervisor

import (
	"context"
	"fmt"
	"io/fs"
	"time"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/transcript"
	"github.com/apx-runtimes/apx/sdk"
)

// What follows an attempt that has failed.

// goOn starts the chain's next attempt, if this one has failed in a way that calls for one.
func (c *chain) goOn(ctx context.Context, failed *attempt) *attempt {
	r := &failed.record
	canRepair := r.ErrorKind == sdk.KindSchema && c.spec.Schema != nil && c.repairs < run.MaxRepairs
	canFallBack := run.CallsForFallback(r.ErrorKind) && len(c.spares) > 0
	if r.Status != session.Failed || !canRepair && !canFallBack {
		return nil
	}
	if spent := c.meter.exhausted(); spent != nil {
		r.ErrorKind = spent.Kind
		r.Error = spent.Message + ", and " + r.Error
		failed.journal.Hint = spent.Hint
		return nil
	}
	var next *attempt
	if canRepair {
		next = c.repair(ctx, failed)
	} else {
		next = c.fallBack(ctx, failed)
	}
	if next == nil {
		failed.journal.Next = ""
		return nil
	}
	next.inheritWarnings(failed)
	return next
}

// whyOver says why no attempt can start any more, or is "".
func (c *chain) whyOver(ctx context.Context) string {
	switch {
	case ctx.Err() != nil:
		return "the run was cancelled"
	case !time.Now().Before(c.deadline):
		return "the timeout ran out"
	}
	return ""
}

// repair asks the same runtime for a reply that fits the schema.
func (c *chain) repair(ctx context.Context, failed *attempt) *attempt {
	if reason := c.whyOver(ctx); reason != "" {
		failed.warn(reason + " before a repair could be asked for")
		return nil
	}
	c.repairs++
	next, err := c.startAfter(ctx, failed, failed.record.Runtime, plan.Input{Repair: &failed.journal})
	if err != nil {
		failed.warn(fmt.Sprintf("a repair could not be asked for: %v", err))
		return nil
	}
	failed.log.Info("asking for a repair", "id", next.id)
	failed.events.Notice("asking again, because " + failed.record.Error)
	return next
}

func repairPrompt(failed session.Record) string {
	return "Your last answer cannot be used, because " + failed.Error + "\n\nGive the answer again in the right form. Do not repeat the work."
}

// fallBack starts the next runtime that will take the job.
func (c *chain) fallBack(ctx context.Context, failed *attempt) *attempt {
	r := failed.record
	notes, err := transcript.Reader{Store: c.store, Log: c.planner.Log, Warn: func(string) {}}.FallbackNotes(ctx, r, failed.dir.Notes())
	if err != nil {
		failed.warn(fmt.Sprintf("what %s had done could not be passed on: %v", r.Runtime, err))
	}
	c.spec = c.spec.TakingOver(r)
	for len(c.spares) > 0 {
		name := c.spares[0]
		if reason := c.whyOver(ctx); reason != "" {
			failed.warn(fmt.Sprintf("%s before %s could take over", reason, name))
			return nil
		}
		c.spares = c.spares[1:]
		next, err := c.startAfter(ctx, failed, name, plan.Input{Fallback: true, Notes: failed.plan.Notes.And(notes)})
		if err != nil {
			failed.warn(fmt.Sprintf("%s could not take over: %v", name, err))
			continue
		}
		failed.log.Info("falling back", "runtime", next.record.Runtime, "id", next.id)
		failed.events.Notice(fmt.Sprintf("%s failed (%s), so %s takes over: %s", r.Runtime, r.ErrorKind, next.record.Runtime, r.Error))
		return next
	}
	return nil
}

func (c *chain) startAfter(ctx context.Context, failed *attempt, name string, in plan.Input) (*attempt, error) {
	runtime, err := c.planner.Runtime(ctx, c.spec, name)
	if err != nil {
		return nil, err
	}
	f, existing, err := claimFolder(ctx, c.store, uuid.NewString(), c.logLevel)
	if err != nil {
		return nil, err
	}
	if existing != nil {
		return nil, fmt.Errorf("its random id is that of %s: %w", existing.Path, fs.ErrExist)
	}
	// Without this entry nobody could follow or cancel the chain.
	failed.journal.Next = f.id
	if err := failed.dir.SaveJournal(failed.journal); err != nil {
		f.discard()
		return nil, plan.Unwritable(c.store.Home, err)
	}
	in.Runtime = runtime
	in.Parent = &failed.record
	next, err := c.start(ctx, f, in)
	if err != nil {
		f.discard()
		return nil, err
	}
	return next, nil
}
