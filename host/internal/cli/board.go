package cli

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/host/internal/session"
)

// board shows several runs at once: on a terminal a live line for each, and elsewhere a line when each starts and ends.
type board struct {
	console *console
	names   []string
	began   time.Time
	live    bool
	stop    func()

	mu     sync.Mutex
	latest []string
	took   []time.Duration
}

func startBoard(a *app, names []string) *board {
	b := &board{console: a.console, names: names, began: time.Now(), stop: func() {}, latest: make([]string, len(names)), took: make([]time.Duration, len(names))}
	terminal, live := liveScreen(a.stderr)
	if b.live = live; !live {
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

// lane is one run's line.
type lane struct {
	board *board
	index int
}

func (b *board) lane(index int) lane { return lane{b, index} }

func (l lane) live() bool { return l.board.live }

func (l lane) begin(r session.Record) {
	l.update(fmt.Sprintf("running (permission %s, id %s)", r.Permission, r.ID), true, false)
}
func (l lane) show(text string) { l.update(text, false, false) }
func (l lane) end(text string)  { l.update(text, true, true) }

func (l lane) update(text string, milestone, ended bool) {
	b := l.board
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.latest[l.index] = text; ended {
		b.took[l.index] = time.Since(b.began)
	}
	if milestone && !b.live {
		b.console.say("• %s: %s", b.names[l.index], text)
	}
}
