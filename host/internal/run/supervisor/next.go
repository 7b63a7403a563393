package supervisor

// What follows an attempt that has failed.

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/claim"
	"github.com/apx-runtimes/apx/host/internal/run/eventlog"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/transcript"
	"github.com/apx-runtimes/apx/sdk"
)

// goOn starts the chain's next attempt, if this one has failed in a way that calls for one.
func (c *chain) goOn(ctx context.Context, failed *attempt) *attempt {
	remedy := c.remedyFor(failed)
	if remedy == nil {
		return nil
	}
	r := &failed.Record
	if spent := c.meter.Exhausted(); spent != nil {
		r.Error = spent.Message + ", and " + run.Fault(*r)
		r.Status = session.Failed
		r.ErrorKind = spent.Kind
		failed.Journal.Hint = spent.Hint
		return nil
	}
	next := remedy(ctx, failed)
	if next == nil {
		failed.Journal.Next = ""
		return nil
	}
	next.inheritWarnings(failed)
	return next
}

func (c *chain) remedyFor(a *attempt) func(context.Context, *attempt) *attempt {
	r := a.Record
	switch {
	case r.OwnOutcome() == session.CheckFailed && c.hasRetry(a):
		if a.asked.isAboutCheck && a.changedNothing {
			a.Warn("the last retry changed nothing, so no more were tried")
			return nil
		}
		c.meter.Before.Retries++
		return c.askAgain
	case r.Status != session.Failed || a.Journal.MachineFault != "":
		return nil
	case a.couldNotResume():
		return c.askAgain
	case r.ErrorKind == sdk.KindSchema && c.spec.Schema != nil && c.repairs < run.MaxRepairs:
		c.repairs++
		return c.askAgain
	case run.CallsForFallback(r.ErrorKind) && (len(c.chooser.Spares) > 0 || c.spec.WaitForQuota > 0 && c.chooser.Waits.AnySpent()):
		return c.fallBack
	}
	return nil
}

func (c *chain) hasRetry(a *attempt) bool {
	return c.meter.Before.Retries < c.spec.Retries && a.Record.Permission != sdk.ReadOnly
}

