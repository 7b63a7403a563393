package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
)

const (
	// slowCancel is when a cancel says that it is still waiting, and cancelPatience when it stops waiting for the supervisor.
	slowCancel     = 2 * run.KillGrace
	cancelPatience = 30 * time.Second
	// pauseCheckInterval is how often a wait looks whether the supervisor has been paused.
	pauseCheckInterval = time.Second
)

// Wait returns the outcome of a chain once its supervisor is gone. When ctx is done it gives up, and leaves the run going.
func (s Service) Wait(ctx context.Context, r session.Record) (run.Outcome, error) {
	check := s.supervisorCheck(ctx)
	err := s.awaitSupervisor(ctx, r, func(live session.Record) error {
		check(live)
		return nil
	})
	if err != nil {
		return run.Outcome{}, err
	}
	return s.finalOutcome(ctx, r, s.recoverer().Recover)
}

// supervisorCheck returns a function for a wait to call as often as it likes. That says once why the wait may never end,
// and replaces a pool's follower that has died.
func (s Service) supervisorCheck(ctx context.Context) func(live session.Record) {
	warn := once(s.warn)
	var lastCheck time.Time
	return func(live session.Record) {
		if time.Since(lastCheck) < pauseCheckInterval {
			return
		}
		lastCheck = time.Now()
		if live.Pool == "" {
			s.warnIfPaused(live, warn)
			return
		}
		p := s.poolOf(live)
		if err := cmp.Or(p.Follow(ctx, live.ID), p.HoldUp(live.ID)); err != nil && ctx.Err() == nil {
			warn("still waiting for " + live.ID + ", but " + err.Error())
		}
	}
}

func (s Service) warnIfPaused(r session.Record, warn func(string)) {
	journal, err := s.store().JournalOf(r)
	if err == nil && journal.Supervisor.Paused() {
		warn(fmt.Sprintf("the supervisor of %s is paused, so it keeps no timeout; `kill -CONT %d` wakes it, and `apx session cancel %[1]s` ends the run",
			r.ID, journal.Supervisor.PID))
	}
}

// awaitSupervisor calls meanwhile, with the attempt under way, for as long as a chain has a supervisor.
func (s Service) awaitSupervisor(ctx context.Context, r session.Record, meanwhile func(live session.Record) error) error {
	if r.Format == 0 && r.Status == session.Running {
		return fault.Conflict.Errorf("%s was started by the Node APX, which this apx cannot follow or stop; `apx session close %[1]s` marks it done", r.Name())
	}
	return files.Poll(ctx, func() (bool, error) {
		attempt, live, err := s.store().LiveAttempt(r)
		if err != nil {
			return false, fmt.Errorf("whether %s is still running cannot be told: %w", r.ID, err)
		}
		if !live {
			return true, nil
		}
		r = attempt // those before it are over
		return false, meanwhile(attempt)
	})
}

// finalOutcome is for a chain that has no supervisor. It never says "running".
func (s Service) finalOutcome(ctx context.Context, r session.Record, recoverOne recoverFunc) (run.Outcome, error) {
	outcome, problem, err := s.readChain(ctx, r, recoverOne)
	if err != nil || problem == nil {
		return outcome, err
	}
	if outcome.Record.Status == session.Running {
		return run.Outcome{}, problem
	}
	outcome.Warnings = append(outcome.Warnings, problem.Error())
	return outcome, nil
}

// Cancel stops a chain, and returns once nothing of it is left. wasLive tells whether it had not ended by itself.
func (s Service) Cancel(ctx context.Context, r session.Record) (outcome run.Outcome, wasLive bool, err error) {
	c := cancellation{Service: s, began: time.Now(), warnOnce: once(s.warn)}
	press := func(live session.Record) error {
		if live.Pool != "" {
			return c.pressPool(ctx, live)
		}
		return c.press(live)
	}
	if err := s.awaitSupervisor(ctx, r, press); err != nil {
		return run.Outcome{}, c.signalled, err
	}
	recoverer := s.recoverer()
	recoverer.Cancelling = true
	outcome, err = s.finalOutcome(ctx, r, recoverer.Recover)
	if err != nil {
		return run.Outcome{}, c.signalled, err
	}
	if err := recoverer.StopSurvivors(outcome.Record); err != nil {
		return outcome, c.signalled, fmt.Errorf("%s has ended, but not all of its processes: %w", outcome.Record.ID, err)
	}
	return outcome, c.signalled, nil
}

// cancellation gets a supervisor to stop its run, or else out of the way.
type cancellation struct {
	Service
	began     time.Time
	signalled bool
	warnOnce  func(string)
}

// press is called again and again for as long as the supervisor's lock is held.
func (c *cancellation) press(live session.Record) error {
	journal, err := c.store().JournalOf(live)
	if err != nil {
		return err
	}
	supervisor := journal.Supervisor
	waited := time.Since(c.began)
	if !c.signalled {
		err := supervisor.Terminate()
		// The lock can outlast its holder by a moment. If it lasts longer, the holder is out of this process's sight.
		if errors.Is(err, os.ErrProcessDone) && waited < time.Second {
			return nil
		}
		if err != nil {
			return fmt.Errorf("the supervisor of %s cannot be signalled from here (%w); cancel it from outside any sandbox or container", live.ID, err)
		}
		c.signalled = true
	}
	// If one of these signals fails, the next call sends it again.
	if supervisor.Paused() {
		_ = supervisor.Signal(syscall.SIGCONT)
	}
	if waited > slowCancel {
		c.warnOnce(fmt.Sprintf("still waiting for the supervisor of %s (pid %d); its log is %s", live.ID, supervisor.PID, session.Dir(c.Home, live.ID).SupervisorLog()))
	}
	// Between the CLI's end and a check it is only reading the output, which a recovery would have to do again.
	reading := journal.End != "" && journal.Check == nil && !journal.Unstarted
	if waited > cancelPatience && !reading {
		_ = supervisor.Signal(syscall.SIGKILL)
	}
	return nil
}

// once returns a function that passes on only its first warning.
func once(warn func(string)) func(string) {
	warned := false
	return func(warning string) {
		if !warned {
			warned = true
			warn(warning)
		}
	}
}
