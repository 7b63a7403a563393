package backend

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/apx-runtimes/apx/host/internal/session"
)

// A supervisor on this machine that is paused, or has to stop.

// cancelPatience is when a cancel stops waiting for the supervisor.
const cancelPatience = 30 * time.Second

// HoldUp tells of a supervisor that is paused.
func (l Local) HoldUp(_ context.Context, live session.Record) error {
	journal, err := l.Store.JournalOf(live)
	if err != nil || !journal.Supervisor.Paused() {
		return nil
	}
	return fmt.Errorf("the supervisor of %s is paused, so it keeps no timeout; `kill -CONT %d` wakes it, and `apx session cancel %[1]s` ends the run",
		live.ID, journal.Supervisor.PID)
}

// AskToStop implements Backend.
func (l Local) AskToStop(live session.Record) error {
	journal, err := l.Store.JournalOf(live)
	_ = journal.Supervisor.Terminate() // Stop tries again, and says why it cannot.
	return err
}

// Stop gets a supervisor to stop its run, or else out of the way.
func (l Local) Stop(_ context.Context, live session.Record, stopping *Stopping) error {
	journal, err := l.Store.JournalOf(live)
	if err != nil {
		return err
	}
	supervisor := journal.Supervisor
	waited := time.Since(stopping.Began)
	if !stopping.Signalled {
		err := supervisor.Terminate()
		// The lock can outlast its holder by a moment. If it lasts longer, the holder is out of this process's sight.
		if errors.Is(err, os.ErrProcessDone) && waited < time.Second {
			return nil
		}
		if err != nil {
			return fmt.Errorf("the supervisor of %s cannot be signalled from here (%w); cancel it from outside any sandbox or container", live.ID, err)
		}
		stopping.Signalled = true
	}
	// If one of these signals fails, the next call sends it again.
	if supervisor.Paused() {
		_ = supervisor.Signal(syscall.SIGCONT)
	}
	if waited > SlowStop {
		stopping.Warn(fmt.Sprintf("still waiting for the supervisor of %s (pid %d); its log is %s", live.ID, supervisor.PID, session.Dir(l.Store.Home, live.ID).SupervisorLog()))
	}
	// Between the CLI's end and a check it is only reading the output, which a recovery would have to do again.
	reading := journal.End != "" && journal.Phase == session.Working
	if waited > cancelPatience && !reading {
		_ = supervisor.Signal(syscall.SIGKILL)
	}
	return nil
}