// couldNotResume is for a retry whose CLI has failed before it did anything, with a complaint about its native session.
func (a *attempt) couldNotResume() bool {
	r := a.Record
	isOrdinary := r.ErrorKind == sdk.KindRuntime || r.ErrorKind == sdk.KindInvalidRequest
	if r.Relation != session.Retry || a.Plan.Request.Mode != sdk.ModeFollowUp || !isOrdinary || a.CLI == nil || a.Journal.CutShort || a.Journal.Check != nil {
		return false
	}
	hasWorked := false
	_ = eventlog.Read(context.Background(), a.dir, func(event run.Event) { hasWorked = hasWorked || event.Type == sdk.EventTool }) // What was read will do.
	isNamed := func(word string) bool { return strings.Contains(strings.ToLower(r.Error), word) }
	return !hasWorked && slices.ContainsFunc([]string{"session", "conversation", "thread", "chat"}, isNamed)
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

// askAgain tells the same runtime what was wrong with its work or its reply.
func (c *chain) askAgain(ctx context.Context, failed *attempt) *attempt {
	r := failed.Record
	if reason := c.whyOver(ctx); reason != "" {
		failed.Warn(fmt.Sprintf("%s before %s could be asked again", reason, r.Runtime))
		return nil
	}
	runtime, err := c.planner.Runtime(ctx, c.spec, r.Runtime)
	var next *attempt
	if err == nil {
		next, err = c.startAfter(ctx, failed, plan.Choice{Runtime: runtime})
	}
	if err != nil {
		failed.Warn(fmt.Sprintf("%s could not be asked again: %v", r.Runtime, err))
		// As after a crash, whoever goes on runs the check again, and then has the retry.
		if failed.noteIfMachine(err); failed.Journal.CutShort && r.FailedCheck() {
			failed.Journal.Verdict = session.Verdict{}
			failed.concluder().AddCheck(session.Interrupted)
		}
		return nil
	}
	failed.log.Info("asking again", "id", next.id)
	failed.Events.Notice("asking again, because " + run.Fault(r))
	return next
}

// fallBack starts the next runtime that will take the job or, when none is left, one whose quota is back in time.
func (c *chain) fallBack(ctx context.Context, failed *attempt) *attempt {
	for len(c.chooser.Spares) > 0 {
		name := c.chooser.Spares[0]
		if reason := c.whyOver(ctx); reason != "" {
			failed.Warn(fmt.Sprintf("%s before %s could take over", reason, name))
			return nil
		}
		next, err := c.chooser.Next(ctx)
		for _, warning := range next.PassedOver {
			failed.Warn(warning)
		}
		if err != nil {
			failed.Warn(fmt.Sprintf("%s could not take over: %v", name, err))
			continue
		}
		if started := c.takeOver(ctx, failed, next); started != nil {
			return started
		}
	}
	return c.waitForQuota(ctx, failed)
}

func (c *chain) waitForQuota(ctx context.Context, failed *attempt) *attempt {
	if c.spec.WaitForQuota == 0 || !c.chooser.Waits.AnySpent() {
		return nil
	}
	if reason := c.whyOver(ctx); reason != "" {
		failed.Warn(reason + " before the quota could be waited for")
		return nil
	}
	next, err := c.chooser.FirstBack(ctx)
	if next.Wait == nil {
		failed.Warn(fmt.Sprintf("no quota is back within the %s of --wait-for-quota; `apx session retry %s` goes on later", c.spec.WaitForQuota, failed.id))
		return nil
	}
	if err != nil {
		failed.Warn(fmt.Sprintf("%s could not take over: %v", next.Wait.Runtime, err))
		return nil
	}
	return c.takeOver(ctx, failed, next)
}

// takeOver returns nil, and leaves a warning, if the runtime will not take the job.
func (c *chain) takeOver(ctx context.Context, failed *attempt, next plan.Choice) *attempt {
	r := failed.Record
	started, err := c.startAfter(ctx, failed, next)
	if err != nil {
		c.chooser.Waits.Forget(next.Runtime.Name)
		failed.noteIfMachine(err)
		failed.Warn(fmt.Sprintf("%s could not take over: %v", next.Runtime.Name, err))
		return nil
	}
	failed.log.Info("going on", "runtime", started.Record.Runtime, "id", started.id)
	if started.Record.Relation == session.Retry {
		failed.Events.Notice(fmt.Sprintf("%s failed (%s), and is asked again: %s", r.Runtime, r.ErrorKind, r.Error))
	} else {
		failed.Events.Notice(fmt.Sprintf("%s failed (%s), so %s takes over: %s", r.Runtime, r.ErrorKind, started.Record.Runtime, r.Error))
	}
	return started
}

// startAfter starts a retry on the same runtime, or else a fallback.
func (c *chain) startAfter(ctx context.Context, failed *attempt, next plan.Choice) (*attempt, error) {
	f, existing, err := claimFolder(ctx, c.store, uuid.NewString(), c.logLevel)
	if err != nil {
		return nil, err
	}
	if existing != nil {
		return nil, fmt.Errorf("its random id is that of %s: %w", existing.Path, fs.ErrExist)
	}
	// Without this entry nobody could follow or cancel the chain.
	failed.Journal.Next = f.id
	if err := failed.dir.SaveJournal(failed.Journal); err != nil {
		f.discard()
		return nil, claim.Unwritable(c.store.Home, err)
	}
	in := plan.Input{Parent: &failed.Record}
	var asked prompt
	mendsOrWaits := next.Wait != nil || !run.CallsForFallback(failed.Record.ErrorKind)
	if mendsOrWaits && next.Runtime.Name == failed.Record.Runtime {
		in.Retry, in.IsConversationLost = &failed.Journal, failed.couldNotResume()
		if asked = failed.asked; !in.IsConversationLost {
			asked = promptAfter(failed.Record, failed.Journal, failed.dir, c.spec, failed.asked)
		}
	} else {
		c.spec = c.spec.TakingOver(failed.Record)
		in.Fallback = true
		in.Notes = c.notesAfter(ctx, failed)
	}
	started, err := c.start(ctx, f, in, next, asked)
	if err != nil {
		f.discard()
		return nil, err
	}
	return started, nil
}

// notesAfter returns what the chain has done so far, for another runtime.
func (c *chain) notesAfter(ctx context.Context, failed *attempt) transcript.Notes {
	reader := transcript.Reader{Store: c.store, Log: c.planner.Log, Warn: func(string) {}}
	notes, err := reader.FallbackNotes(ctx, failed.Record, failed.dir.Notes())
	if err != nil {
		failed.Warn(fmt.Sprintf("what %s had done could not be passed on: %v", failed.Record.Runtime, err))
	}
	return failed.Plan.Notes.And(notes)
}
