package launch

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/executor/headstart"
	"github.com/apx-runtimes/apx/host/internal/install"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
)

// Local starts a supervisor on this machine for each run.
type Local struct{ Sender run.Sender }

// Launch implements Launcher.
func (l Local) Launch(ctx context.Context, spec run.Spec) (Handle, run.Report, error) {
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
	order, err := json.Marshal(run.Order{Version: run.OrderVersion, Spec: spec, Sender: l.Sender})
	if err != nil {
		return nil, err
	}
	command := executor.Command{Args: []string{headstart.SupervisorCommand}, Dir: "/", Env: enclosing.OutsideEnvironment()}
	if spec.Background {
		command.Env = append(command.Env, process.Spare)
	} else if l.Sender.LogLevel != hclog.Off {
		command.Stderr = os.Stderr
	}
	if early := useHeadStart(command, order); early != nil {
		return early, nil
	}
	self, err := install.Current()
	if err != nil {
		return nil, err
	}
	pipe, supervisorsEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer supervisorsEnd.Close()
	command.Path = self.Path
	command.Name = self.Link
	command.Stdin = bytes.NewReader(order)
	command.ExtraFiles = []*os.File{supervisorsEnd}
	child, err := executor.Start(command)
	if err != nil {
		pipe.Close()
		return nil, err
	}
	return &supervisor{signal: child.Signal, pipe: pipe, reports: json.NewDecoder(pipe)}, nil
}

// useHeadStart gives the order to the supervisor that was started with this process, if that is as good as one from command.
func useHeadStart(command executor.Command, order []byte) *supervisor {
	early := headstart.Take()
	if early == nil {
		return nil
	}
	go early.Process.Wait() //nolint:errcheck // only so that it does not stay a zombie
	defer early.Orders.Close()
	if command.Stderr != nil || !slices.Equal(command.Env, early.Env) {
		early.Reports.Close()
		return nil
	}
	if _, err := early.Orders.Write(order); err != nil { // it has died while it waited
		early.Reports.Close()
		return nil
	}
	signal := func(signal os.Signal) { _ = early.Process.Signal(signal) } // it may have ended
	return &supervisor{signal: signal, pipe: early.Reports, reports: json.NewDecoder(early.Reports)}
}

// supervisor is the Handle of a child process.
type supervisor struct {
	signal  func(os.Signal)
	pipe    *os.File
	reports *json.Decoder
}

func (s *supervisor) Cancel() {
	s.signal(syscall.SIGTERM)
	s.signal(syscall.SIGCONT) // in case it is paused
}

func (s *supervisor) Await(ctx context.Context) (*run.Outcome, error) {
	stopWatching := context.AfterFunc(ctx, func() { _ = s.pipe.SetReadDeadline(time.Now()) })
	defer stopWatching()
	var report run.Report
	if err := s.reports.Decode(&report); err != nil { // as a rule the end of the pipe
		return nil, ctx.Err()
	}
	return &report.Outcome, nil
}

func (s *supervisor) Release() { s.pipe.Close() }
