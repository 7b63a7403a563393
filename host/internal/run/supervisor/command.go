package supervisor

// The user's own commands around a CLI: the setup and the check.

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/health"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/check"
	"github.com/apx-runtimes/apx/host/internal/run/claim"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/run/protect"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// runner returns one for the attempt, which keeps the state of each command in the journal.
// The record is not final meanwhile, so if the supervisor dies, a recovery stops the command and undoes it.
func (c *chain) runner(a *attempt, state *session.Command) check.Runner {
	return check.Runner{
		Home: a.home, Dir: a.Record.Cwd, Worktree: a.workspace, Logs: a.dir, Redact: a.Plan.Redact, Sandbox: a.Plan.Sandbox,
		For: a.id, Limits: enclosing.Limits{Depth: c.spec.Depth, Level: c.spec.Ceiling.Level}, Timeout: a.Journal.Timeout,
		Forge: c.spec.Options.Forge, Variables: a.withGivenVariables, Notice: a.Events.Notice, Warn: a.Warn,
		Started: func(id process.ID) {
			state.Process = id
			a.SaveJournal()
			a.log.Info("command started", "pid", id.PID)
		},
	}
}

// setUp runs a setup in the attempt's worktree, and puts a failure in the journal.
func (c *chain) setUp(ctx context.Context, a *attempt) {
	a.Journal.Setup = &session.Command{}
	a.Events.Notice("setting up")
	var result check.Result
	err := a.dir.SaveJournal(a.Journal)
	if err == nil {
		result, err = c.runner(a, a.Journal.Setup).SetUp(ctx, c.setup())
	}
	a.Journal.Setup.Ended, c.hasNewSetup = true, false
	if err == nil && result.Fault == "" {
		return
	}
	a.Journal.CutShort = result.WasKilled()
	a.noteIfMachine(err)
	a.undoCommand(ctx)
	if ctx.Err() != nil {
		return
	}
	message := "the setup " + result.Fault
	if err != nil {
		message = "the setup could not be run: " + err.Error()
	} else if a.Record.Missing = result.Lack.Name; result.Lack.Name != "" {
		message += ": " + result.Lack.Problem
	} else if output := session.TailOf(a.dir.SetupLog(), 400, a.Plan.Redact); strings.TrimSpace(output) != "" {
		message += ": " + plain.Line(output, 400)
	}
	a.Journal.Failure = &session.Failure{
		Kind:    session.KindSetup,
		Message: message,
		Hint:    fmt.Sprintf("its output is in %s; %s, and run `apx session retry %s`", home.Abbreviate(a.dir.SetupLog()), cmp.Or(result.Lack.Cure, "mend the cause"), a.id),
	}
}

// prepareCheck fails an attempt whose check could not be believed, before the model is paid. In the user's own files, it notes how
// the protected ones stand.
func (c *chain) prepareCheck(ctx context.Context, a *attempt) {
	err := c.runner(a, nil).Obstacle(ctx, c.spec.Commands)
	if err == nil && a.workspace == nil {
		err = c.keepBaseline(ctx, a)
	}
	if err != nil && ctx.Err() == nil {
		a.noteIfMachine(err)
		message, hint, _ := strings.Cut(err.Error(), "; ")
		a.Journal.Failure = &session.Failure{Kind: session.KindSetup, Message: message, Hint: hint}
	}
}

// keepBaseline goes on with that of the attempt before, unless that has succeeded, so that an edit is doubted until it is undone.
func (c *chain) keepBaseline(ctx context.Context, a *attempt) (err error) {
	if c.baseline == nil {
		c.baseline = new(protect.Baseline)
		*c.baseline, err = protect.TakeBaseline(ctx, c.spec.Commands, a.Record.Cwd)
	}
	return cmp.Or(err, claim.Unwritable(a.home, c.baseline.Save(a.dir)))
}

// stopLeftovers ends what has been left running in a worktree, which could hold the check's port or go on writing.
func (c *chain) stopLeftovers(_ context.Context, a *attempt) {
	c.runner(a, nil).StopLeftovers()
	if a.CLI == nil {
		return
	}
	if err := a.StopProcesses(check.Grace); err != nil {
		a.Warn(fmt.Sprintf("some of what it has left running may still be there: %v", err))
	}
	process.ReapOrphans(a.CLI.ID.PID) // A check would take a zombie's pid for a server's.
}

// check runs the spec's check, and puts its verdict in the journal.
// In a worktree, what it writes is no part of the change, and is undone before the next attempt or at the chain's end.
func (c *chain) check(ctx context.Context, a *attempt) {
	defer a.concluder().AddCheck(session.Cancelled)
	if ctx.Err() != nil {
		return
	}
	state := &session.Command{}
	a.Journal.Check = state
	machine := health.StartWatch(a.home)
	defer machine.Stop()
	var judgement check.Judgement
	err := a.dir.SaveJournal(a.Journal)
	if err == nil {
		judgement, err = c.runner(a, state).Judge(ctx, c.spec.Commands, c.baseline)
	}
	state.Ended = true
	if err != nil || judgement.Fault != "" || judgement.Word() == session.NeedsReview { // On a full disk, that is no verdict.
		err = cmp.Or(machine.Fault(), err)
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		a.noteIfMachine(err)
		state.Error = a.Plan.Redact(err.Error())
	default:
		if a.workspace == nil {
			judgement.IsUnchanged = a.Journal.IsIdle
		}
		judgement.IsUnchanged = judgement.IsUnchanged && a.Record.Permission != sdk.ReadOnly
		a.Journal.Verdict, state.Fault, state.Error, state.Cure = judgement.Verdict, judgement.Fault, judgement.Lack.Problem, judgement.Lack.Cure
		state.IsProvisional = judgement.Word() == session.CheckFailed && (c.hasRetry(a) || judgement.WasKilled())
		a.Events.Notice("the check " + cmp.Or(judgement.Fault, "passed"))
	}
	a.SaveJournal()
}

// keepVerdict is for a turn with no check, such as a question, that has left the checked tree as it was.
func (c *chain) keepVerdict(_ context.Context, a *attempt) {
	a.Record.Verdict = c.verdictBefore
	a.Record.Outcome = a.Record.OwnOutcome()
	if !a.Record.Succeeded() {
		a.Journal.Hint = "it has changed nothing, so the last check's verdict stands"
	}
}

// undoCommand rolls the worktree back. If it is cut short, the checkpoint still keeps what was written out of the change.
func (a *attempt) undoCommand(ctx context.Context) {
	if a.workspace == nil {
		return
	}
	undoing, cancel := a.afterwards(ctx)
	defer cancel()
	if err := a.workspace.Rollback(undoing); err != nil {
		a.Warn(fmt.Sprintf("%s: %v", a.Record.Runtime, err))
	}
}

// afterwards is for git's work once a program has ended. It goes on for a moment after a cancel.
func (a *attempt) afterwards(ctx context.Context) (context.Context, context.CancelFunc) {
	bounded, cancel := check.WithGitDeadline(context.WithoutCancel(ctx), a.Journal.Timeout)
	stopWatching := context.AfterFunc(ctx, func() { time.AfterFunc(run.KillGrace, cancel) })
	return bounded, func() {
		stopWatching()
		cancel()
	}
}
