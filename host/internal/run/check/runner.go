// Package check runs the user's own commands on a folder, a setup and a check, and gives the verdict. It needs no attempt and no model.
package check

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/confine"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/internal/probe"
)

const (
	// Grace is the time between SIGTERM and SIGKILL for a command, whose work is thrown away.
	Grace = time.Second
	// logInterval is how often the size of its output is looked at.
	logInterval = 250 * time.Millisecond
)

// Runner runs commands in one folder.
type Runner struct {
	Home home.Home
	Dir  string
	// Worktree is nil in the user's own files. The caller has its claim, and rolls it back in the end.
	Worktree *worktree.Worktree
	// Logs is the folder for each command's output, which Redact blanks when it has ended.
	Logs   session.RunDir
	Redact func(string) string
	// For is the id of the run that they belong to, by which their processes are found. Limits bind any run that they start.
	For     string
	Limits  enclosing.Limits
	Timeout time.Duration
	// Sandbox is nil for commands that run unconfined.
	Sandbox *confine.Confinement
	// Forge, if set, names the tokens that they do not get.
	Forge *run.Forge
	// Variables, if set, adds to their environment.
	Variables func(env []string) []string
	// Started, if set, is told of each process. Notice is told what is going on, and Warn what the user should know.
	Started      func(process.ID)
	Notice, Warn func(string)
}

// command is one run of a setup or a check.
type command struct {
	// name is "setup" or "check".
	name, script, log string
	variables         []string
	// setup is the one that a check in a worktree needs again if the run has added packages.
	setup string
}

// Result is how a command that ran to its end has done.
type Result struct {
	// Fault says how it failed, in words that follow its name. It is empty if it passed.
	Fault string
	// Lack is set if it failed for want of something that no work on the code supplies.
	Lack Lack
	exit executor.Exit
}

// WasKilled tells that something outside may have ended it, such as a shutdown.
func (r Result) WasKilled() bool { return r.exit.WasKilled() }

// SetUp runs a setup in the worktree. What it writes is no part of the change, and stays only if it passes.
func (r Runner) SetUp(ctx context.Context, script string) (Result, error) {
	if err := r.refuseInstallInCheckout(script); err != nil {
		return Result{}, err
	}
	if err := r.withGit(ctx, r.Worktree.Checkpoint); err != nil {
		return Result{}, err
	}
	result, err := r.run(ctx, command{name: "setup", script: script, log: r.Logs.SetupLog()})
	if err != nil || result.Fault != "" {
		return result, err
	}
	if r.Redact(script) != script { // A secret is not stored.
		script = ""
	}
	return result, cmp.Or(r.Worktree.NoteSetup(script), r.withGit(ctx, r.Worktree.AcceptSetup))
}

// WithGitDeadline bounds the work around a program, which a filter of the user's can hang. A short timeout is meant for the program alone.
func WithGitDeadline(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	limit := max(timeout, time.Minute)
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("git did not finish in %s", limit))
}

func (r Runner) withGit(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := WithGitDeadline(ctx, r.Timeout)
	defer cancel()
	return step(ctx)
}

// run returns once none of the command's processes is left. An error means that it did not run to its end.
func (r Runner) run(ctx context.Context, c command) (Result, error) {
	child, err := r.start(ctx, c)
	if err != nil {
		r.leaveSandbox(ctx)
		return Result{}, err
	}
	if r.Started != nil {
		r.Started(child.ID)
	}
	result, err := r.await(ctx, c, child)
	if err := enclosing.CommandTree(r.For, r.Timeout, child.ID).Stop(Grace); err != nil {
		r.Warn(fmt.Sprintf("some of the %s's processes may still be running: %v", c.name, err))
	}
	r.leaveSandbox(ctx)
	if err := session.TidyLog(c.log, r.Redact); err != nil {
		r.Warn(fmt.Sprintf("secrets may be left in %s: %v", c.log, err))
	}
	if result.exit.Code > 0 {
		result.Lack = r.lackOf(ctx, c, result.exit.Code)
	}
	if result.exit.Code > 0 && r.Sandbox != nil {
		r.Sandbox.NoteMissing(session.TailOf(c.log, 64<<10, r.Redact))
	}
	return result, err
}

// leaveSandbox comes before anything looks at what a command has written.
func (r Runner) leaveSandbox(ctx context.Context) {
	if r.Sandbox == nil {
		return
	}
	if err := r.withGit(context.WithoutCancel(ctx), r.Sandbox.Finish); err != nil {
		r.Warn(err.Error())
	}
}

// place returns where the command finds one of the user's own paths: in the direct copy, if there is one.
func (r Runner) place(path string) string {
	if r.Sandbox == nil || r.Sandbox.Copy == nil {
		return path
	}
	return r.Sandbox.Copy.Place(path)
}

func (r Runner) start(ctx context.Context, c command) (*executor.Child, error) {
	variables := plugin.Environment()
	delete(variables, process.SpareVariable)
	if r.Sandbox != nil {
		variables = r.Sandbox.CommandVariables()
	} else if r.Worktree != nil {
		if err := r.Worktree.Redirection().Apply(variables); err != nil {
			return nil, err
		}
	}
	r.Forge.Withhold(variables)
	if c.name == "check" {
		r.putSourcesBeforeBuilds(c.script, variables)
	}
	env := slices.Concat(probe.Environ(variables), enclosing.CheckVariables(r.For, r.Limits), []string{"PWD=" + r.Dir}, c.variables)
	if r.Variables != nil {
		env = r.Variables(env)
	}
	output, err := os.OpenFile(c.log, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, files.PrivateFile)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	program := executor.Command{Path: "/bin/sh", Args: []string{"-c", c.script}, Dir: r.Dir, Env: env, Stdout: output, Stderr: output}
	if r.Sandbox != nil {
		return r.Sandbox.StartCommand(ctx, program, c.name == "setup", r.Notice)
	}
	return executor.Start(program)
}

// await returns when the command has ended, or has to be stopped.
func (r Runner) await(ctx context.Context, c command, child *executor.Child) (Result, error) {
	timeout := time.After(r.Timeout)
	for files.Size(c.log) <= run.MaxOutput {
		select {
		case <-child.Ended():
			if exit := child.Exit(); exit.Code != 0 {
				return Result{Fault: fmt.Sprintf("failed (%v)", exit), exit: exit}, nil
			}
			return Result{}, nil
		case <-timeout:
			fault := fmt.Sprintf("did not finish in %s", r.Timeout)
			r.Warn("the " + c.name + " " + fault + "; --timeout gives it longer")
			return Result{Fault: fault}, nil
		case <-ctx.Done():
			return Result{}, ctx.Err()
		case <-time.After(logInterval):
		}
	}
	const fault = "printed more than 2 GiB, which is the limit"
	r.Warn("the " + c.name + " " + fault)
	return Result{Fault: fault}, nil
}
