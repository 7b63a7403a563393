package worker

// A fault of this machine pauses the whole worker, and fails no task.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apx-runtimes/apx/host/internal/health"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// pauseUntilWell takes no tasks for at least this long, and then until the machine passes its probe.
func (w *worker) pauseUntilWell(ctx context.Context, cause error, least time.Duration) {
	if !w.suspend(plain.Line(cause.Error(), 300)) {
		return
	}
	w.log.Warn("pausing until this machine is well", "reason", cause)
	go func() {
		if poll.Sleep(ctx, least) && health.Await(ctx, w.link.Pool.Home) == nil {
			w.log.Info("this machine is well again")
			w.endSuspension()
		}
	}()
}

// handBackIfUnwell returns a task to the queue if this machine has failed it, also when there is no other worker.
// A fault that the probe does not show may be the task's own doing, so each such return counts, and has a longer pause.
func (w *worker) handBackIfUnwell(ctx context.Context, t *take, state pool.State, end ending) (isHandedBack bool, err error) {
	if end.Record.Status == session.Completed || !end.ailing && !end.cutShort {
		return false, nil
	}
	probed := health.Check(w.link.Pool.Home)
	if probed == nil && (end.machineFault == "" || len(state.HandedBack) >= maxHandBacks) {
		return false, nil
	}
	cause, least := cmp.Or(probed, errors.New(end.machineFault)), time.Second
	if probed == nil {
		least <<= len(state.HandedBack)
	}
	w.pauseUntilWell(ctx, cause, least)
	_ = w.link.Announce(ctx, w.describe()) // The next announcement also tells the submitter why it waits.
	return true, w.letGo(ctx, t, end, func(s *pool.State) {
		if probed == nil {
			s.HandedBack = append(s.HandedBack, w.name)
		}
		s.Requeue(fmt.Sprintf("the worker %s handed the task back to be started afresh, having paused: %v", w.name, cause))
	})
}
