package daemon

import (
	"errors"
	"time"

	"github.com/apx-runtimes/apx/host/internal/delivery"
	"github.com/apx-runtimes/apx/host/internal/question"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// relayQuestions sends a run's questions to the chat that started it, for as long as it lasts. It does nothing if that is being done.
func (c *deliverer) relayQuestions(callback delivery.Callback, r session.Record) {
	to, err := c.recipient(callback.Bot)
	if err != nil {
		return
	}
	c.goOnce(&c.relaying, callback.ID, func() {
		relay := relay{deliverer: c, to: to, address: callback.Address, sent: map[string]bool{}}
		err := c.service.WatchQuestions(c.life, r, relay.send)
		if err != nil && c.life.Err() == nil { // the reconciler tries again
			c.log.Warn("a run's questions cannot be read", "id", callback.ID, "error", err)
		}
	})
}

// relay is the sending of one run's questions.
type relay struct {
	*deliverer
	to      recipient
	address delivery.Address
	sent    map[string]bool
	// pausedUntil is set after a failure.
	pausedUntil time.Time
}

func (r *relay) send(attempt session.Record, open []session.Question) {
	folder := question.In(session.Dir(r.service.Home, attempt.ID))
	for _, q := range open {
		if r.sent[q.ID] || folder.IsTold(q.ID) || time.Now().Before(r.pausedUntil) {
			continue
		}
		err := r.to.Ask(r.life, r.address, attempt, q)
		if err != nil {
			r.log.Warn("a question was not sent", "id", attempt.ID, "chat_id", r.address.Chat, "error", err)
			r.sent[q.ID] = errors.Is(err, delivery.ErrUndeliverable)
			r.pausedUntil = time.Now().Add(r.interval)
			continue
		}
		r.sent[q.ID] = true
		_ = folder.MarkTold(q.ID) // without it, the next daemon only sends it again
	}
}
