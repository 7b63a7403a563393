package telegram

import (
	"slices"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// remembered is how many answered messages are known again if Telegram repeats them. It repeats at most one batch of 100.
const remembered = 300

// inbox keeps each message on disk from before Telegram is told that it arrived until it has been answered.
type inbox struct {
	path string
	mu   sync.Mutex
	inboxFile
}

type inboxFile struct {
	Pending  []message `json:"pending"`
	Answered []string  `json:"answered"`
}

func openInbox(path string) (*inbox, error) {
	box := &inbox{path: path}
	data, err := files.ReadOptional(path)
	if err != nil {
		return nil, err
	}
	return box, files.DecodeJSON(path, string(data), &box.inboxFile)
}

func isOpen(m message) bool { return m.Last != nil }

// unanswered returns the messages that are whole.
func (b *inbox) unanswered() []message {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(b.Pending), isOpen)
}

func (b *inbox) awaitsPieces() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(b.Pending, isOpen)
}

// add stores what a poll has brought, and returns the messages that are now whole. caughtUp tells that Telegram has no more:
// only then does a wait for a piece run out, so that neither a restart nor an outage cuts a message in two.
func (b *inbox) add(messages []message, now time.Time, caughtUp bool) ([]message, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	next := batch{inboxFile: inboxFile{Pending: slices.Clone(b.Pending), Answered: b.Answered}}
	for _, m := range messages {
		next.add(m)
	}
	for i, m := range next.Pending {
		if caughtUp && isOpen(m) && now.Sub(m.Last.Received).Abs() >= pieceWait { // the clock may have stepped back
			next.close(i)
		}
	}
	if !next.changed {
		return nil, nil
	}
	if err := b.save(next.inboxFile); err != nil {
		return nil, err
	}
	return next.whole, nil
}

// batch is an inbox with changes that have yet to be saved.
type batch struct {
	inboxFile
	whole   []message
	changed bool
}

func (b *batch) add(m message) {
	hasIt := func(p message) bool { return p.Key == m.Key || slices.Contains(p.Joined, m.Key) }
	if slices.Contains(b.Answered, m.Key) || slices.ContainsFunc(b.Pending, hasIt) {
		return
	}
	b.changed = true
	i := slices.IndexFunc(b.Pending, func(p message) bool { return isOpen(p) && p.From == m.From && p.User == m.User })
	if i >= 0 && b.Pending[i].goesOnWith(m) {
		b.Pending[i] = b.Pending[i].joinedWith(m)
	} else {
		if i >= 0 {
			b.close(i)
		}
		i = len(b.Pending)
		b.Pending = append(b.Pending, m)
	}
	if !m.Last.mayGoOn() {
		b.close(i)
	}
}

func (b *batch) close(i int) {
	b.Pending[i].Last = nil
	b.whole = append(b.whole, b.Pending[i])
	b.changed = true
}

func (b *inbox) answered(m message) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.Pending = slices.DeleteFunc(b.Pending, func(p message) bool { return p.Key == m.Key })
	b.Answered = slices.Concat(b.Answered[max(0, len(b.Answered)-remembered):], []string{m.Key}, m.Joined)
	return b.save(b.inboxFile)
}

func (b *inbox) save(next inboxFile) error {
	if err := files.WriteJSON(b.path, next); err != nil {
		return err
	}
	b.inboxFile = next
	return nil
}
