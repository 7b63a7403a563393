package service

import (
	"context"
	"errors"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/backend"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Run is a run that this process has asked for. The caller must call Wait, Attend or Release.
type Run struct {
	// Chain is how the run stood when it started.
	run.Chain
	Project apc.Project
	// FailedToStart tells that the CLI could not be started, so that waiting takes no time.
	FailedToStart bool
	// StartedBefore tells that the request's UUID is that of an earlier run. This is that run, and Cancel leaves it alone.
	StartedBefore bool

	service Service
	handle  backend.Handle
}

// Start starts a new run, or one that goes on from request.From, and returns once it has a record.
// When ctx is done, the start is called off. After that the run goes on whatever becomes of this process.
func (s Service) Start(ctx context.Context, req request.Request) (*Run, error) {
	spec, ahead, err := s.resolveInLine(ctx, req)
	if err != nil {
		return nil, err
	}
	if spec.Queue {
		return s.startQueued(ctx, spec, req, ahead)
	}
	return s.Launch(ctx, spec)
}

// StartOnce is Start for a caller that may ask again at any time. Start would refuse the second request for a follow-up or a retry,
// since the first has made the session busy.
func (s Service) StartOnce(ctx context.Context, req request.Request) (*Run, error) {
	if req.UUID != "" {
		if r, err := s.Store().ByID(session.IDOf(req.UUID)); err == nil {
			return &Run{Chain: run.Chain{Record: r}, Project: req.Project, StartedBefore: true, service: s, handle: noHandle{}}, nil
		}
	}
	return s.Start(ctx, req)
}

// noHandle is for a run that another request has started.
type noHandle struct{}

func (noHandle) Cancel()                                   {}
func (noHandle) Await(context.Context) (*run.Chain, error) { return nil, nil }
func (noHandle) Release()                                  {}

// Launch is Start for a spec from Resolve.
func (s Service) Launch(ctx context.Context, spec run.Spec) (*Run, error) {
	handle, report, err := s.Backend(spec.Pool).Launch(ctx, spec)
	if err != nil {
		return nil, err
	}
	return &Run{
		Chain:         report.Chain,
		Project:       spec.Project,
		FailedToStart: report.FailedToStart,
		StartedBefore: report.StartedBefore,
		service:       s,
		handle:        handle,
	}, nil
}

// Cancel asks for the run to be stopped, and does not wait.
func (r *Run) Cancel() { r.handle.Cancel() }

// Objection is a reason to end a context that makes the runs that go by it fail, where any other cancels them.
type Objection struct{ Message, Hint string }

func (o *Objection) Error() string { return o.Message + "; " + o.Hint }

// EndWith has the run stopped when ctx is done, until stop is called.
func (r *Run) EndWith(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() {
		if objection, is := errors.AsType[*Objection](context.Cause(ctx)); is && !r.StartedBefore {
			// Without it the run counts as cancelled, which is no success either.
			_ = files.Swap(session.Dir(r.service.Home, r.Record.ID).Objection(), []byte(objection.Error()))
		}
		r.Cancel()
	})
}

// Release lets the run go on unwatched.
func (r *Run) Release() { r.handle.Release() }

// Wait returns the run's outcome once it has ended. When ctx is done it gives up, and leaves the run going.
func (r *Run) Wait(ctx context.Context) (run.Chain, error) {
	defer r.Release()
	unsaved, err := r.handle.Await(ctx)
	if err != nil {
		return run.Chain{}, err
	}
	if unsaved != nil {
		return *unsaved, nil
	}
	return r.service.awaitEnd(ctx, r.Record)
}

// Attend is Wait for a caller that takes the run with it: when ctx is done, the run is cancelled and still waited for.
func (r *Run) Attend(ctx context.Context) (run.Chain, error) {
	stopWatching := r.EndWith(ctx)
	defer stopWatching()
	return r.Wait(context.WithoutCancel(ctx))
}

// Preview works out a request's command, and starts no CLI.
func (s Service) Preview(ctx context.Context, req request.Request) (plan.Preview, error) {
	spec, ahead, err := s.resolveInLine(ctx, req)
	if err != nil {
		return plan.Preview{}, err
	}
	if spec.Queue {
		preview, err := s.previewQueued(ctx, spec, *ahead.last)
		preview.Warnings = append(preview.Warnings, "a real run would wait for "+req.From.Name()+" and go on in its session, which a dry run cannot show yet")
		return preview, err
	}
	return s.Backend(spec.Pool).Preview(ctx, spec)
}

// Interact has attach run the CLI's own interactive session for a record. No follow-up can start meanwhile.
func (s Service) Interact(ctx context.Context, r session.Record, unconfined bool, attach func(executor.Command) error) error {
	if err := s.Backend(r.Pool).Refusal(r, backend.OpenNativeSession); err != nil {
		return err
	}
	if r.Worktree != "" {
		if _, err := s.Path(ctx, r); err != nil {
			return err
		}
	}
	past, err := s.recoverPast(ctx, &r)
	if err != nil {
		return err
	}
	req := request.Request{Caller: s.Caller, From: &r}
	if unconfined {
		req.Sandbox = new(false)
	}
	spec, err := s.resolver().ResolveSetting(ctx, req, past)
	if err != nil {
		return err
	}
	return s.planner().Interact(ctx, spec, attach)
}
