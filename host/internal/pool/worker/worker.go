// Package worker takes a pool's tasks and runs them through the service, as any surface does.
package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/pool/link"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/pluginclient"
)

// retryPause is the time between two tries to reach the pool.
const retryPause = 500 * time.Millisecond

// executor does the takes. It knows nothing of who else may have the task.
type executor interface {
	// execute may be called again for a take, by a later process too, and starts no run twice. When ctx is done it stops the run.
	execute(ctx context.Context, t *take) (ending, error)
	// abandon stops whatever an earlier process has started for a take.
	abandon(t *take)
}

type worker struct {
	link     *link.Link
	log      hclog.Logger
	executor executor
	*roster
	counts counts
	// working has every goroutine that a drain must wait for.
	working sync.WaitGroup
}

// work takes tasks until draining is done, and then returns once those that it has are delivered.
func (w *worker) work(draining context.Context) error {
	ctx, stop := context.WithCancel(context.WithoutCancel(draining))
	defer stop()
	if err := w.link.Announce(ctx, w.describe()); err != nil {
		return w.link.Explain(err)
	}
	var heart sync.WaitGroup
	heart.Go(func() { w.keepAnnouncing(ctx) })
	if err := w.takeUp(ctx); err != nil {
		return err
	}
	if err := w.link.OnNudge(w.name, func(id string) { w.heedNudge(ctx, id) }); err != nil {
		return w.link.Explain(err)
	}
	self := w.describe()
	for _, runtime := range self.Runtimes {
		for _, level := range pluginclient.Levels {
			if (run.Ceiling{Level: self.Permission}).Allows(level) {
				go w.pull(ctx, link.Lane{Runtime: runtime, Needs: level})
			}
		}
	}
	<-draining.Done()
	w.log.Info("draining; a second signal ends the worker now, and leaves its runs for the next", "runs", w.drain())
	w.working.Wait()
	stop()
	heart.Wait()
	if err := w.link.Withdraw(context.WithoutCancel(ctx), w.name); err != nil {
		w.log.Warn("the pool will show this worker for a moment longer", "error", err)
	}
	return nil
}

// keepAnnouncing also tells of each change, but at most twice a second.
func (w *worker) keepAnnouncing(ctx context.Context) {
	for reached := true; ; {
		changed := w.nextChange()
		err := w.link.Announce(ctx, w.describe())
		if ctx.Err() != nil {
			return
		}
		w.noteContact(err == nil)
		w.link.Check(ctx, err)
		if err != nil && reached {
			w.log.Warn(w.link.Explain(err).Error() + "; its runs go on meanwhile")
		} else if err == nil && !reached {
			w.log.Info("the pool is back")
		}
		reached = err == nil
		if !poll.Sleep(ctx, min(retryPause, w.link.Patience/5)) {
			return
		}
		if !reached {
			continue
		}
		select {
		case <-changed:
		case <-time.After(w.link.Patience/5 - retryPause):
		case <-ctx.Done():
		}
	}
}

// persist calls do until that ends with anything but link.Trouble, or ctx is done.
func persist(ctx context.Context, do func() error) error {
	for {
		err := do()
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if !link.IsTrouble(err) {
			return err
		}
		if !poll.Sleep(ctx, retryPause) {
			return context.Cause(ctx)
		}
	}
}

// persistFor is persist for a call that has a result.
func persistFor[Result any](ctx context.Context, get func() (Result, error)) (result Result, err error) {
	err = persist(ctx, func() (err error) {
		result, err = get()
		return err
	})
	return result, err
}

// pull asks for a ticket only while there is room. Several lanes may then each bring one, and those that come late pass theirs on.
func (w *worker) pull(ctx context.Context, lane link.Lane) {
	puller := w.link.Puller(lane)
	for w.awaitRoom(ctx, lane.Runtime) {
		ticket, err := puller.Next(ctx)
		if err != nil {
			poll.Sleep(ctx, retryPause)
			continue
		}
		if ticket == nil {
			continue
		}
		if !w.hasRoom(lane.Runtime) {
			ticket.Pass()
			continue
		}
		state, mayTake := w.consider(ctx, ticket.ID, ticket)
		if mayTake && !w.begin(ctx, state, ticket) {
			ticket.Pass()
		}
	}
}

