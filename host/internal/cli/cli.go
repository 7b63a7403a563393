// Package cli is the command line: each command parses, calls and prints.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/conclude"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/run/supervisor"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/host/internal/scope"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/spool"
)

// app is what every command's Run gets. Kong fills any further parameter of Run by calling the command's Provide method
// for that type, such as ProvideProject. If that fails, the command ends with its error.
type app struct {
	*console
	home     home.Home
	logLevel hclog.Level
	service  service.Service
}

// exitStatus is the error of a command that has already said what went wrong.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Main runs one command and returns its exit status.
func Main(args []string) int {
	git.LeaveEnclosingCommand()
	c := newConsole()
	var err error
	if len(args) == 1 && args[0] == run.SupervisorCommand {
		err = supervisor.Main()
	} else if len(args) == 1 && args[0] == batch.RunnerCommand {
		err = batch.RunnerMain(os.Stdin)
	} else if len(args) == 1 && args[0] == spool.Command {
		err = spool.Main()
	} else if len(args) == 1 && args[0] == conclude.ValidatorCommand {
		err = conclude.ValidatorMain(os.Stdin, os.Stdout)
	} else if len(args) > 1 && args[0] == sandbox.InitCommand {
		err = runAsInit(args[1:])
	} else if len(args) > 1 && args[0] == completeCommand {
		complete(c, args[1:])
	} else {
		err = dispatch(c, args)
	}
	if flushErr := c.stdout.Flush(); err == nil {
		err = flushErr
	}
	if status, said := errors.AsType[exitStatus](err); said || err == nil {
		return int(status)
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, syscall.EPIPE) {
		return fault.ExitCancelled
	}
	c.say("apx: %v", err)
	return fault.ExitStatus(err)
}

func dispatch(c *console, args []string) error {
	var root globalFlags
	parsed, err := parse(&root, args)
	if err != nil {
		return err
	}
	if parsed.Command() == "mcp" || strings.HasPrefix(parsed.Command(), "session answer") { // before APX_HOME is read
		enclosing.Rejoin()
	}
	h, err := home.Locate()
	if err != nil {
		return err
	}
	if err := refuseInSandbox(h, parsed.Command()); err != nil {
		return err
	}
	level := hclog.LevelFromString(root.LogLevel)
	return parsed.Run(&app{console: c, home: h, logLevel: level, service: service.New(h, request.ProcessCaller(), level, c.warnUnlessRepeated)})
}

// interruptible returns a context that Ctrl-C, SIGTERM and SIGHUP cancel, for a command that has to clean up.
func interruptible() (context.Context, context.CancelFunc) {
	signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	// A second later Ctrl-C works as usual again, for a user who will not wait for the clean-up.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })
	return ctx, stop
}

// projectFlag is for the commands that act on one project.
type projectFlag struct {
	Project string `placeholder:"NAME|ID|PATH" help:"Use this project, not the one that holds the current folder."`
}

func (f projectFlag) ProvideProject(a *app) (apc.Project, error) { return f.project(a) }

func (f projectFlag) project(a *app) (apc.Project, error) {
	cwd, err := workingDir()
	if err != nil {
		return apc.Project{}, err
	}
	return scope.ProjectAt(context.Background(), a.home, f.Project, cwd)
}

func workingDir() (string, error) {
	cwd, err := os.Getwd()
	if err != nil {
		return "", fault.Usage.Errorf("the current folder cannot be used (%w); change to one that exists", err)
	}
	return cwd, nil
}

// jsonFlag is for the commands that print data.
type jsonFlag struct {
	JSON bool `name:"json" help:"Print JSON."`
}
