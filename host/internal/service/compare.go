package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/internal/scratch"
	"github.com/apx-runtimes/apx/sdk"
)

// Comparison is one task for several runtimes, checked and ready to run.
type Comparison struct {
	Runtimes []string

	service Service
	spec    run.Spec
	// holder keeps the snapshot until each run has its worktree.
	holder *scratch.Folder
}

// Entrant is one runtime's part in a comparison. If it never started, its record has no id.
type Entrant struct {
	run.Chain
	Files []git.Lines
}

// Spectator is told how each runtime of a comparison is doing, by its place in the list. Calls for different places overlap.
type Spectator interface {
	Started(place int, r session.Record)
	// WantsEvents tells whether Event is worth calling.
	WantsEvents() bool
	Event(place int, event run.Event)
	Ended(place int, r session.Record)
}

// Compare prepares to run a request on each of its runtimes side by side, each in a worktree of its own.
func (s Service) Compare(ctx context.Context, req request.Request) (Comparison, error) {
	runtimes := run.SplitRuntimes(req.Runtime)
	if len(runtimes) < 2 {
		return Comparison{}, fault.Usage.Errorf("a comparison needs two runtimes or more, as --runtime A,B; for one, use `apx run --worktree`")
	}
	if req.From != nil {
		return Comparison{}, fault.Usage.Errorf("a comparison cannot go on from a session; give it the whole task")
	}
	req.Worktree = new(true)
	spec, err := s.Resolve(ctx, req)
	if err != nil {
		return Comparison{}, err
	}
	_, err = plan.LocateWorktree(ctx, &spec)
	if err := cmp.Or(err, s.planner().CheckRuntimes(ctx, spec, runtimes[:1])); err != nil { // Resolve has checked the others.
		return Comparison{}, err
	}
	late := fault.TimedOut.Errorf("the timeout ran out as your files were read, so nothing was started; try again, with a longer --timeout if need be")
	reading, cancel := context.WithTimeoutCause(ctx, spec.TimeoutOn(0), late)
	defer cancel()
	holder, err := scratch.Make(s.Home.Scratch())
	if err != nil {
		return Comparison{}, err
	}
	taken, err := s.Snapshot(reading, spec, holder.Path)
	if err != nil {
		holder.Remove()
		return Comparison{}, err
	}
	spec.Origin.Snapshot = &taken
	return Comparison{Runtimes: runtimes, service: s, spec: spec, holder: holder}, nil
}

// Run returns once every runtime has ended. When ctx is done, all are cancelled. What goes wrong for one is that one's result.
// If this process dies, each run still ends, is checked and is recorded.
func (c Comparison) Run(ctx context.Context, spectator Spectator) []Entrant {
	entrants := make([]Entrant, len(c.Runtimes))
	var running sync.WaitGroup
	for place := range c.Runtimes {
		running.Go(func() {
			entrants[place] = c.enter(ctx, place, spectator)
			spectator.Ended(place, entrants[place].Record)
		})
	}
	running.Wait()
	_ = c.spec.Origin.Snapshot.Release(context.WithoutCancel(ctx), c.holder.Path) // Otherwise prune does.
	c.holder.Remove()
	return entrants
}

func (c Comparison) enter(ctx context.Context, place int, spectator Spectator) Entrant {
	spec := c.spec
	spec.Runtime = c.Runtimes[place]
	spec.UUID = uuid.NewString()
	started, err := c.service.Launch(ctx, spec)
	if err != nil {
		return failedEntrant(session.Record{Format: session.Format, Runtime: spec.Runtime, Agent: spec.Agent, Started: session.Now()}, err)
	}
	stopWatching := started.EndWith(ctx)
	defer stopWatching()
	ctx = context.WithoutCancel(ctx) // a cancelled run is reported too
	spectator.Started(place, started.Record)
	if spectator.WantsEvents() {
		_ = c.service.Events(ctx, started.Record, true, func(event run.Event) { spectator.Event(place, event) }) // they are only for show
	}
	chain, err := started.Wait(ctx)
	if err != nil {
		return failedEntrant(started.Record, err)
	}
	chain.Warnings = slices.Concat(started.Warnings, chain.Warnings)
	entrant := Entrant{Chain: chain, Files: []git.Lines{}}
	if err := c.addChange(ctx, &entrant); err != nil {
		entrant.Warnings = append(entrant.Warnings, err.Error())
	}
	return entrant
}

func (c Comparison) addChange(ctx context.Context, entrant *Entrant) error {
	change, err := c.service.Change(ctx, entrant.Record)
	if err != nil {
		return err
	}
	entrant.Warnings = append(entrant.Warnings, change.Stranded...)
	changed, err := change.Lines(ctx)
	if err != nil {
		return err
	}
	entrant.Files = changed
	return nil
}

func failedEntrant(r session.Record, cause error) Entrant {
	r.Status = session.Failed
	r.Error = cause.Error()
	switch {
	case errors.Is(cause, context.Canceled):
		r.Status = session.Cancelled
		r.Error = "it was cancelled before it started"
	case fault.KindOf(cause) == fault.TimedOut:
		r.Status = session.TimedOut
	case fault.KindOf(cause) == fault.Usage:
		r.ErrorKind = sdk.KindInvalidRequest
	}
	return Entrant{Chain: run.Chain{Record: r.ForJSON()}, Files: []git.Lines{}}
}

// Snapshot returns the files for several worktrees to start from, so that the user's are read once and all get the same.
// They are kept for as long as holder; see snapshot.Hold.
func (s Service) Snapshot(ctx context.Context, spec run.Spec, holder string) (snapshot.Snapshot, error) {
	taken, notes, err := spec.Origin.Take(ctx, s.Home, spec.Dir, holder)
	for _, note := range notes {
		s.warn(note)
	}
	return taken, err
}
