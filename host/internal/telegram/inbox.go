package telegram

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/host/internal/delivery"
	"github.com/apx-runtimes/apx/host/internal/files"
)

// remembered is how many answered messages are known again if Telegram repeats them. It repeats at most one batch of 100.
const remembered = 300

// message is what a user wrote. Key is the same each time that Telegram sends it.
type message struct {
	Key      string           `json:"key"`
	From     delivery.Address `json:"from"`
	User     int64            `json:"user_id"`
	Text     string           `json:"text"`
	Received time.Time        `json:"received"`
}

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
	data, err := files.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return box, nil
	}
	return box, cmp.Or(err, files.DecodeJSON(path, string(data), &box.inboxFile))
}

func (b *inbox) unanswered() []message {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.Pending)
}

// add stores the messages that are new, and returns them.
func (b *inbox) add(messages []message) ([]message, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	next := inboxFile{slices.Clone(b.Pending), b.Answered}
	for _, m := range messages {
		if !slices.Contains(b.Answered, m.Key) && !slices.ContainsFunc(next.Pending, func(p message) bool { return p.Key == m.Key }) {
			next.Pending = append(next.Pending, m)
		}
	}
	fresh := slices.Clone(next.Pending[len(b.Pending):])
	if len(fresh) == 0 {
		return nil, nil
	}
	if err := b.save(next); err != nil {
		return nil, err
	}
	return fresh, nil
}

func (b *inbox) answered(key string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.Pending = slices.DeleteFunc(b.Pending, func(m message) bool { return m.Key == key })
	b.Answered = append(b.Answered[max(0, len(b.Answered)-remembered):], key)
	return b.save(b.inboxFile)
}

func (b *inbox) save(next inboxFile) error {
	data, err := json.Marshal(next)
	if err == nil {
		err = files.Write(b.path, data, files.PrivateFile)
	}
	if err == nil {
		b.inboxFile = next
	}
	return err
}
