package service

// A follow-up to a session that is still at work.

import (
	"cmp"
	"context"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/backend"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/paths"
)

// turns are the attempts of a session that have a supervisor.
type turns struct {
	working []session.Record
	// last is the one that a new message goes after, or nil.
	last *session.Record
}

func (s Service) turnsOf(r session.Record) (turns, error) {
	family, err := s.Store().Conversation(r)
	if err != nil {
		return turns{}, err
	}
	var found turns
	var lastQueued *session.Record
	for _, relative := range family {
		live, err := s.Store().Supervised(relative)
		if err != nil {
			return turns{}, err
		}
		if !live {
			continue
		}
		journal, err := s.Store().JournalOf(relative)
		if err != nil {
			return turns{}, err
		}
		found.last = &relative
		if journal.Phase == session.Queued {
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

// resolveInLine is Resolve for a request that may have to wait for its session. The turns have a last one only if it has to.
func (s Service) resolveInLine(ctx context.Context, req request.Request) (spec run.Spec, ahead turns, err error) {
	if req.From != nil && (req.Queue || req.Interrupt) {
		if ahead, err = s.turnsOf(*req.From); err != nil {
			return spec, ahead, err
		}
	}
	for _, r := range ahead.working {
		if r.ID == req.Caller.Inside && (!req.Background || req.Interrupt) {
			return spec, ahead, fault.Usage.Errorf("%s is the run that this command is inside, so it cannot be waited for or stopped; use --queue --background", r.ID)
		}
	}
	req.From = cmp.Or(ahead.last, req.From)
	spec, err = s.Resolve(ctx, req)
	if spec.Queue = ahead.last != nil; err == nil && spec.Queue && !req.Interrupt {
		err = s.Backend(spec.Pool).Refusal(*ahead.last, backend.QueueMessage)
	}
	return spec, ahead, err
}

// startQueued has the message safe in the queue before it stops anything.
func (s Service) startQueued(ctx context.Context, spec run.Spec, req request.Request, ahead turns) (*Run, error) {
	// What would be refused at its turn is refused now, as far as that can be told.
	if _, err := s.previewQueued(ctx, spec, *ahead.last); err != nil {
		return nil, err
	}
	if s.Backend(spec.Pool).Refusal(*ahead.last, backend.QueueMessage) != nil {
		// With no queue the turn has to end first, now that the message is known to be in order.
		if _, _, err := s.Cancel(ctx, *ahead.last); err != nil {
			return nil, err
		}
		req.From, req.IfBusy = ahead.last, request.IfBusy{}
		return s.Start(ctx, req)
	}
	started, err := s.Launch(ctx, spec)
	if err != nil || !req.Interrupt || started.StartedBefore {
		return started, err
	}
	for _, r := range ahead.working {
		if _, _, err := s.Cancel(ctx, r); err != nil && ctx.Err() == nil {
			started.Warnings = append(started.Warnings, "the message is queued, but the turn before it could not be stopped: "+err.Error())
		}
	}
	return started, nil
}

// previewQueued plans a message as a new session, since its own is in use.
func (s Service) previewQueued(ctx context.Context, spec run.Spec, ahead session.Record) (preview plan.Preview, err error) {
	spec.Parent = ""
	if there, _ := paths.Exists(spec.Dir); !there { // The worktree of a batch's task in a pool has no folder here.
		if spec.Dir, err = s.UserDir(ahead); err != nil {
			return preview, err
		}
	}
	return s.Backend(spec.Pool).Preview(ctx, spec)
}
