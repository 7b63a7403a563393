package run

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/install"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// SupervisorCommand is the first argument that makes apx a supervisor.
const SupervisorCommand = "__supervise"

// Launcher starts and looks after the runs of one apx home.
type Launcher struct {
	Home     home.Home
	LogLevel hclog.Level
}

// Logger writes to stderr at the launcher's level.
func (l Launcher) Logger() hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Name: "apx", Level: l.LogLevel, Output: os.Stderr})
}

// Catalog returns the runtimes that the launcher can use in a project, whose root may be empty.
func (l Launcher) Catalog(projectRoot string) (*plugin.Catalog, error) {
	return plugin.Load(l.Home, projectRoot, l.Logger())
}

// Store returns the launcher's records. Reading one recovers its run if need be.
func (l Launcher) Store(warn func(error)) session.Store {
	return session.Store{Home: l.Home, Warn: warn, Settle: func(r session.Record) session.Record {
		settled, err := l.settle(r)
		if err != nil {
			warn(err)
		}
		return settled
	}}
}

// Outcome is a record with what a person should be told about it.
type Outcome struct {
	Record session.Record
	// Earlier has the attempts that failed before this one took over.
	Earlier []session.Record
	// Hint is what to do about a failure.
	Hint     string
	Warnings []string
}

// Switches says why each earlier attempt gave way to the next.
func (o Outcome) Switches() (reasons []string) {
	attempts := append(slices.Clone(o.Earlier), o.Record)
	for i, failed := range o.Earlier {
		reasons = append(reasons, fmt.Sprintf("%s failed (%s), so %s took over as %s: %s", failed.Runtime, failed.ErrorKind, attempts[i+1].Runtime, attempts[i+1].ID, failed.Error))
	}
	return reasons
}

// report is what a supervisor tells its launcher: first that the run has started or why not,
// and later the outcome, but only if that could not be saved.
type report struct {
	Outcome   Outcome
	Stillborn bool
	Error     *fault.Error
}

// Run is a run that this process started.
type Run struct {
	// Outcome is how the run stood when it started.
	Outcome
	// Stillborn tells that the CLI could not be started, so that Wait will not have to wait.
	Stillborn bool

	launcher   Launcher
	supervisor *os.Process
	pipe       *os.File
	reports    *json.Decoder
}

// Start hands a request to a new supervisor, and returns once the run has a record.
// Cancelling ctx calls off the start; after that the run goes on whatever becomes of this process.
// The caller must call Wait or Release.
func (l Launcher) Start(ctx context.Context, request Request) (*Run, error) {
	o, err := l.order(request, false)
	if err != nil {
		return nil, err
	}
	r, err := l.spawn(o)
	if err != nil {
		return nil, fmt.Errorf("the run's supervisor did not start: %w", err)
	}
	defer context.AfterFunc(ctx, r.Cancel)()
	var first report
	switch err = r.reports.Decode(&first); {
	case err == nil && first.Error == nil:
		r.Outcome, r.Stillborn = first.Outcome, first.Stillborn
		return r, nil
	case ctx.Err() != nil:
		err = ctx.Err()
	case err == nil:
		err = first.Error
	default:
		err = errors.New("the run's supervisor died as the run was starting; `apx session list` shows whether it did start")
	}
	r.Release()
	return nil, err
}

func (l Launcher) spawn(o order) (*Run, error) {
	self, err := install.Current()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	pipe, supervisorsEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer supervisorsEnd.Close()
	cmd := exec.Command(self.Path, SupervisorCommand)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.ExtraFiles = "/", OutsideRuns(), bytes.NewReader(encoded), []*os.File{supervisorsEnd}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if o.Background {
		cmd.Env = append(cmd.Env, process.Spare)
	} else if l.LogLevel != hclog.Off {
		cmd.Stderr = os.Stderr
	}
	if err := cmd.Start(); err != nil {
		pipe.Close()
		return nil, err
	}
	go cmd.Wait() //nolint:errcheck // only to leave no zombie; the record tells how it went
	return &Run{launcher: l, supervisor: cmd.Process, pipe: pipe, reports: json.NewDecoder(pipe)}, nil
}

// Cancel asks the supervisor to stop the run.
func (r *Run) Cancel() { _ = r.supervisor.Signal(syscall.SIGTERM) }

// Release lets the run go on unwatched.
func (r *Run) Release() { r.pipe.Close() }

// Wait returns the run's outcome once it has ended.
func (r *Run) Wait() (Outcome, error) {
	defer r.Release()
	var unsaved report
	if r.reports.Decode(&unsaved) == nil {
		return unsaved.Outcome, nil
	}
	return r.launcher.Wait(r.Record)
}

// Await is Wait that gives up when ctx is done, and leaves the run going.
func (r *Run) Await(ctx context.Context) (Outcome, error) { return untilDone(ctx, r.Wait) }
