// Package term draws on a terminal, and reads its keyboard.
package term

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	xterm "golang.org/x/term"

	"github.com/apx-runtimes/apx/host/internal/plain"
)

const (
	lineUp, eraseLine, eraseBelow = "\x1b[A", "\r\x1b[K", "\x1b[J"
	// Wide characters can overrun a line that was cut by count, and a wrapped line could not be erased.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
)

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// Is tells whether a file is a terminal.
func Is(file *os.File) bool { return xterm.IsTerminal(int(file.Fd())) }

// Live is some lines at the foot of a terminal, which are drawn again several times a second. Its methods do nothing on nil.
type Live struct {
	file *os.File

	mu sync.Mutex
	// drawn are the lines that are there now, and left has those that are yet to be written above them.
	drawn, left []string
	// isHeld is set while the screen is for something else.
	isHeld, isStopped bool
}

// Start returns nil unless file is a terminal that may be animated. lines is given the spinner's frame, and how many lines fit.
func Start(file *os.File, lines func(frame rune, room int) []string) *Live {
	if !Is(file) || os.Getenv("TERM") == "dumb" || os.Getenv("APX_NO_SPINNER") != "" {
		return nil
	}
	l := &Live{file: file}
	go func() {
		for frame := 0; ; frame++ {
			// A line that has scrolled off the screen could not be erased.
			_, height := l.size()
			if !l.redraw(lines(spinner[frame%len(spinner)], height-2)) {
				return
			}
			time.Sleep(80 * time.Millisecond)
		}
	}()
	return l
}

func (l *Live) redraw(lines []string) (goesOn bool) {
	l.change(func() {
		if goesOn = !l.isStopped; goesOn && !l.isHeld {
			l.draw(lines)
		}
	})
	return goesOn
}

// Leave writes a line that stays, above the others.
func (l *Live) Leave(line string) {
	l.change(func() {
		if l.left = append(l.left, line); !l.isHeld {
			l.draw(l.drawn)
		}
	})
}

// Hold erases the lines, and draws nothing until Release.
func (l *Live) Hold() { l.change(func() { l.draw(nil); l.isHeld = true }) }

// Release ends a Hold.
func (l *Live) Release() { l.change(func() { l.isHeld = false }) }

// Stop erases the lines for good.
func (l *Live) Stop() { l.change(func() { l.draw(nil); l.isStopped = true }) }

func (l *Live) change(locked func()) {
	if l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		locked()
	}
}

// draw needs the lock. It leaves the cursor on the last line.
func (l *Live) draw(lines []string) {
	width, _ := l.size()
	var rows []string
	for _, line := range slices.Concat(l.left, lines) {
		rows = append(rows, eraseLine+styled(line, width))
	}
	if len(lines) == 0 {
		rows = append(rows, eraseLine)
	}
	text := strings.Repeat(lineUp, max(0, len(l.drawn)-1)) + strings.Join(rows, "\n")
	// Only if there is something to erase, since at the top of the screen tmux would save that to its history.
	if len(rows) < len(l.drawn) {
		text += eraseBelow
	}
	fmt.Fprint(l.file, text)
	l.left, l.drawn = nil, lines
}

func (l *Live) size() (width, height int) {
	width, height, err := xterm.GetSize(int(l.file.Fd()))
	if err != nil || width < 2 || height < 3 { // Some terminals say 0.
		return 80, 24
	}
	return width, height
}

// styled returns text on one line, dimmed and cut to the width.
func styled(text string, width int) string {
	text = plain.Line(text, 4*width)
	if runes := []rune(text); len(runes) >= width {
		text = string(runes[:width-2]) + "…"
	}
	if os.Getenv("NO_COLOR") == "" {
		text = "\x1b[2m" + text + "\x1b[0m"
	}
	return wrapOff + text + wrapOn
}
