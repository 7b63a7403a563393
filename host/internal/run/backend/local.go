package backend

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/install"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Local starts a supervisor on this machine for each run.
type Local struct {
	plan.Planner
	LogLevel hclog.Level
}

// Check has a mistyped name show now, and not on the day that the runtimes before it fail.
func (l Local) Check(ctx context.Context, spec run.Spec) error {
	return l.CheckRuntimes(ctx, spec, run.SplitRuntimes(spec.Runtime)[1:])
}

// Preview implements Backend.
func (l Local) Preview(ctx context.Context, spec run.Spec) (plan.Preview, error) {
	if _, err := plan.LocateWorktree(ctx, &spec); err != nil {
		return plan.Preview{}, err
	}
	return l.Planner.Preview(ctx, spec)
}

// PassAnswer has nothing to do, since the supervisor watches for answers.
func (Local) PassAnswer(context.Context, session.Record) error { return nil }

// Refusal is always nil.
func (Local) Refusal(session.Record, Action) error { return nil }

// Launch implements Backend.
func (l Local) Launch(ctx context.Context, spec run.Spec) (Handle, run.Report, error) {
	if _, err := plan.LocateWorktree(ctx, &spec); err != nil {
		return nil, run.Report{}, err
	}
	s, err := l.spawn(spec)
	if err != nil {
		return nil, run.Report{}, fmt.Errorf("the run's supervisor did not start: %w", err)
	}
	stopWatching := context.AfterFunc(ctx, s.Cancel)
	defer stopWatching()
	var report run.Report
	err = s.reports.Decode(&report)
	if err == nil && report.Error == nil {
		return s, report, nil
	}
	s.Release()
	switch {
	case ctx.Err() != nil:
		return nil, run.Report{}, ctx.Err()
	case err == nil:
		return nil, run.Report{}, report.Error
	}
	return nil, run.Report{}, ErrDied
}

func (l Local) spawn(spec run.Spec) (*supervisor, error) {
	order, err := json.Marshal(run.Order{Version: run.OrderVersion, Spec: spec, Sender: run.Sender{Home: l.Store.Home, LogLevel: l.LogLevel}})
	if err != nil {
		return nil, err
	}
	command := executor.Command{Args: []string{run.SupervisorCommand}, Env: enclosing.OutsideEnvironment()}
	if spec.Background {
		command.Env = append(command.Env, process.Spare)
	} else if l.LogLevel != hclog.Off {
		command.Stderr = os.Stderr
	}
	pipe, supervisorsEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer supervisorsEnd.Close()
	command.Stdin = bytes.NewReader(order)
	command.ExtraFiles = []*os.File{supervisorsEnd}
	child, err := install.Start(command)
	if err != nil {
		pipe.Close()
		return nil, err
	}
	return &supervisor{child: child, pipe: pipe, reports: json.NewDecoder(pipe)}, nil
}

// supervisor is the Handle of a child process.
type supervisor struct {
	child   *executor.Child
	pipe    *os.File
	reports *json.Decoder
}

func (s *supervisor) Cancel() {
	s.child.Signal(syscall.SIGTERM)
	s.child.Signal(syscall.SIGCONT) // in case it is paused
}

func (s *supervisor) Await(ctx context.Context) (*run.Chain, error) {
	stopWatching := context.AfterFunc(ctx, func() { _ = s.pipe.SetReadDeadline(time.Now()) })
	defer stopWatching()
	var report run.Report
	if err := s.reports.Decode(&report); err != nil { // as a rule the end of the pipe
		return nil, ctx.Err()
	}
	return &report.Chain, nil
}

func (s *supervisor) Release() { s.pipe.Close() }
