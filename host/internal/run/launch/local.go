package launch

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
	self, err := install.Current()
	if err != nil {
		return nil, err
	}
	order, err := json.Marshal(run.Order{Version: run.OrderVersion, Spec: spec, Sender: l.Sender})
	if err != nil {
		return nil, err
	}
	pipe, supervisorsEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer supervisorsEnd.Close()
	command := executor.Command{
		Path:       self.Path,
		Name:       self.Link,
		Args:       []string{run.SupervisorCommand},
		Dir:        "/",
		Env:        enclosing.OutsideEnvironment(),
		Stdin:      bytes.NewReader(order),
		ExtraFiles: []*os.File{supervisorsEnd},
	}
	if spec.Background {
		command.Env = append(command.Env, process.Spare)
	} else if l.Sender.LogLevel != hclog.Off {
		command.Stderr = os.Stderr
	}
	child, err := executor.Start(command)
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
