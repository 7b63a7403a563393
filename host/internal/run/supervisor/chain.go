package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/claim"
	"github.com/apx-runtimes/apx/host/internal/run/hook"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/run/slot"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// chain is what the attempts of one supervisor share.
type chain struct {
	// spec gets a lower ceiling with each fallback.
	spec     run.Spec
	logLevel hclog.Level
	store    session.Store
	planner  plan.Planner
	self     process.ID

	// chosenEarly is set if chooseEarly has found a runtime for the first attempt.
	chosenEarly *choice
	// spares are the runtimes that are left to fall back to.
	spares []string
	// timeout covers the making of a worktree and every attempt's CLI, but no wait, setup or check. deadline is when it runs out.
	timeout   time.Duration
	deadline  time.Time
	workspace *plan.Workspace
	meter     meter
	// repairs and retries count those so far, for the schema and for the check.
	repairs, retries int
	quotas           quotas
	// place is held for the runtime placeOn, if that is set.
	place   slot.Place
	placeOn string
	// queued is the record of a message that is about to have its turn.
	queued *session.Record
}

func newChain(order run.Order) (*chain, error) {
	self, err := process.Identify(os.Getpid())
	if err != nil {
		return nil, fmt.Errorf("the supervisor cannot find its own process: %w", err)
	}
	store := session.Store{Home: order.Sender.Home, Warn: func(error) {}}
	pluginLog := hclog.New(&hclog.LoggerOptions{Name: "apx", Level: order.Sender.LogLevel, Output: os.Stderr})
	return &chain{
		spec:     order.Spec,
		logLevel: order.Sender.LogLevel,
		store:    store,
		planner:  plan.Planner{Store: store, Log: pluginLog},
		self:     self,
		meter:    meter{limit: order.Options.Budget},
		quotas:   quotas{patience: order.WaitForQuota},
	}, nil
}

// chooseEarly starts the first runtime's plugin, which takes longer than all else that comes before the CLI, and does not wait for it.
// stop ends that plugin, in case no attempt has taken it over.
func (c *chain) chooseEarly(ctx context.Context) (stop func()) {
	first, err := c.chooseFirst(ctx)
	if err != nil { // which comes again if there is an attempt to start
		return func() {}
	}
	c.chosenEarly = &first
	starting, abort := context.WithCancel(ctx)
	first.runtime.Prestart(starting)
	return func() {
		abort()
		first.runtime.Close()
	}
}

func (c *chain) chooseFirst(ctx context.Context) (choice, error) {
	if c.chosenEarly != nil {
		return *c.chosenEarly, nil
	}
	c.spares = run.SplitRuntimes(c.spec.Runtime)
	return c.choose(ctx)
}

// begin starts the first attempt. After an error there is no record, folder, process or new worktree.
func (c *chain) begin(ctx context.Context, f *folder) (*attempt, error) {
	first, err := c.startFirst(ctx, f)
	if err == nil {
		return first, nil
	}
	if c.spec.Worktree && c.workspace != nil {
		// This process made it and no CLI has been in it. Prune deletes what stays behind.
		_ = c.workspace.Remove(context.WithoutCancel(ctx))
	}
	c.workspace.Release()
	c.leavePlace()
	f.discard()
	return nil, err
}

func (c *chain) startFirst(ctx context.Context, f *folder) (*attempt, error) {
	next, err := c.chooseFirst(ctx)
	if err != nil {
		return nil, err
	}
	c.timeout = c.spec.TimeoutOn(next.runtime.Settings.Timeout.Duration)
	parent, err := plan.Parent(c.spec)
	if err != nil {
		return nil, err
	}
	var asked prompt
	if c.spec.Again {
		journal, lock, err := claim.Extend(c.store, *parent, f.id)
		if err != nil {
			return nil, err
		}
		defer lock.Close()
		asked = promptAfter(*parent, journal, session.Dir(c.store.Home, parent.ID), c.spec, prompt{})
	}
	began := time.Now()
	if err := c.enterWorkspace(ctx, f, parent); err != nil {
		return nil, err
	}
	timeLeft := c.timeout - time.Since(began)
	first, err := c.startOnFirstFit(ctx, f, plan.Input{Parent: parent}, next, asked)
	if err != nil {
		return nil, err
	}
	c.deadline = time.Now().Add(timeLeft)
	if c.workspace != nil {
		first.announce(c.workspace.Notes...)
	}
	return first, nil
}

// startOnFirstFit passes over the runtimes that cannot honour the run's options, but for the last.
func (c *chain) startOnFirstFit(ctx context.Context, f *folder, in plan.Input, next choice, asked prompt) (*attempt, error) {
	var passedOver []string
	for {
		passedOver = append(passedOver, next.passedOver...)
		first, err := c.start(ctx, f, in, next, asked)
		if err == nil {
			first.announce(passedOver...)
			return first, nil
		}
		if !plan.CanPassOver(err) || len(c.spares) == 0 {
			return nil, err
		}
		passedOver = append(passedOver, plan.PassedOver(next.runtime.Name, err))
		next, err = c.choose(ctx)
		if err != nil {
			return nil, err
		}
	}
}

