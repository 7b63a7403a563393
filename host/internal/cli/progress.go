package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	eraseLine = "\r\x1b[K"
	// Wide characters can overrun a line that was cut by count, and a wrapped line could not be erased.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
)

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// screen draws short lines on a terminal.
type screen struct{ *os.File }

// liveScreen returns the terminal that file is, unless it cannot or should not be animated.
func liveScreen(file *os.File) (screen, bool) {
	return screen{file}, isTerminal(file) && os.Getenv("TERM") != "dumb" && os.Getenv("APX_NO_SPINNER") == ""
}

// line replaces the current line by text, dimmed and cut to the width.
func (s screen) line(text string) string {
	width, _, err := term.GetSize(int(s.Fd()))
	if err != nil || width < 10 {
		width = 80
	}
	if runes := []rune(plain.Line(text, 4*width)); len(runes) >= width {
		text = string(runes[:width-2]) + "…"
	} else {
		text = string(runes)
	}
	if os.Getenv("NO_COLOR") == "" {
		text = "\x1b[2m" + text + "\x1b[0m"
	}
	return eraseLine + wrapOff + text + wrapOn
}

// animate calls draw now and several times a second, until stop is called.
func animate(draw func(frame rune)) (stop func()) {
	done := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		ticks := time.Tick(80 * time.Millisecond)
		for frame := 0; ; frame++ {
			draw(spinner[frame%len(spinner)])
			select {
			case <-ticks:
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		running.Wait()
	}
}

// progress leaves a line for each tool call and warning, above a status line with the time and the model's latest words.
type progress struct {
	screen
	stop func()

	mu     sync.Mutex
	latest string
	// held is set while the screen is for a question. Lines are kept until it has been answered.
	held bool
	kept []string
}

// startProgress returns nil where there is no terminal to draw on.
func startProgress(stderr *os.File, r session.Record) *progress {
	terminal, ok := liveScreen(stderr)
	if !ok {
		return nil
	}
	p := &progress{screen: terminal, latest: "waiting for " + r.Runtime}
	stop := animate(func(frame rune) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if !p.held {
			fmt.Fprint(p, p.line(fmt.Sprintf("%c %s %s", frame, time.Since(r.Started).Truncate(time.Second), p.latest)))
		}
	})
	p.stop = func() {
		stop()
		fmt.Fprint(p, eraseLine)
	}
	return p
}

func (p *progress) show(event run.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch event.Type {
	case sdk.EventText:
		if strings.TrimSpace(event.Text) != "" {
			p.latest = event.Text
		}
	case sdk.EventToolResult:
		if event.Outcome().Failed {
			p.leave(describe(event))
		}
	case sdk.EventTool, sdk.EventRetry, sdk.EventNotice:
		p.latest = "working"
		p.leave(describe(event))
	}
}

// leave needs the lock.
func (p *progress) leave(line string) {
	if p.held {
		p.kept = append(p.kept, line)
		return
	}
	fmt.Fprintln(p, p.line(line))
}

// hold clears the status line, and draws nothing until release. Both may be called on nil.
func (p *progress) hold() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held = true
	fmt.Fprint(p, eraseLine)
}

func (p *progress) release() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held = false
	for _, line := range p.kept {
		p.leave(line)
	}
	p.kept = nil
}

// describe is an event for a person to read.
func describe(event run.Event) string {
	switch event.Type {
	case sdk.EventTool:
		return "→ " + event.Tool + " " + event.Text
	case sdk.EventToolResult:
		return strings.TrimSuffix(fmt.Sprintf("← %s %s: %s", cmp.Or(event.Tool, "it"), run.DescribeOutcome(event.Outcome()), plain.Line(event.Text, 200)), ": ")
	case sdk.EventRetry:
		return fmt.Sprintf("↻ retrying (%s): %s", event.Kind, event.Text)
	case sdk.EventNotice:
		return "! " + event.Text
	case sdk.EventSession:
		return "· native session " + event.SessionID
	case sdk.EventDone:
		return "· done"
	case run.EventQuestion, run.EventAnswer:
		return "? " + describeQuestion(session.Question{ID: event.Question, Tool: event.Tool, Text: event.Text, Answer: event.Answer, By: event.By})
	}
	return event.Text
}
