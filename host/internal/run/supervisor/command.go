package supervisor

// The user's own commands around a CLI: the setup and the check.

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/check"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// setUp runs a setup in the attempt's worktree, and puts a failure in the journal. What it writes is no part of the change.
func (c *chain) setUp(ctx context.Context, a *attempt) {
	a.Journal.Setup = &session.Command{}
	a.Events.Notice("setting up")
	fault, err := a.runCommand(ctx, c.spec, check.Command{Name: "setup", Script: c.setup(), Log: a.dir.SetupLog()}, a.Journal.Setup)
	if err == nil && fault == "" {
		accepting, cancel := withGitDeadline(ctx, a.Journal.Timeout)
		defer cancel()
		if err = a.workspace.AcceptSetup(accepting); err == nil {
			return
		}
	}
	a.undoCommand(ctx)
	if ctx.Err() != nil {
		return
	}
	message := "the setup " + fault
	if err != nil {
		message = "the setup could not be run: " + err.Error()
	} else if output := session.TailOf(a.dir.SetupLog(), 400, a.Plan.Redact); strings.TrimSpace(output) != "" {
		message += ": " + plain.Line(output, 400)
	}
	a.Journal.Failure = &session.Failure{
		Kind:    session.KindSetup,
		Message: message,
		Hint:    fmt.Sprintf("its output is in %s; mend the cause, and run `apx session retry %s`", home.Abbreviate(a.dir.SetupLog()), a.id),
	}
}

// check runs the spec's check, and puts its verdict in the journal.
// In a worktree, what it writes is no part of the change, and is undone before the next attempt or at the chain's end.
func (c *chain) check(ctx context.Context, a *attempt) {
	defer a.concluder().AddCheck(session.Cancelled)
	if ctx.Err() != nil {
		return
	}
	a.Journal.Check = &session.Command{}
	a.Events.Notice("checking")
	fault, err := a.runCommand(ctx, c.spec, check.Command{Name: "check", Script: c.spec.Check, Log: a.dir.CheckLog()}, a.Journal.Check)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		a.Journal.Check.Error = a.Plan.Redact(err.Error())
	case fault != "":
		a.Journal.Check.Passed = new(false)
		a.Journal.Check.Fault = fault
		a.Events.Notice("the check " + fault)
	default:
		a.Journal.Check.Passed = new(true)
		a.Events.Notice("the check passed")
	}
	a.SaveJournal()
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
	bounded, cancel := withGitDeadline(context.WithoutCancel(ctx), a.Journal.Timeout)
	stopWatching := context.AfterFunc(ctx, func() { time.AfterFunc(run.KillGrace, cancel) })
	return bounded, func() {
		stopWatching()
		cancel()
	}
}

// withGitDeadline bounds the work around a program, which a filter of the user's can hang. A short timeout is meant for the program alone.
func withGitDeadline(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	limit := max(timeout, time.Minute)
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("git did not finish in %s", limit))
}

// runCommand completes a command from the attempt, runs it, and keeps its state in the journal.
// The record is not final meanwhile, so if the supervisor dies, a recovery stops the command and undoes it.
func (a *attempt) runCommand(ctx context.Context, spec run.Spec, c check.Command, state *session.Command) (fault string, err error) {
	defer func() { state.Ended = true }()
	if err := a.dir.SaveJournal(a.Journal); err != nil {
		return "", err
	}
	if a.workspace != nil {
		preparing, cancel := withGitDeadline(ctx, a.Journal.Timeout)
		defer cancel()
		if err := a.workspace.Checkpoint(preparing); err != nil {
			return "", err
		}
	}
	c.Dir, c.InWorktree, c.Sandbox = a.Record.Cwd, a.workspace != nil, a.Plan.Sandbox
	c.For, c.Limits, c.Timeout = a.id, enclosing.Limits{Depth: spec.Depth, Level: spec.Ceiling.Level}, a.Journal.Timeout
	c.Redact, c.Variables, c.Notice, c.Warn = a.Plan.Redact, a.withGivenVariables, a.Events.Notice, a.Warn
	c.Started = func(id process.ID) {
		state.Process = id
		a.SaveJournal()
		a.log.Info(c.Name+" started", "pid", id.PID)
	}
	result, err := c.Run(ctx)
	a.log.Info(c.Name+" ended", "fault", result.Fault)
	if result.Fault != "" {
		a.Journal.CutShort = result.WasKilled
	}
	return result.Fault, err
}
