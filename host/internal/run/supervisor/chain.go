package supervisor

import (
	"cmp"
	"context"
	"errors"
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
	"github.com/apx-runtimes/apx/host/internal/run/protect"
	"github.com/apx-runtimes/apx/host/internal/run/slot"
	"github.com/apx-runtimes/apx/host/internal/run/watch"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/sdk"
)

// chain is what the attempts of one supervisor share.
type chain struct {
	// spec gets a lower ceiling with each fallback.
	spec     run.Spec
	logLevel hclog.Level
	store    session.Store
	planner  plan.Planner
	self     process.ID

	// reportStart tells the sender that the run has started, unless it has been told. It comes before any wait.
	reportStart func()

	chooser *plan.Chooser
	// timeout covers the making of a worktree and every attempt's CLI, but no wait, setup or check. deadline is when it runs out.
	timeout   time.Duration
	deadline  time.Time
	workspace *worktree.Worktree
	// directCopy is for a sandboxed run in the user's own files, once it has one.
	directCopy *worktree.Worktree
	meter      watch.Meter
	// repairs counts those so far, for the schema.
	repairs int
	// baseline and isIdle are for a check in the user's own files; see session.Journal.IsIdle.
	baseline *protect.Baseline
	isIdle   bool
	// verdictBefore is that of the turn before, which stands if this one has no check and changes nothing.
	verdictBefore session.Verdict
	// hasNewSetup tells that a retry has brought a setup that the worktree has not had.
	hasNewSetup bool
	// place is held for the runtime placeOn, if that is set.
	place   slot.Place
	placeOn string
	// queued is the record of a message that is about to have its turn.
	queued *session.Record
	// firstDir is the folder of the first attempt, which is the one that the sender knows.
	firstDir session.RunDir
}

func newChain(order run.Order) (*chain, error) {
	self, err := process.Identify(os.Getpid())
	if err != nil {
		return nil, fmt.Errorf("the supervisor cannot find its own process: %w", err)
	}
	store := session.Store{Home: order.Sender.Home, Warn: func(error) {}}
	pluginLog := hclog.New(&hclog.LoggerOptions{Name: "apx", Level: order.Sender.LogLevel, Output: os.Stderr})
	planner := plan.Planner{Store: store, Log: pluginLog}
	return &chain{
		spec:     order.Spec,
		logLevel: order.Sender.LogLevel,
		store:    store,
		planner:  planner,
		chooser:  planner.Chooser(order.Spec), // A queued message gets another at its turn.
		self:     self,
		meter:    watch.NewMeter(order.Spec),
	}, nil
}

// giveUpStart lets go of all that a start has taken, after an error. A new worktree goes too, since no CLI has been in it.
func (c *chain) giveUpStart(ctx context.Context) {
	if c.spec.Worktree && c.workspace != nil {
		_ = c.workspace.Remove(context.WithoutCancel(ctx)) // Prune deletes what stays behind.
	}
	c.workspace.Release()
	c.directCopy.Release()
	c.workspace, c.directCopy = nil, nil
	c.leavePlace()
}

// startFirst records the first attempt.
func (c *chain) startFirst(ctx context.Context, f *folder) (*attempt, error) {
	c.chooser = c.planner.Chooser(c.spec)
	next, err := c.chooser.Next(ctx)
	if err != nil {
		return nil, err
	}
	c.timeout = c.spec.TimeoutOn(next.Runtime.Settings.Timeout.Duration)
	parent, err := plan.Parent(c.spec)
	if err != nil {
		return nil, err
	}
	if err := c.goOnFrom(ctx, parent); err != nil {
		return nil, err
	}
	var asked prompt
	if c.spec.Again {
		journal, lock, err := claim.Extend(c.store, *parent, f.id)
		if err != nil {
			return nil, err
		}
		defer lock.Close()
		c.hasNewSetup = c.spec.Setup != "" && c.spec.Setup != journal.Task.Setup
		asked = promptAfter(*parent, journal, session.Dir(c.store.Home, parent.ID), c.spec, prompt{})
	}
	began := time.Now()
	if err := c.enterWorkspace(ctx, f, parent); err != nil {
		return nil, err
	}
	c.deadline = began.Add(c.timeout)
	var first *attempt
	passedOver, err := c.chooser.FirstFit(ctx, next, func(next plan.Choice) (err error) {
		first, err = c.start(ctx, f, plan.Input{Parent: parent}, next, asked)
		return err
	})
	if err != nil {
		return nil, err
	}
	first.announce(passedOver...)
	if c.workspace != nil {
		first.announce(c.workspace.Notes...)
	}
	return first, nil
}

// goOnFrom takes over what is known of the files. In the user's own, an edit to a protected one is doubted until a turn has succeeded.
func (c *chain) goOnFrom(ctx context.Context, parent *session.Record) error {
	if c.isIdle = parent == nil; parent == nil || parent.Format == 0 || !parent.IsTask() && c.spec.Check == "" {
		return nil
	}
	turns, err := c.store.Turns(*parent)
	if err != nil {
		return err
	}
	// A message that was queued is a turn already, and so are those behind it.
	turns = slices.DeleteFunc(turns, func(turn session.Record) bool { return turn.Status == session.Running && turn.ID != parent.ID })
	last := turns[len(turns)-1]
	if c.verdictBefore = last.Verdict; c.spec.InheritsWorktree || c.spec.Check == "" {
		return nil
	}
	journal, err := c.store.JournalOf(last)
	if c.isIdle = journal.IsIdle; err == nil && !last.Succeeded() {
		c.baseline, err = protect.BaselineOf(ctx, c.store.Home, last, c.spec.Commands)
	}
	return err
}

