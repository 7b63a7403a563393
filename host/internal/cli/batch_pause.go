package cli

import (
	"context"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/poll"
)

func describePause(reason string) string {
	return "the batch is paused, and goes on by itself once this is mended: " + reason
}

// showPauses adds a line to the progress when the batch is paused, when it goes on, and for each step of a landing, until stop is called.
func (t *taskTable) showPauses(b batch.Batch) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var showing sync.WaitGroup
	showing.Go(func() {
		for shown, shownStep := "", ""; poll.Sleep(ctx, 250*time.Millisecond); {
			if step := b.Activity(); step != shownStep && step != "" {
				t.announce("landing: " + step)
				shownStep = step
			}
			reason := b.Paused()
			if reason != shown && reason != "" {
				t.announce(describePause(reason))
			} else if reason != shown {
				t.announce("the pause is over")
			}
			shown = reason
		}
	})
	return func() {
		cancel()
		showing.Wait()
	}
}

func (t *taskTable) announce(line string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.live == nil {
		t.console.say("• %s", line)
	} else {
		t.live.Leave("· " + line)
	}
}