// heedNudge is for a task that this worker has, or that waits for it alone.
func (w *worker) heedNudge(ctx context.Context, id string) {
	if t := w.takeOf(id); t != nil {
		t.nudge()
		return
	}
	if !session.IsID(id) || !w.expect(id) {
		return
	}
	go func() {
		defer w.stopExpecting(id)
		state, mayTake := w.consider(ctx, id, nil)
		for mayTake && holderOf(state) == w.name && !w.begin(ctx, state, nil) && w.awaitFreeJob(ctx) {
			state, mayTake = w.consider(ctx, id, nil)
		}
	}()
}

// holderOf is the worker that has a task, or has the first claim to it.
func holderOf(state pool.State) string {
	if state.Phase == pool.Running {
		return state.Worker
	}
	return state.Prefers
}

// consider tells whether this worker should try to take a task. If not, it has dealt with the ticket, or left it to come round.
func (w *worker) consider(ctx context.Context, id string, ticket *link.Ticket) (state pool.State, mayTake bool) {
	if w.takeOf(id) != nil {
		return state, false
	}
	state, err := w.link.State(ctx, id)
	if errors.Is(err, link.ErrMissing) || err == nil && (state.Phase == pool.Done || state.ID != id || !session.IsID(id)) {
		ticket.Discard()
		return state, false
	}
	if err != nil || state.Version > pool.Version || len(w.describe().Usable(state)) == 0 {
		return state, false
	}
	holder := holderOf(state)
	if holder == "" || holder == w.name {
		return state, true
	}
	other, err := w.link.Worker(ctx, holder)
	if err == nil && state.Phase == pool.Queued && len(other.Usable(state)) == 0 {
		return state, true
	}
	if err == nil {
		w.link.Nudge(holder, id) // which may not know yet
		return state, false
	}
	// After a break in the pool itself, every worker is missing until it has found its way back.
	return state, errors.Is(err, link.ErrMissing) && (state.Phase == pool.Queued || w.isSteadyFor(w.link.Patience/2))
}

// begin is false if there is no room. Whether the task is this worker's is decided later.
func (w *worker) begin(ctx context.Context, seen pool.State, ticket *link.Ticket) bool {
	t := w.newTake(seen.ID, ticket)
	if !w.admit(t, &w.working) {
		return false
	}
	go func() {
		defer w.working.Done()
		w.claimAndDo(ctx, t, seen)
	}()
	return true
}

// claim makes a task the take's, unless its state is no longer as it was seen.
func (w *worker) claim(ctx context.Context, t *take, seen pool.State) (pool.State, error) {
	return persistFor(ctx, func() (pool.State, error) {
		return w.link.Change(ctx, t.Task, func(s *pool.State) bool {
			if s.Take != seen.Take {
				return false
			}
			if s.Phase == pool.Running && s.Cancel {
				s.End(session.Cancelled, fmt.Sprintf("it was cancelled while its worker, %s, was out of reach", s.Worker))
			} else if s.Phase == pool.Running {
				s.Lose()
			}
			if s.Phase == pool.Queued {
				s.Phase = pool.Running
				s.Take = t.runID()
				s.Worker = w.name
			}
			return true
		})
	})
}

// hasAnother tells whether some other worker could do a task.
func (w *worker) hasAnother(ctx context.Context, state pool.State) bool {
	workers, _ := w.link.Workers(ctx) // without them, the task ends here
	return slices.ContainsFunc(workers, func(other pool.Worker) bool {
		return other.Name != w.name && !slices.Contains(state.HandedBack, other.Name) && len(other.Usable(state)) > 0
	})
}
