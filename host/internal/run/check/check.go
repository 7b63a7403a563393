// Package check runs one of the user's own commands, a setup or a check, on a folder. It needs no attempt and no model.
package check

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
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/confine"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/probe"
)

const (
	// Grace is the time between SIGTERM and SIGKILL for a command, whose work is thrown away.
	Grace = time.Second
	// logInterval is how often the size of its output is looked at.
	logInterval = 250 * time.Millisecond
)

// Command is a setup or a check that is about to run.
type Command struct {
	// Name is "setup" or "check".
	Name, Script, Dir string
	// Log is the file for its output, which Redact blanks when it has ended.
	Log    string
	Redact func(string) string
	// For is the id of the run that it belongs to, by which its processes are found. Limits bind any run that it starts.
	For     string
	Limits  enclosing.Limits
	Timeout time.Duration
	// Sandbox is nil for a command that runs unconfined. In a worktree it can write at any level, as that is no part of the change.
	Sandbox    *confine.Confinement
	InWorktree bool
	// Variables, if set, adds to its environment.
	Variables func(env []string) []string
	// Started, if set, is told of its process. Notice is told what the sandbox refuses, and Warn what the user should know.
	Started      func(process.ID)
	Notice, Warn func(string)
}

// Result is how a command that ran to its end has done.
type Result struct {
	// Fault says how it failed, in words that follow its name. It is empty if it passed.
	Fault string
	// WasKilled tells that something outside ended it, such as a shutdown.
	WasKilled bool
}

// Run returns once none of the command's processes is left. An error means that it did not run to its end.
func (c Command) Run(ctx context.Context) (Result, error) {
	if c.Sandbox != nil {
		defer func() {
			if err := c.Sandbox.Sweep(); err != nil {
				c.Warn(err.Error())
			}
		}()
	}
	child, err := c.start()
	if err != nil {
		return Result{}, err
	}
	if c.Started != nil {
		c.Started(child.ID)
	}
	result, err := c.await(ctx, child)
	if err := enclosing.CommandTree(c.For, c.Timeout, child.ID).Stop(Grace); err != nil {
		c.Warn(fmt.Sprintf("some of the %s's processes may still be running: %v", c.Name, err))
	}
	if err := session.TidyLog(c.Log, c.Redact); err != nil {
		c.Warn(fmt.Sprintf("secrets may be left in %s: %v", c.Log, err))
	}
	return result, err
}

func (c Command) start() (*executor.Child, error) {
	output, err := os.OpenFile(c.Log, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, files.PrivateFile)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, process.SpareVariable+"=") })
	if c.Sandbox != nil {
		env = probe.Environ(c.Sandbox.CommandVariables())
	}
	env = slices.Concat(env, enclosing.CheckVariables(c.For, c.Limits), []string{"PWD=" + c.Dir})
	if c.Variables != nil {
		env = c.Variables(env)
	}
	command := executor.Command{Path: "/bin/sh", Args: []string{"-c", c.Script}, Dir: c.Dir, Env: env, Stdout: output, Stderr: output}
	if c.Sandbox != nil {
		return c.Sandbox.StartCommand(command, c.InWorktree, c.Notice)
	}
	return executor.Start(command)
}

// await returns when the command has ended, or has to be stopped.
func (c Command) await(ctx context.Context, child *executor.Child) (Result, error) {
	timeout := time.After(c.Timeout)
	for files.Size(c.Log) <= run.MaxOutput {
		select {
		case <-child.Ended():
			if exit := child.Exit(); exit.Code != 0 {
				return Result{Fault: fmt.Sprintf("failed (%v)", exit), WasKilled: WasKilled(exit)}, nil
			}
			return Result{}, nil
		case <-timeout:
			fault := fmt.Sprintf("did not finish in %s", c.Timeout)
			c.Warn("the " + c.Name + " " + fault + "; --timeout gives it longer")
			return Result{Fault: fault}, nil
		case <-ctx.Done():
			return Result{}, ctx.Err()
		case <-time.After(logInterval):
		}
	}
	const fault = "printed more than 2 GiB, which is the limit"
	c.Warn("the " + c.Name + " " + fault)
	return Result{Fault: fault}, nil
}

// WasKilled tells that something outside ended a program. A shell reports that as 128 plus the signal.
func WasKilled(exit executor.Exit) bool {
	isCause := func(signal syscall.Signal) bool { return exit.Signal == signal || exit.Code == 128+int(signal) }
	return slices.ContainsFunc([]syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGHUP}, isCause)
}
