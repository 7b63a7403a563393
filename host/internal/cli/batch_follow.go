package cli

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// followBatch shows a batch until it ends, and returns the exit status for that.
func followBatch(ctx context.Context, a *app, b batch.Batch, asJSON bool) error {
	debug.FreeOSMemory() // what the file took, before a wait that may last all night
	table := startTaskTable(a)
	status, err := b.Wait(ctx, table.update)
	table.stop()
	if ctx.Err() != nil {
		a.say("apx: the batch goes on; `apx batch wait %s` follows it, and `apx batch cancel %[1]s` stops it", b.Name)
		return ctx.Err()
	}
	if err != nil {
		return err
	}
	if err := printBatch(a, status, asJSON); err != nil {
		return err
	}
	if !status.Passed() {
		return exitStatus(fault.ExitFailed)
	}
	return nil
}

// taskTable shows a batch at work: on a terminal its running tasks and its counts, and elsewhere a line for each change.
type taskTable struct {
	console *console
	live    bool
	stop    func()

	mu      sync.Mutex
	states  map[string]batch.State
	counts  map[batch.State]int
	running []runningTask
	// ended has the lines that are yet to be left above the table, and drawn is how many lines the table has now.
	ended []string
	drawn int
}

type runningTask struct {
	batch.TaskStatus
	since time.Time
}

func startTaskTable(a *app) *taskTable {
	t := &taskTable{console: a.console, stop: func() {}, states: map[string]batch.State{}, counts: map[batch.State]int{}}
	terminal, live := liveScreen(a.stderr)
	t.live = live
	if !live {
		return t
	}
	stop := animate(func(frame rune) { t.draw(terminal, frame) })
	t.stop = func() {
		stop()
		fmt.Fprint(terminal, t.erase())
	}
	return t
}

func (t *taskTable) update(task batch.TaskStatus, isNews bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if before, known := t.states[task.Name]; known {
		t.counts[before]--
	}
	t.states[task.Name] = task.State
	t.counts[task.State]++

	place := slices.IndexFunc(t.running, func(r runningTask) bool { return r.Name == task.Name })
	isRunning := task.State == batch.Running
	// The first look at a task's record finds its id, which is not worth a line.
	onlyHasID := place >= 0 && isRunning && task.Attempts <= 1 && task.WaitingFor == t.running[place].WaitingFor
	switch {
	case isRunning && place >= 0:
		t.running[place].TaskStatus = task
	case isRunning:
		t.running = append(t.running, runningTask{task, time.Now()})
	case place >= 0:
		t.running = slices.Delete(t.running, place, place+1)
	}
	switch {
	case !isNews || onlyHasID:
	case !t.live:
		t.console.say("• %s", describeTask(task))
	case !isRunning:
		t.ended = append(t.ended, describeTask(task))
	}
}

func describeTask(task batch.TaskStatus) string {
	text := task.Name + ": " + describeState(task)
	if task.Attempts > 1 {
		text += fmt.Sprintf(", attempt %d", task.Attempts)
	}
	if task.Session != "" && task.Attempts > 0 {
		text += " (" + task.Session + ")"
	}
	if task.WaitingFor == session.ForAnswer {
		text += "; see `apx session get " + task.Session + "`"
	}
	if task.State != batch.Passed && task.Detail != "" {
		text += ": " + plain.Line(task.Detail, 200)
	}
	return text
}

func (t *taskTable) draw(terminal screen, frame rune) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var text strings.Builder
	text.WriteString(t.erase())
	for _, line := range t.ended {
		fmt.Fprintln(&text, terminal.line("· "+line))
	}
	t.ended = nil
	// A line that has scrolled off the screen could not be erased.
	_, height, err := term.GetSize(int(terminal.Fd()))
	if err != nil || height < 4 {
		height = 24
	}
	shown := t.running[:min(len(t.running), height-3)]
	for _, task := range shown {
		fmt.Fprintln(&text, terminal.line(fmt.Sprintf("%c %6s  %s  %s", frame, time.Since(task.since).Truncate(time.Second), describeTask(task.TaskStatus), task.Subject)))
	}
	fmt.Fprintln(&text, terminal.line(describeCounts(t.counts)))
	t.drawn = len(shown) + 1
	fmt.Fprint(terminal, text.String())
}

func (t *taskTable) erase() string {
	if t.drawn == 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%dA\r\x1b[J", t.drawn)
}