// start plans and records an attempt in a claimed folder. It completes in from the chain.
func (c *chain) start(ctx context.Context, f *folder, in plan.Input, next plan.Choice, asked prompt) (*attempt, error) {
	in.Runtime = next.Runtime
	in.Runtime.Until = c.deadline
	in.Queued = c.queued
	in.Spec = c.spec
	in.Spec.UUID = f.uuid
	in.Spec.Prompt = cmp.Or(asked.text, c.spec.Prompt)
	in.ByApx, in.Log = asked.byApx, asked.log
	exhausted := c.meter.Exhausted()
	if exhausted == nil {
		in.Spent = c.meter.Spent()
	}
	in.Timeout = c.timeout
	in.Folders = c.store.Home
	in.Workspace = c.workspace
	if c.workspace != nil {
		if err := c.workspace.AddRun(ctx, f.id); err != nil {
			return nil, claim.Unwritable(c.store.Home, err)
		}
	}
	redact := c.store.Home.Secrets(in.Runtime.Env()).Redact
	in.Runtime.OnFailure = func(err error) { f.log.Warn("the plugin failed", "error", redact(err.Error())) }
	var survey func() *survey
	if c.copy() != nil || !in.IsConfined() { // Otherwise it may be about to get a copy.
		survey = c.beginSurvey(ctx, in.Retry != nil || in.Fallback)
	}
	p, err := c.planner.Make(ctx, in)
	if err != nil {
		c.removeEmptyThread(f.id)
		return nil, err
	}
	if c.spec.OnlyCheck { // It holds for this attempt alone, which needs no quota and no budget.
		next.Wait, exhausted = nil, nil
	}
	p.Obstacle = cmp.Or(p.Obstacle, (*sdk.Failure)(exhausted))
	c.meter.Note(f.dir)
	a := c.newAttempt(f, p)
	if p.Obstacle != nil && p.Obstacle.Kind == sdk.KindPlugin && !time.Now().Before(c.deadline) {
		a.Journal.End = sdk.EndTimeout
	}
	a.survey = survey
	a.workspace = c.workspace
	a.asked = asked
	a.quotaWait = next.Wait
	if err = c.useCopy(ctx, a); err == nil {
		err = c.record(ctx, a)
	}
	if err != nil {
		p.Close()
		c.removeEmptyThread(f.id)
		return nil, err
	}
	c.spec.OnlyCheck = false
	return a, nil
}

func (c *chain) newAttempt(f *folder, p *plan.Plan) *attempt {
	a := &attempt{folder: f, store: c.store, Attempt: watch.Attempt{Plan: p, Record: p.Record, Journal: p.Journal, Log: f.log, Meter: &c.meter}}
	a.noteInRecord(slices.Concat(c.spec.Warnings, p.Warnings))
	a.Journal.Supervisor = c.self
	return a
}

// record gives an attempt its first record, which says what it has to wait for. After an error there is none.
func (c *chain) record(ctx context.Context, a *attempt) error {
	if a.quotaWait != nil || c.placeOn != a.Record.Runtime { // A chain keeps its place while it stays on one runtime.
		c.leavePlace()
	}
	switch {
	case a.Plan.Obstacle != nil:
	case a.quotaWait != nil:
		a.Record.WaitingFor, a.Record.ResetsAt = session.ForQuota, new(a.quotaWait.Reset.UTC().Truncate(time.Millisecond))
	default:
		if err := c.takeSlot(ctx, a, slot.Seeker.TryTake); errors.Is(err, slot.ErrFull) {
			a.Record.WaitingFor = session.ForSlot
		} else if err != nil {
			return claim.Unwritable(a.home, err)
		}
	}
	return a.open(ctx, c.queued == nil)
}

// removeEmptyThread undoes the planning of an attempt that never started. A thread that holds anything is an earlier run's.
func (c *chain) removeEmptyThread(id string) {
	_ = os.Remove(string(session.ThreadOf(c.store.Home, id)))
}

// finish sees the chain through from its first attempt. It returns the outcome of the last, and whether that is saved.
func (c *chain) finish(ctx context.Context, a *attempt) (ended run.Chain, saved bool) {
	var earlier []session.Record
	c.firstDir = a.dir
	for {
		c.takeSteps(ctx, a)
		// Before this attempt's final write, so that no reader takes its failure for the end of the chain.
		next := c.goOn(ctx, a)
		if next == nil {
			break
		}
		a.save()
		a.release()
		earlier = append(earlier, a.Record)
		a = next
	}
	// Whoever sees the final record may want to apply the change, or start another run, at once.
	c.deliver(ctx, a)
	c.leaveWorkspace(ctx, a)
	c.leavePlace()
	saved = a.save()
	a.release()
	ended = run.NewChain(a.Record, a.Journal)
	ended.Earlier = earlier
	c.callHook(ctx, a)
	return ended, saved
}

// callHook comes after the attempt is released, so that on_end can read it and go on from it. A failure is a warning in its journal.
func (c *chain) callHook(ctx context.Context, a *attempt) {
	started, err := hook.Start(c.store.Home, a.Record)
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