// start plans and starts an attempt in a claimed folder. It completes in from the chain.
func (c *chain) start(ctx context.Context, f *folder, in plan.Input, next choice, asked prompt) (*attempt, error) {
	in.Runtime = next.runtime
	in.Queued = c.queued
	in.Spec = c.spec
	in.Spec.UUID = f.uuid
	in.Spec.Prompt = cmp.Or(asked.text, c.spec.Prompt)
	in.ByApx = asked.byApx
	in.Spent = c.meter.spent()
	in.Timeout = c.timeout
	in.Folders = c.store.Home
	in.Workspace = c.workspace
	if c.workspace != nil {
		if err := c.workspace.AddRun(ctx, f.id); err != nil {
			return nil, claim.Unwritable(c.store.Home, err)
		}
	}
	redact := c.store.Home.Redactor(in.Runtime.Env())
	in.Runtime.OnFailure = func(err error) { f.log.Warn("the plugin failed", "error", redact(err.Error())) }
	survey := c.beginSurvey(ctx, in.Retry != nil || in.Fallback)
	p, err := c.planner.Make(ctx, in)
	if err != nil {
		c.removeEmptyThread(f.id)
		return nil, err
	}
	a := c.newAttempt(f, p)
	a.survey = survey
	a.workspace = c.workspace
	a.asked = asked
	a.reset = next.reset
	if err := c.launch(ctx, a); err != nil {
		p.Close()
		c.removeEmptyThread(f.id)
		return nil, err
	}
	return a, nil
}

func (c *chain) newAttempt(f *folder, p *plan.Plan) *attempt {
	a := &attempt{folder: f, plan: p, store: c.store, record: p.Record, journal: p.Journal, meter: &c.meter}
	a.noteInRecord(slices.Concat(c.spec.Warnings, p.Warnings))
	a.journal.Supervisor = c.self
	return a
}

// launch records an attempt, and starts its CLI unless something must come first. After an error there is neither a record nor a process.
func (c *chain) launch(ctx context.Context, a *attempt) (err error) {
	a.record.WaitingFor, err = c.reasonToWait(ctx, a.plan, a.reset)
	if err != nil {
		return err
	}
	if a.record.WaitingFor == session.ForQuota {
		a.record.ResetsAt = new(a.reset.reset.UTC().Truncate(time.Millisecond))
	}
	c.place.Occupy(a.id)
	a.journal.Unstarted = a.record.WaitingFor != "" || c.setup() != ""
	if err := a.open(ctx, c.queued == nil); err != nil {
		return err
	}
	if !a.journal.Unstarted && a.journal.Failure == nil {
		a.startCLI()
	}
	return nil
}

// removeEmptyThread undoes the planning of an attempt that never started. A thread that holds anything is an earlier run's.
func (c *chain) removeEmptyThread(id string) {
	_ = os.Remove(string(session.ThreadOf(c.store.Home, id)))
}

// finish sees the chain through from its first attempt. It returns the outcome of the last, and whether that is saved.
func (c *chain) finish(ctx context.Context, a *attempt) (outcome run.Outcome, saved bool) {
	var earlier []session.Record
	firstFolder := a.dir
	for {
		c.prepare(ctx, a)
		clocks := timers{deadline: c.deadline, canFallBack: len(c.spares) > 0, waitsForQuota: c.quotas.patience > 0}
		a.watch(ctx, &clocks, c.spec.AnswerCeiling)
		c.deadline = clocks.deadline
		a.heedObjection(firstFolder)
		a.conclude(ctx)
		c.learnFrom(a.record)
		c.judge(ctx, a)
		// Before this attempt's final write, so that no reader takes its failure for the end of the chain.
		next := c.goOn(ctx, a)
		if next == nil {
			break
		}
		a.save()
		a.release()
		earlier = append(earlier, a.record)
		a = next
	}
	// Whoever sees the final record may want to apply the change, or start another run, at once.
	c.leaveWorkspace(ctx, a)
	c.leavePlace()
	saved = a.save()
	a.release()
	outcome = run.NewOutcome(a.record, a.journal)
	outcome.Earlier = earlier
	c.callHook(ctx, a)
	return outcome, saved
}

// judge runs the check, if there is one and the attempt has completed.
func (c *chain) judge(ctx context.Context, a *attempt) {
	if c.spec.Check == "" || a.record.Status != session.Completed {
		return
	}
	if ctx.Err() == nil {
		resume := c.stopClock()
		a.check(ctx, c.spec)
		resume()
	}
	a.concluder().AddCheck(session.Cancelled)
}

// callHook comes after the attempt is released, so that on_end can read it and go on from it. A failure is a warning in its journal.
func (c *chain) callHook(ctx context.Context, a *attempt) {
	started, err := hook.Start(c.store.Home, a.record)
	if err == nil {
		err = started.Wait()
	}
	if err == nil {
		return
	}
	// Read again under the lock of a retry, which may have added to the journal meanwhile.
	lock, lockErr := files.Lock(context.WithoutCancel(ctx), a.dir.RetryLock())
	if lockErr != nil {
		return
	}
	defer lock.Close()
	if journal, readErr := a.dir.Journal(); readErr == nil {
		journal.Warnings = append(journal.Warnings, err.Error())
		_ = a.dir.SaveJournal(journal) // the hook's log still shows it
	}
}
