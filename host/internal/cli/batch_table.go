package cli

// How a batch is printed.

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/session"
)

func printBatch(a *app, status batch.Status, asJSON bool) error {
	header := []string{"TASK", "OUTCOME", "SESSION", "ATTEMPTS", "COST", "LINES", "PROMPT", "RESULT"}
	err := printList(a.console, asJSON, status.Tasks, "", header, func(task batch.TaskStatus) []string {
		if task.Session == "" {
			return []string{task.Name, task.Describe(), "", "", "", "", task.Subject, task.Detail}
		}
		cost := costOf(task.CostUSD, task.CostComputed)
		return []string{task.Name, task.Describe(), task.Session, strconv.Itoa(task.Attempts), cost, task.Lines.String(), task.Subject, plain.Line(task.Detail, 100)}
	})
	if err != nil {
		return err
	}
	for _, task := range status.Tasks {
		if task.LeftOut != "" {
			a.say("apx: %s is left out: %s", task.Name, task.LeftOut)
		}
	}
	a.warn(status.Notes...)
	warnOfTasks(a, status)
	adviseOn(a, status)
	a.say("# %s | %s | cost %s", status.Name, describeCounts(status.Tally)+describeLanding(status.Summary), batchCost(status.Spending))
	return nil
}

// warnOfTasks shows each of the first few warnings of the tasks' runs once.
func warnOfTasks(a *app, status batch.Status) {
	const most = 10
	var warnings []string
	tasks := map[string][]string{}
	for _, task := range status.Tasks {
		for _, warning := range task.Warnings() {
			if tasks[warning] == nil {
				warnings = append(warnings, warning)
			}
			tasks[warning] = append(tasks[warning], task.Name)
		}
	}
	for _, warning := range warnings[:min(len(warnings), most)] {
		a.warn(plain.Line(strings.Join(tasks[warning], ", "), 80) + ": " + warning)
	}
	if len(warnings) > most {
		a.warn(fmt.Sprintf("the tasks have %d more warnings, which `apx batch export %s` shows", len(warnings)-most, status.Name))
	}
}

func adviseOn(a *app, status batch.Status) {
	if status.MaxTotalCost > 0 && status.WithoutCost > 0 {
		a.warn(fmt.Sprintf("%d of the tasks reported no cost, so --max-total-cost does not count them", status.WithoutCost))
	}
	if status.Paused != "" {
		a.say("apx: %s", describePause(status.Paused))
	}
	if status.Activity != "" {
		a.say("apx: it is landing, and is at %s", status.Activity)
	}
	if status.Active {
		return
	}
	if status.IsToLand && !slices.ContainsFunc(status.Tasks, batch.TaskStatus.HasEverLanded) {
		a.say("apx: no task has a commit on %s", status.Branch)
	}
	if status.Stopped != "" {
		a.say("apx: the batch stopped early: %s", status.Stopped)
	}
	if status.Comparison != nil {
		if status.Counts[batch.Queued]+status.Counts[batch.Cancelled] > 0 {
			a.say("apx: next: the same `apx compare` goes on with the runs that have not finished")
		}
		return
	}
	for _, step := range nextSteps(status) {
		a.say("apx: next: %s", step)
	}
}

// nextSteps has one for each kind of task that is not done with.
func nextSteps(status batch.Status) (steps []string) {
	add := func(isDue bool, format string) {
		if step := strings.ReplaceAll(format, "BATCH", status.Name); isDue && !slices.Contains(steps, step) {
			steps = append(steps, step)
		}
	}
	for _, task := range status.Tasks {
		hasFailed := task.State == batch.Failed && task.Decision == ""
		needsHelp := slices.Contains([]session.Outcome{session.Blocked, session.NeedsReview, session.Unchecked}, task.Outcome)
		add((task.State == batch.Queued || task.State == batch.Cancelled) && task.Decision == "", "the same `apx batch run` goes on with the tasks that have not finished")
		add(hasFailed && task.Session == "", "the same `apx batch run` tries again with the tasks that could not be started")
		add(hasFailed && task.Outcome == session.Blocked, "`apx session send ID TEXT` answers a task that is blocked")
		add(hasFailed && task.Outcome == session.NeedsReview, "`apx batch review BATCH` shows a task that needs review, and `apx batch accept BATCH TASK` lets it land")
		add(hasFailed && task.Outcome == session.Unchecked, "`apx check ID` checks a task whose files have changed")
		add(hasFailed && task.Session != "" && !needsHelp, "`apx session get ID` shows why a task failed, and `apx batch run` with --retry-failed goes on with them all")
		add(task.Changed, "`apx batch run` with --retry-failed starts anew the tasks whose line has changed")
		add(task.LacksRetry(), "`apx batch land BATCH --retries 1` sends a task that is left out back to its session")
		add(status.Branch != "" && task.AwaitsLanding(), "`apx batch land BATCH` lands the tasks that have passed since")
	}
	return steps
}

// describeLanding follows describeCounts.
func describeLanding(s batch.Summary) string {
	if s.Branch == "" {
		return ""
	}
	text := fmt.Sprintf("; %d landed on %s", s.Landed, s.Branch)
	if s.LeftOut > 0 {
		text += fmt.Sprintf(", %d left out", s.LeftOut)
	}
	return text
}

func describeCounts(tally []batch.Count) string {
	var parts []string
	for _, count := range tally {
		parts = append(parts, fmt.Sprintf("%d %s", count.Tasks, count.Word))
	}
	return strings.Join(parts, ", ")
}

func batchCost(s batch.Spending) string {
	if s.CostUSD == nil || s.WithoutCost == 0 {
		return costOf(s.CostUSD, s.CostComputed)
	}
	return fmt.Sprintf("%s + %d unknown", costOf(s.CostUSD, s.CostComputed), s.WithoutCost)
}
