package service

import (
	"context"
	"fmt"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/backend"
	"github.com/apx-runtimes/apx/host/internal/run/recovery"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// pauseCheckInterval is how often a wait looks whether the run is held up.
const pauseCheckInterval = time.Second

// Wait returns a chain once its supervisor is gone. When ctx is done it gives up, and leaves the run going.
func (s Service) Wait(ctx context.Context, r session.Record) (run.Chain, error) {
	own, err := s.awaitEnd(ctx, r)
	if err != nil {
		return own, err
	}
	now, err := s.withOutcome(ctx, own)
	if now.Record.Outcome == session.Outcome(session.Running) { // A follow-up is at work, which was not to be waited for.
		return own, err
	}
	return now, err
}

// WaitForVerdict is Wait, but goes on while a follow-up is at work on a run that has been checked, since that makes its verdict void.
func (s Service) WaitForVerdict(ctx context.Context, r session.Record) (run.Chain, error) {
	for {
		chain, err := s.Wait(ctx, r)
		if err != nil || chain.Record.CheckPassed == nil {
			return chain, err
		}
		task, err := s.Task(ctx, chain.Record)
		if err != nil || task.Record.Status != session.Running {
			return s.withOutcome(ctx, chain)
		}
		if later, err := s.awaitEnd(ctx, task.Record); err != nil || later.Record.Status == session.Running {
			return chain, err
		}
	}
}

// AwaitStart waits for as long as a supervisor is starting the run with a UUID, and has not recorded it.
func (s Service) AwaitStart(ctx context.Context, uuid string) error {
	id := session.IDOf(uuid)
	return poll.Until(ctx, func() (bool, error) {
		isSupervised, err := session.Dir(s.Home, id).Supervised()
		_, unrecorded := s.Store().ByID(id)
		return !isSupervised || unrecorded == nil, err
	})
}

// awaitEnd is Wait with the outcome that the chain has ended with.
func (s Service) awaitEnd(ctx context.Context, r session.Record) (run.Chain, error) {
	check := s.supervisorCheck(ctx)
	err := s.awaitSupervisor(ctx, r, func(live session.Record) error {
		check(live)
		return nil
	})
	if err != nil {
		return run.Chain{}, err
	}
	return s.finalChain(ctx, r, s.recoverer())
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
		if err := s.Backend(live.Pool).HoldUp(ctx, live); err != nil && ctx.Err() == nil {
			warn(err.Error())
		}
	}
}

// awaitSupervisor calls meanwhile, with the attempt under way, for as long as a chain has a supervisor.
func (s Service) awaitSupervisor(ctx context.Context, r session.Record, meanwhile func(live session.Record) error) error {
	if r.Format == 0 && r.Status == session.Running {
		return fault.Conflict.Errorf("%s was started by the Node APX, which this apx cannot follow or stop; `apx session close %[1]s` marks it done", r.Name())
	}
	return poll.Until(ctx, func() (bool, error) {
		attempt, live, err := s.Store().LiveAttempt(r)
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

// finalChain is for a chain that has no supervisor. It never says "running".
func (s Service) finalChain(ctx context.Context, r session.Record, recoverer recovery.Recoverer) (run.Chain, error) {
	chain, problem, err := s.readChain(ctx, r, recoverer)
	if err != nil || problem == nil {
		return chain, err
	}
	if chain.Record.Status == session.Running {
		return run.Chain{}, problem
	}
	chain.Warnings = append(chain.Warnings, problem.Error())
	return chain, nil
}

// Cancel stops a chain, and returns once nothing of it is left. wasLive tells whether it had not ended by itself.
func (s Service) Cancel(ctx context.Context, r session.Record) (chain run.Chain, wasLive bool, err error) {
	stopping := backend.Stopping{Began: time.Now(), Warn: once(s.warn)}
	press := func(live session.Record) error { return s.Backend(live.Pool).Stop(ctx, live, &stopping) }
	if err := s.awaitSupervisor(ctx, r, press); err != nil {
		return run.Chain{}, stopping.Signalled, err
	}
	recoverer := s.recoverer()
	recoverer.Cancelling = true
	chain, err = s.finalChain(ctx, r, recoverer)
	if err != nil {
		return run.Chain{}, stopping.Signalled, err
	}
	if err := recoverer.StopSurvivors(chain.Record); err != nil {
		return chain, stopping.Signalled, fmt.Errorf("%s has ended, but not all of its processes: %w", chain.Record.ID, err)
	}
	return chain, stopping.Signalled, nil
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
