package supervisor

import (
	"context"
	"time"

	"github.com/apx-runtimes/apx/host/internal/health"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// What happens to an attempt between its first record and its last.

// step is one thing that is done for an attempt. It leaves what has come of it in the attempt's journal or record.
type step struct {
	name string
	// phase is stored before the step begins, so that a recovery knows what to look for. Without one, the phase stays.
	phase session.Phase
	// isTimed tells that the step counts against the run's timeout.
	isTimed bool
	// isWait tells that the step does no work.
	isWait bool
	// isPrompt tells that the sender waits for the step, to learn whether the CLI could start.
	isPrompt bool
	// isDue is nil for a step that every attempt takes.
	isDue func(context.Context, *chain, *attempt) bool
	do    func(*chain, context.Context, *attempt)
}

func steps() []step {
	return []step{
		{name: "wait for quota", isWait: true, isDue: waitsForQuota, do: (*chain).awaitQuota},
		{name: "wait for a slot", isWait: true, isDue: waitsForSlot, do: (*chain).awaitSlot},
		{name: "set up", phase: session.SettingUp, isDue: needsSetup, do: (*chain).setUp},
		{name: "copy the files", isPrompt: true, isDue: needsDirectCopy, do: (*chain).makeDirectCopy},
		{name: "prepare the check", isPrompt: true, isDue: preparesCheck, do: (*chain).prepareCheck},
		{name: "start the CLI", phase: session.Working, isPrompt: true, isDue: startsCLI, do: (*chain).startCLI},
		{name: "watch the CLI", isTimed: true, do: (*chain).watch},
		{name: "stop what is left running", isDue: checksWorktree, do: (*chain).stopLeftovers},
		{name: "read its output", isTimed: true, do: (*chain).conclude},
		{name: "examine the machine", isDue: mayBeMachine, do: (*chain).examineMachine},
		{name: "check", phase: session.Checking, isDue: needsCheck, do: (*chain).check},
		{name: "keep the verdict", isDue: keepsVerdict, do: (*chain).keepVerdict},
	}
}

// canStart is false for an attempt that has failed or been cancelled before its CLI, and for one that never had its turn.
func canStart(ctx context.Context, _ *chain, a *attempt) bool {
	return ctx.Err() == nil && a.Journal.Failure == nil && a.Journal.Phase != session.Queued
}

func waitsForQuota(ctx context.Context, c *chain, a *attempt) bool {
	return canStart(ctx, c, a) && a.Record.WaitingFor == session.ForQuota
}

func waitsForSlot(ctx context.Context, c *chain, a *attempt) bool {
	return canStart(ctx, c, a) && a.Record.WaitingFor != ""
}

func needsSetup(ctx context.Context, c *chain, a *attempt) bool {
	return canStart(ctx, c, a) && c.setup() != ""
}

func needsDirectCopy(ctx context.Context, c *chain, a *attempt) bool {
	return canStart(ctx, c, a) && a.Plan.Sandbox != nil && a.copy == nil && a.Plan.Sandbox.NeedsCopy()
}

func preparesCheck(ctx context.Context, c *chain, a *attempt) bool {
	return canStart(ctx, c, a) && c.spec.Check != ""
}

func startsCLI(ctx context.Context, c *chain, a *attempt) bool {
	return canStart(ctx, c, a) && !a.Journal.OnlyCheck
}

func checksWorktree(_ context.Context, c *chain, a *attempt) bool {
	return c.spec.Check != "" && a.workspace != nil
}

func needsCheck(_ context.Context, c *chain, a *attempt) bool {
	return c.spec.Check != "" && a.Record.Status == session.Completed && a.Record.Blocked == ""
}

func keepsVerdict(_ context.Context, c *chain, a *attempt) bool {
	isSameTree := a.workspace != nil && a.workspace.Saved.To == c.verdictBefore.CheckedTree
	return c.spec.Check == "" && a.Record.OwnOutcome() == session.Done && isSameTree
}

// takeSteps takes those that are due, in order. The attempt's record is then complete, but not saved.
func (c *chain) takeSteps(ctx context.Context, a *attempt) {
	var worked time.Duration
	for _, s := range steps() {
		if s.isDue != nil && !s.isDue(ctx, c, a) {
			continue
		}
		if !s.isPrompt {
			c.reportStart()
		}
		if !s.isWait && a.Journal.WorkBegan.IsZero() {
			a.Journal.WorkBegan = session.Now()
		}
		if s.phase != "" {
			a.Journal.Phase = s.phase
			a.SaveJournal()
		}
		if !s.isWait && a.health == nil {
			a.health = health.StartWatch(a.home)
			defer a.health.Stop()
		}
		began := time.Now()
		s.do(c, ctx, a)
		took := time.Since(began)
		a.log.Info("step ended", "step", s.name, "took", took)
		if !s.isWait {
			worked += took
		}
		if !s.isTimed {
			c.deadline = c.deadline.Add(took)
		}
		if a.Journal.Phase.IsBeforeCLI() && !s.isPrompt { // The files may have changed meanwhile.
			a.survey = nil
		}
	}
	a.Journal.Worked = worked
	a.Record.WorkSeconds = a.Journal.WorkSeconds()
}
