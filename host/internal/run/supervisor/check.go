package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// checkGrace is the time between SIGTERM and SIGKILL for a check, whose work is thrown away.
const checkGrace = time.Second

// check runs the spec's check in the worktree, and puts its verdict in the journal. What it writes is no part of the change.
// The record is not final until this returns, so if the supervisor dies meanwhile, a recovery stops the check and undoes it.
func (a *attempt) check(ctx context.Context, spec run.Spec, workspace *plan.Workspace) {
	a.journal.Check = &session.Check{}
	a.events.Notice("checking")
	failure := a.runCheck(ctx, spec, workspace)
	a.log.Info("check ended", "passed", failure == nil)
	if ctx.Err() == nil {
		a.journal.Check.Passed = new(failure == nil)
	}
	if ctx.Err() == nil && failure != nil {
		a.warn(fmt.Sprintf("%s: %v; its output is in %s", a.record.Runtime, failure, home.Abbreviate(a.dir.CheckLog())))
	}
	a.journal.Check.Ended = true
	a.saveJournal()
	if err := a.undoCheck(ctx, workspace); err != nil {
		a.warn(fmt.Sprintf("%s: %v", a.record.Runtime, err))
	}
}

// undoCheck goes on for a moment after a cancel. If it is cut short, the checkpoint still keeps what the check wrote out of the change.
func (a *attempt) undoCheck(ctx context.Context, workspace *plan.Workspace) error {
	undoing, cancel := a.withGitDeadline(context.WithoutCancel(ctx))
	defer cancel()
	stopWatching := context.AfterFunc(ctx, func() { time.AfterFunc(run.KillGrace, cancel) })
	defer stopWatching()
	return workspace.Rollback(undoing)
}

// withGitDeadline bounds the work around a check, which a filter of the user's can hang. A short timeout is meant for the check alone.
func (a *attempt) withGitDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := max(a.journal.Timeout, time.Minute)
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("git did not finish in %s", limit))
}

// runCheck returns why the check did not pass, once none of its processes is left.
func (a *attempt) runCheck(ctx context.Context, spec run.Spec, workspace *plan.Workspace) error {
	if err := a.dir.SaveJournal(a.journal); err != nil {
		return fmt.Errorf("the check was not run: %w", err)
	}
	preparing, cancel := a.withGitDeadline(ctx)
	defer cancel()
	if err := workspace.Checkpoint(preparing); err != nil {
		return fmt.Errorf("the check was not run: %w", err)
	}
	child, err := a.startCheck(spec)
	if err != nil {
		return fmt.Errorf("the check was not run: %w", err)
	}
	a.journal.Check.Process = child.ID
	a.saveJournal()
	a.log.Info("check started", "pid", child.ID.PID)

	var failure error
	select {
	case <-child.Ended():
		if child.Exit().Code != 0 {
			failure = errors.New("the check failed")
		}
	case <-time.After(a.journal.Timeout):
		failure = fmt.Errorf("the check did not finish in %s", a.journal.Timeout)
	case <-ctx.Done():
		failure = ctx.Err()
	}
	if err := enclosing.CheckTree(a.id, a.journal).Stop(checkGrace); err != nil {
		a.warn(fmt.Sprintf("some of the check's processes may still be running: %v", err))
	}
	return failure
}

func (a *attempt) startCheck(spec run.Spec) (*executor.Child, error) {
	output, err := os.OpenFile(a.dir.CheckLog(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, files.PrivateFile)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, process.SpareVariable+"=") })
	env = append(env, "PWD="+a.record.Cwd)
	env = append(env, enclosing.CheckVariables(a.id, spec)...)
	return executor.Start(executor.Command{
		Path:   "/bin/sh",
		Args:   []string{"-c", spec.Check},
		Dir:    a.record.Cwd,
		Env:    env,
		Stdout: output,
		Stderr: output,
	})
}
