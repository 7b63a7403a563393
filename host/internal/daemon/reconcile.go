package daemon

import (
	"time"

	"github.com/apx-runtimes/apx/host/internal/delivery"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// reconcile delivers what no live path has: at once, and then at every interval, until the daemon stops.
func (c *deliverer) reconcile() {
	ticks := time.Tick(c.interval)
	for first := true; ; first = false {
		ids, err := c.callbacks.IDs()
		if err != nil {
			c.log.Warn("the callbacks cannot be listed", "error", err)
		}
		for _, id := range ids {
			if c.tryClaim(id) == nil {
				c.work.Go(func() {
					defer c.release(id)
					c.review(id, first)
				})
			}
		}
		select {
		case <-ticks:
		case <-c.life.Done():
			return
		}
	}
}

// review gives a chat that has refused one more try at each start, in case that has been mended.
func (c *deliverer) review(id string, starting bool) {
	callback, err := c.callbacks.Read(id)
	if err != nil || callback.Channel != delivery.Telegram || callback.Undeliverable && !starting {
		return
	}
	if chain, err := c.outcomeOf(callback); err == nil {
		_, live := c.watched.Load(id)
		switch r := chain.Record; {
		case r.Status == session.Running:
			c.relayQuestions(callback, r)
			c.watch(id, r, false)
			return
		case live && r.Completed != nil && time.Since(*r.Completed) < c.interval:
			return
		}
	}
	c.deliver(id, false)
}
