package health

import (
	"context"
	"sync/atomic"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/poll"
)

// Watch probes the machine while something is at work, which a fault can fail even if it is over before that work ends.
type Watch struct {
	home home.Home
	seen atomic.Pointer[error]
	stop context.CancelFunc
}

// StartWatch starts one. The caller must stop it.
func StartWatch(h home.Home) *Watch {
	ctx, stop := context.WithCancel(context.Background())
	w := &Watch{home: h, stop: stop}
	go func() {
		for poll.Sleep(ctx, interval) {
			if err := Check(h); err != nil {
				w.seen.Store(&err)
				return
			}
		}
	}()
	return w
}

// Fault returns the first error of Check since the start, and otherwise probes once more.
func (w *Watch) Fault() error {
	if seen := w.seen.Load(); seen != nil {
		return *seen
	}
	return Check(w.home)
}

// Stop ends the probing.
func (w *Watch) Stop() { w.stop() }
