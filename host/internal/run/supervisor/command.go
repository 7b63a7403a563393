package supervisor

// The user's own commands around a CLI: the setup and the check.

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/session"
)

const (
	// commandGrace is the time between SIGTERM and SIGKILL for a command, whose work is thrown away.
	commandGrace = time.Second
	// logInterval is how often the size of its output is looked at.
	logInterval = 250 * time.Millisecond
)

// command is a setup or a check that is about to run.
type command struct {
	// name is "setup" or "check".
	name, script, log string
	// state is in the attempt's journal.
	state *session.Command
}

// setUp runs the spec's setup in a worktree, and puts a failure in the journal. What it writes is no part of the change.
func (a *attempt) setUp(ctx context.Context, spec run.Spec, workspace *plan.Workspace) {
	a.journal.Setup = &session.Command{}
	a.events.Notice("setting up")
	fault, err := a.runCommand(ctx, spec, workspace, command{"setup", spec.Setup, a.dir.SetupLog(), a.journal.Setup})
	if err == nil && fault == "" {
		accepting, cancel := a.withGitDeadline(ctx)
		defer cancel()
		if err = workspace.AcceptSetup(accepting); err == nil {
			return
		}
	}
	a.undoCommand(ctx, workspace)
	if ctx.Err() != nil {
		return
	}
	message := "the setup " + fault
	if err != nil {
		message = "the setup could not be run: " + err.Error()
	} else if output := session.TailOf(a.dir.SetupLog(), 400, a.plan.Redact); strings.TrimSpace(output) != "" {
		message += ": " + plain.Line(output, 400)
	}
	a.journal.Failure = &session.Failure{
		Kind:    session.KindSetup,
		Message: message,
		Hint:    fmt.Sprintf("its output is in %s; mend the cause, and run `apx session retry %s`", home.Abbreviate(a.dir.SetupLog()), a.id),
	}
}

// check runs the spec's check, and puts its verdict in the journal. In a worktree, what it writes is no part of the change.
func (a *attempt) check(ctx context.Context, spec run.Spec, workspace *plan.Workspace) {
	a.journal.Check = &session.Command{}
	a.events.Notice("checking")
	fault, err := a.runCommand(ctx, spec, workspace, command{"check", spec.Check, a.dir.CheckLog(), a.journal.Check})
	switch {
	case ctx.Err() != nil:
	case err != nil:
		a.journal.Check.Error = a.plan.Redact(err.Error())
	case fault != "":
		a.journal.Check.Passed = new(false)
		a.journal.Check.Fault = fault
		a.events.Notice("the check " + fault)
	default:
		a.journal.Check.Passed = new(true)
		a.events.Notice("the check passed")
	}
	a.saveJournal()
	a.undoCommand(ctx, workspace)
}

// undoCommand goes on for a moment after a cancel. If it is cut short, the checkpoint still keeps what was written out of the change.
func (a *attempt) undoCommand(ctx context.Context, workspace *plan.Workspace) {
	if workspace == nil {
		return
	}
	undoing, cancel := a.withGitDeadline(context.WithoutCancel(ctx))
	defer cancel()
	stopWatching := context.AfterFunc(ctx, func() { time.AfterFunc(run.KillGrace, cancel) })
	defer stopWatching()
	if err := workspace.Rollback(undoing); err != nil {
		a.warn(fmt.Sprintf("%s: %v", a.record.Runtime, err))
	}
}

// withGitDeadline bounds the work around a command, which a filter of the user's can hang. A short timeout is meant for the command alone.
func (a *attempt) withGitDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := max(a.journal.Timeout, time.Minute)
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("git did not finish in %s", limit))
}

// runCommand returns once none of a command's processes is left. fault says how it failed, and an error that it did not run to its end.
// The record is not final meanwhile, so if the supervisor dies, a recovery stops the command and undoes it.
func (a *attempt) runCommand(ctx context.Context, spec run.Spec, workspace *plan.Workspace, c command) (fault string, err error) {
	defer func() { c.state.Ended = true }()
	if err := a.dir.SaveJournal(a.journal); err != nil {
		return "", err
	}
	if workspace != nil {
		preparing, cancel := a.withGitDeadline(ctx)
		defer cancel()
		if err := workspace.Checkpoint(preparing); err != nil {
			return "", err
		}
	}
	defer a.sweep()
	child, err := a.startCommand(spec, c)
	if err != nil {
		return "", err
	}
	c.state.Process = child.ID
	a.saveJournal()
	a.log.Info(c.name+" started", "pid", child.ID.PID)

	fault, err = a.awaitCommand(ctx, child, c)
	if err := enclosing.CommandTree(a.id, a.journal, c.state).Stop(commandGrace); err != nil {
		a.warn(fmt.Sprintf("some of the %s's processes may still be running: %v", c.name, err))
	}
	a.log.Info(c.name+" ended", "fault", fault)
	if err := session.TidyLog(c.log, a.plan.Redact); err != nil {
		a.log.Warn("a command's log cannot be tidied", "error", err)
	}
	return fault, err
}

// awaitCommand returns when a command has ended, or has to be stopped.
func (a *attempt) awaitCommand(ctx context.Context, child *executor.Child, c command) (fault string, err error) {
	timeout := time.After(a.journal.Timeout)
	for files.Size(c.log) <= maxOutput {
		select {
		case <-child.Ended():
			exit := child.Exit()
			if exit.Code == 0 {
				return "", nil
			}
			a.journal.CutShort = wasKilled(exit)
			return fmt.Sprintf("failed (%v)", exit), nil
		case <-timeout:
			fault = fmt.Sprintf("did not finish in %s", a.journal.Timeout)
			a.warn("the " + c.name + " " + fault + "; --timeout gives it longer")
			return fault, nil
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(logInterval):
		}
	}
	fault = "printed more than 2 GiB, which is the limit"
	a.warn("the " + c.name + " " + fault)
	return fault, nil
}

// wasKilled tells that something outside ended a program, such as a shutdown. A shell reports that as 128 plus the signal.
func wasKilled(exit executor.Exit) bool {
	isCause := func(signal syscall.Signal) bool { return exit.Signal == signal || exit.Code == 128+int(signal) }
	return slices.ContainsFunc([]syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGHUP}, isCause)
}

func (a *attempt) startCommand(spec run.Spec, c command) (*executor.Child, error) {
	output, err := os.OpenFile(c.log, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, files.PrivateFile)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	return a.spawnCommand(executor.Command{
		Path:   "/bin/sh",
		Args:   []string{"-c", c.script},
		Dir:    a.record.Cwd,
		Env:    append(enclosing.CheckVariables(a.id, spec), "PWD="+a.record.Cwd),
		Stdout: output,
		Stderr: output,
	})
}
