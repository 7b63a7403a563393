package worker

// A run's events on their way to the submitter, and the submitter's answers on their way to the run.

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/pool/link"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	// relayInterval keeps a run that prints much from costing the pool more than a few writes a second.
	relayInterval = 200 * time.Millisecond
	// eventOverhead is about what an event takes beside its texts.
	eventOverhead = 150
)

type relay struct {
	*machine
	ctx   context.Context
	take  *take
	first session.Record
	// stopFollowing ends the goroutines in running.
	stopFollowing context.CancelFunc
	running       sync.WaitGroup

	// sent counts the pieces that the pool has.
	sent int
	mu   sync.Mutex
	next pool.Progress
}

// startRelay goes on after what an earlier process has sent. The caller must call finish.
func (m *machine) startRelay(ctx context.Context, t *take, first session.Record) *relay {
	following, stop := context.WithCancel(ctx)
	r := &relay{machine: m, ctx: ctx, take: t, first: first, stopFollowing: stop}
	r.running.Go(func() {
		r.findPlace()
		r.running.Go(func() { r.readEvents(following, true) })
		for poll.Sleep(following, relayInterval) {
			r.send()
		}
	})
	r.running.Go(func() { r.passAnswers(following) })
	return r
}

func (r *relay) findPlace() {
	for r.take.Restarts > 0 {
		var piece pool.Progress
		if persist(r.ctx, func() error { return r.link.GetJSON(r.ctx, link.ProgressBlob(r.take.runID(), r.sent), &piece) }) != nil {
			break
		}
		r.next = pool.Progress{Through: piece.Through, Size: piece.Size}
		r.sent++
	}
	if r.sent == 0 {
		started := r.first
		started.Prompt = ""
		r.next.Started = &started
	}
}

// finish is for a run that has ended.
func (r *relay) finish() {
	r.stopFollowing()
	r.running.Wait()
	r.readEvents(r.ctx, false)
	r.send()
}

func (r *relay) readEvents(ctx context.Context, follow bool) {
	number := 0
	err := r.service.Events(ctx, r.first, follow, func(event run.Event) {
		number++
		r.add(number, event)
	})
	if err != nil && ctx.Err() == nil {
		r.log.Warn("a run's events cannot be read", "run", r.first.ID, "error", err)
	}
}

func (r *relay) add(number int, event run.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if number <= r.next.Through {
		return
	}
	r.next.Through = number
	event.File = strings.TrimPrefix(event.File, r.first.Cwd+"/")
	hadRoom := r.next.Size <= pool.MaxEvents
	r.next.Size += len(event.Text) + len(event.Detail) + len(event.File) + eventOverhead
	switch {
	case r.next.Size <= pool.MaxEvents, event.Type == run.EventQuestion, event.Type == run.EventAnswer:
		r.next.Events = append(r.next.Events, event)
	case hadRoom:
		text := fmt.Sprintf("its events are over the limit of %d MiB, so the rest stay on the worker, as the session %s", pool.MaxEvents>>20, r.first.ID)
		r.next.Events = append(r.next.Events, run.Event{Type: sdk.EventNotice, Time: event.Time, Text: text})
	}
}

// send gives up only when the task is lost.
func (r *relay) send() {
	r.mu.Lock()
	piece := r.next
	r.next.Events = nil
	r.next.Started = nil
	r.mu.Unlock()
	if piece.Started == nil && len(piece.Events) == 0 {
		return
	}
	err := persist(r.ctx, func() error { return r.link.PutJSON(r.ctx, link.ProgressBlob(r.take.runID(), r.sent), piece) })
	if err == nil {
		r.sent++
		r.link.Nudge(r.take.submitter, r.take.Task)
	}
}

func (r *relay) passAnswers(ctx context.Context) {
	passed := map[string]bool{}
	for {
		select {
		case <-ctx.Done():
			return
		case answers := <-r.take.answers:
			for id, given := range answers {
				passed[id] = passed[id] || r.passAnswer(ctx, id, given)
			}
		}
	}
}

// passAnswer is false if it is worth another try. One that came too late is not, and the run's events say what counted.
func (r *relay) passAnswer(ctx context.Context, id string, given pool.Answer) bool {
	_, err := r.service.Answer(ctx, r.first, service.Reply{Question: id, Answer: string(given.Answer), By: given.By})
	return id == "" || err == nil || fault.KindOf(err) != fault.Other && !fault.IsOfMachine(err) || errors.Is(err, context.Canceled)
}
