package service

// A follow-up to a session that is still at work.

import (
	"context"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// IfBusy says what a follow-up does about a turn that is under way. By default it is refused.
type IfBusy int

const (
	// Queue waits for that turn, and for the messages that were queued before.
	Queue IfBusy = iota + 1
	// Interrupt is Queue, and cancels that turn.
	Interrupt
)

// IfBusyOf reads the two switches that a surface has for it.
func IfBusyOf(queue, interrupt bool) (IfBusy, error) {
	switch {
	case queue && interrupt:
		return 0, fault.Usage.Errorf("queue waits for the turn that interrupt stops; leave one out")
	case queue:
		return Queue, nil
	case interrupt:
		return Interrupt, nil
	}
	return 0, nil
}

// turns are the attempts of a session that have a supervisor.
type turns struct {
	working []session.Record
	// last is the one that a new message goes after, or nil.
	last *session.Record
}

func (s Service) turnsOf(r session.Record) (turns, error) {
	family, err := s.store().Conversation(r)
	if err != nil {
		return turns{}, err
	}
	var found turns
	var lastQueued *session.Record
	for _, relative := range family {
		live, err := s.store().Supervised(relative)
		if err != nil {
			return turns{}, err
		}
		if !live {
			continue
		}
		journal, err := s.store().JournalOf(relative)
		if err != nil {
			return turns{}, err
		}
		found.last = &relative
		if journal.Queued {
			lastQueued = &relative
		} else {
			found.working = append(found.working, relative)
		}
	}
	if lastQueued != nil {
		found.last = lastQueued
	}
	return found, nil
}

// lineUp makes a request one for the end of its session's queue, if that session is busy.
func (s Service) lineUp(ctx context.Context, request *Request) error {
	busy, err := s.turnsOf(*request.From)
	if err != nil || busy.last == nil {
		return err
	}
	if busy.last.Pool != "" {
		return s.interruptInPool(ctx, request, busy)
	}
	for _, r := range busy.working {
		if r.ID == enclosing.Nearest() && (!request.Background || request.IfBusy == Interrupt) {
			return fault.Usage.Errorf("%s is the run that this command is inside, so it cannot be waited for or stopped; use --queue --background", r.ID)
		}
	}
	request.From = busy.last
	request.ahead = &busy
	return nil
}

// startQueued has the message safe in the queue before it stops anything.
func (s Service) startQueued(ctx context.Context, spec run.Spec, request Request) (*Run, error) {
	// What would be refused at its turn is refused now, as far as that can be told.
	if _, err := s.planner().Preview(ctx, asNewSession(spec)); err != nil {
		return nil, err
	}
	started, err := s.launch(ctx, spec)
	if err != nil || request.IfBusy != Interrupt || started.StartedBefore {
		return started, err
	}
	for _, r := range request.ahead.working {
		if _, _, err := s.Cancel(ctx, r); err != nil && ctx.Err() == nil {
			started.Warnings = append(started.Warnings, "the message is queued, but the turn before it could not be stopped: "+err.Error())
		}
	}
	return started, nil
}

func asNewSession(spec run.Spec) run.Spec {
	spec.Parent = ""
	return spec
}
