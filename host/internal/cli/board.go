package cli

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/host/internal/cli/term"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// board shows several runs at once: on a terminal a live line for each, and elsewhere a line when each starts and ends.
type board struct {
	console *console
	names   []string
	began   time.Time
	// live is nil where there is no terminal.
	live *term.Live
	// asks tells that the runs may have questions.
	asks bool

	mu     sync.Mutex
	latest []string
	took   []time.Duration
}

func startBoard(a *app, names []string) *board {
	b := &board{console: a.console, names: names, began: time.Now(), latest: make([]string, len(names)), took: make([]time.Duration, len(names))}
	b.live = term.Start(a.stderr, b.lines)
	return b
}

func (b *board) lines(frame rune, _ int) (lines []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i, name := range b.names {
		mark := '·'
		if b.took[i] == 0 {
			mark = frame
		}
		lines = append(lines, fmt.Sprintf("%c %s %s %s", mark, name, cmp.Or(b.took[i], time.Since(b.began)).Truncate(time.Second), cmp.Or(b.latest[i], "starting")))
	}
	return lines
}

// Started implements service.Spectator, as the next three do.
func (b *board) Started(place int, r session.Record) {
	b.milestone(place, fmt.Sprintf("running (permission %s, id %s)", permissionOf(r), r.ID))
}

func (b *board) WantsEvents() bool { return b.live != nil || b.asks }

func (b *board) Event(place int, event run.Event) {
	if event.Type == run.EventQuestion { // a line has no room for all of it
		b.milestone(place, "waits for your answer; see `apx session get "+event.ID+"`")
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.latest[place] = describe(event)
}

func (b *board) Ended(place int, r session.Record) {
	b.milestone(place, standing(r))
	b.mu.Lock()
	defer b.mu.Unlock()
	b.took[place] = time.Since(b.began)
}

func (b *board) milestone(place int, text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.latest[place] = text
	if b.live == nil {
		b.console.say("• %s: %s", b.names[place], text)
	}
}
