package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// chain is what the attempts of one supervisor share.
type chain struct {
	// spec gets a lower ceiling with each fallback.
	spec     run.Spec
	logLevel hclog.Level
	store    session.Store
	planner  plan.Planner
	self     process.ID

	// spares are the runtimes that are left to fall back to.
	spares []string
	// timeout covers the making of a worktree and every attempt's CLI. deadline is when it runs out.
	timeout   time.Duration
	deadline  time.Time
	workspace *plan.Workspace
	meter     meter
	// repairs counts those so far.
	repairs int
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
	}, nil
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
	f.discard()
	return nil, err
}

func (c *chain) startFirst(ctx context.Context, f *folder) (*attempt, error) {
	names := run.SplitRuntimes(c.spec.Runtime)
	if len(names) == 0 {
		return nil, errors.New("the order names no runtime")
	}
	c.spares = names[1:]
	runtime, err := c.planner.Runtime(ctx, c.spec, names[0])
	if err != nil {
		return nil, err
	}
	c.timeout = c.spec.TimeoutOn(runtime.Settings.Timeout.Duration)
	parent, err := plan.Parent(c.spec)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	if err := c.enterWorkspace(ctx, f, parent); err != nil {
		return nil, err
	}
	timeLeft := c.timeout - time.Since(began)
	first, err := c.startOnFirstFit(ctx, f, plan.Input{Runtime: runtime, Parent: parent})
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
func (c *chain) startOnFirstFit(ctx context.Context, f *folder, in plan.Input) (*attempt, error) {
	var passedOver []string
	for {
		first, err := c.start(ctx, f, in)
		if err == nil {
			first.announce(passedOver...)
			return first, nil
		}
		if !plan.CanPassOver(err) || len(c.spares) == 0 {
			return nil, err
		}
		passedOver = append(passedOver, plan.PassedOver(in.Runtime.Name, err))
		in.Runtime, err = c.planner.Runtime(ctx, c.spec, c.spares[0])
		if err != nil {
			return nil, err
		}
		c.spares = c.spares[1:]
	}
}

// enterWorkspace claims the parent's worktree, or makes a new one, or neither.
func (c *chain) enterWorkspace(ctx context.Context, f *folder, parent *session.Record) error {
	late := fault.TimedOut.Errorf("the timeout of %s ran out, so the run was not started; try again, with a longer --timeout if need be", c.timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, late)
	defer cancel()
	if c.spec.Worktree {
		f.log.Info("making a worktree")
		return c.makeWorkspace(ctx, f.id)
	}
	return c.inheritWorkspace(ctx, parent)
}

func (c *chain) makeWorkspace(ctx context.Context, id string) (err error) {
	if err := c.removeUnusedWorktree(ctx, id); err != nil {
		return err
	}
	c.workspace, err = plan.NewWorkspace(ctx, c.store.Home, id, c.spec.Dir)
	return err
}

// removeUnusedWorktree deletes the worktree of an earlier start with this id, which died before it had a record.
// One that any other run has used, or that holds a change, stays, and makes the start fail.
func (c *chain) removeUnusedWorktree(ctx context.Context, id string) error {
	w, err := worktree.Open(c.store.Home, id)
	if err != nil { // there is none, or making the new one deals with it
		return nil
	}
	claim, err := w.Claim()
	if err != nil {
		return err
	}
	defer claim.Close()
	if slices.ContainsFunc(w.Runs, func(user string) bool { return user != id }) {
		return nil
	}
	if unapplied, err := w.Unapplied(ctx); err != nil || unapplied {
		return nil
	}
	return w.Remove(ctx)
}

func (c *chain) inheritWorkspace(ctx context.Context, parent *session.Record) (err error) {
	c.workspace, err = plan.InheritWorkspace(c.store.Home, parent)
	if err != nil || c.workspace == nil {
		return err
	}
	// The checkpoint of a check that was cut short would hide this run's work.
	return c.workspace.Rollback(ctx)
}

// start plans and starts an attempt in a claimed folder. It completes in from the chain.
func (c *chain) start(ctx context.Context, f *folder, in plan.Input) (*attempt, error) {
	in.Spec = c.spec
	in.Spec.UUID = f.uuid
	if in.Repair != nil {
		in.Spec.Prompt = repairPrompt(*in.Parent)
	}
	in.Spent = c.meter.spent()
	in.Timeout = c.timeout
	in.Folders = c.store.Home
	in.Workspace = c.workspace
	if c.workspace != nil {
		if err := c.workspace.AddRun(f.id); err != nil {
			return nil, plan.Unwritable(c.store.Home, err)
		}
	}
	redact := c.store.Home.Redactor(in.Runtime.Env())
	in.Runtime.OnFailure = func(err error) { f.log.Warn("the plugin failed", "error", redact(err.Error())) }
	p, err := c.planner.Make(ctx, in)
	if err != nil {
		c.removeEmptyThread(f.id)
		return nil, err
	}
	a := &attempt{folder: f, plan: p, store: c.store, record: p.Record, journal: p.Journal, meter: &c.meter}
	a.noteInRecord(slices.Concat(c.spec.Warnings, p.Warnings))
	a.journal.Supervisor = c.self
	if err := a.start(ctx); err != nil {
		p.Close()
		c.removeEmptyThread(f.id)
		return nil, err
	}
	return a, nil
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
		a.watch(ctx, timers{deadline: c.deadline, canFallBack: len(c.spares) > 0})
		a.heedObjection(firstFolder)
		a.conclude(ctx)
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
	if c.spec.Check != "" && c.workspace != nil && a.record.Status == session.Completed && ctx.Err() == nil {
		a.check(ctx, c.spec, c.workspace)
	}
	// Whoever sees the final record may want to apply the change at once.
	c.workspace.Release()
	saved = a.save()
	a.release()
	outcome = run.NewOutcome(a.record, a.journal)
	outcome.Earlier = earlier
	return outcome, saved
}
