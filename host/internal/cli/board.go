package cli

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// board shows several runs at once: on a terminal a live line for each, and elsewhere a line when each starts and ends.
type board struct {
	console *console
	names   []string
	began   time.Time
	live    bool
	// asks tells that the runs may have questions.
	asks bool
	stop func()

	mu     sync.Mutex
	latest []string
	took   []time.Duration
}

func startBoard(a *app, names []string) *board {
	b := &board{console: a.console, names: names, began: time.Now(), stop: func() {}, latest: make([]string, len(names)), took: make([]time.Duration, len(names))}
	terminal, live := liveScreen(a.stderr)
	b.live = live
	if !live {
		return b
	}
	backUp := fmt.Sprintf("\x1b[%dA", len(names))
	fmt.Fprint(terminal, strings.Repeat("\n", len(names)))
	stop := animate(func(frame rune) {
		b.mu.Lock()
		defer b.mu.Unlock()
		var lines strings.Builder
		for i, name := range names {
			mark := '·'
			if b.took[i] == 0 {
				mark = frame
			}
			fmt.Fprintln(&lines, terminal.line(fmt.Sprintf("%c %s %s %s", mark, name, cmp.Or(b.took[i], time.Since(b.began)).Truncate(time.Second), cmp.Or(b.latest[i], "starting"))))
		}
		fmt.Fprint(terminal, backUp+lines.String())
	})
	b.stop = func() {
		stop()
		fmt.Fprint(terminal, backUp+"\r\x1b[J")
	}
	return b
}

// Started implements service.Spectator, as the next three do.
func (b *board) Started(place int, r session.Record) {
	b.milestone(place, fmt.Sprintf("running (permission %s, id %s)", permissionOf(r), r.ID))
}

func (b *board) WantsEvents() bool { return b.live || b.asks }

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
	if !b.live {
		b.console.say("• %s: %s", b.names[place], text)
	}
}
