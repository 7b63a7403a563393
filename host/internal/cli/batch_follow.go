package cli

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/host/internal/cli/term"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// followBatch shows a batch until it ends, and returns the exit status for that.
func followBatch(ctx context.Context, a *app, b batch.Batch, asJSON bool) error {
	debug.FreeOSMemory() // what the file took, before a wait that may last all night
	table := &taskTable{console: a.console, standings: map[string]batch.Standing{}, counts: map[batch.State]int{}, outcomes: map[session.Outcome]int{}}
	table.live = term.Start(a.stderr, table.lines)
	stopShowing := table.showPauses(b)
	status, err := b.Wait(ctx, table.update)
	stopShowing()
	table.live.Stop()
	if ctx.Err() != nil {
		a.say("apx: the batch goes on; `apx batch wait %s` follows it, and `apx batch cancel %[1]s` stops it", b.Name)
		return ctx.Err()
	}
	if err != nil {
		return err
	}
	b.NoteReported()
	if status.Comparison != nil {
		return printScores(a, status, asJSON)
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
	// live is nil where there is no terminal.
	live *term.Live

	mu        sync.Mutex
	standings map[string]batch.Standing
	outcomes  map[session.Outcome]int
	counts    map[batch.State]int
	waiting   int
	running   []runningTask
}

type runningTask struct {
	batch.TaskStatus
	since time.Time
}

func (t *taskTable) update(task batch.TaskStatus, isNews bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if before, known := t.standings[task.Name]; known {
		t.count(before, -1)
	}
	t.standings[task.Name] = batch.Standing{State: task.State, Outcome: task.Outcome, WaitingFor: task.WaitingFor}
	t.count(task.Standing, 1)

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
	case t.live == nil:
		t.console.say("• %s", describeTask(task))
	case !isRunning:
		t.live.Leave("· " + describeTask(task))
	}
}

func (t *taskTable) count(standing batch.Standing, more int) {
	t.counts[standing.State] += more
	if standing.IsWaiting() {
		t.waiting += more
	}
	if standing.State.HasEnded() {
		t.outcomes[standing.Outcome] += more
	}
}

func describeTask(task batch.TaskStatus) string {
	text := task.Name + ": " + task.Describe()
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

func (t *taskTable) lines(frame rune, room int) (lines []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, task := range t.running[:min(len(t.running), room-1)] {
		lines = append(lines, fmt.Sprintf("%c %6s  %s  %s", frame, time.Since(task.since).Truncate(time.Second), describeTask(task.TaskStatus), task.Subject))
	}
	return append(lines, describeCounts(batch.Tally(t.counts, t.outcomes, t.waiting)))
}
