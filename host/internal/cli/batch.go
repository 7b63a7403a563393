package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/session"
)

type batchCmd struct {
	Run    batchRunCmd    `cmd:"" help:"Run a file of tasks, or go on with it."`
	List   batchListCmd   `cmd:"" aliases:"ls" help:"List the project's batches."`
	Status batchStatusCmd `cmd:"" help:"Show how each task stands."`
	Wait   batchWaitCmd   `cmd:"" help:"Follow a batch to its end."`
	Cancel batchCancelCmd `cmd:"" help:"Stop a batch and the tasks that are at work."`
	Apply  batchApplyCmd  `cmd:"" help:"Bring the changes of the tasks that passed into your files."`
}

func (batchCmd) Help() string {
	return example(`apx batch run tasks.txt -j 3 --check "go test ./..." --retries 2`, "apx batch apply tasks")
}

// batchArg is for the commands that act on a batch that has been run.
type batchArg struct {
	Name string `arg:"" help:"The batch's name."`
	projectFlag
	jsonFlag
}

func (arg batchArg) ProvideBatch(a *app) (batch.Batch, error) {
	project, err := arg.project(a)
	if err != nil {
		return batch.Batch{}, err
	}
	return batch.Find(a.service, project.ID, arg.Name)
}

type batchListCmd struct {
	projectFlag
	jsonFlag
}

func (batchListCmd) Help() string { return example("apx batch list") }

func (cmd *batchListCmd) Run(a *app, project apc.Project) error {
	summaries, err := batch.Summaries(context.Background(), a.service, project.ID)
	if err != nil {
		return err
	}
	header := []string{"NAME", "LAST RUN", "RUNNER", "TASKS", "COST", "FILE"}
	return printList(a.console, cmd.JSON, summaries, "No batches.", header, func(s batch.Summary) []string {
		runner := ""
		if s.Active {
			runner = "at work"
		}
		return []string{s.Name, s.Started.Local().Format("2006-01-02 15:04"), runner, describeCounts(s.Counts, s.Outcomes), batchCost(s.Spending), home.Abbreviate(s.File)}
	})
}

type batchStatusCmd struct{ batchArg }

func (batchStatusCmd) Help() string { return example("apx batch status tasks --json") }

func (cmd *batchStatusCmd) Run(a *app, b batch.Batch) error {
	status, err := b.Status(context.Background())
	if err != nil {
		return err
	}
	return printBatch(a, status, cmd.JSON)
}

type batchWaitCmd struct{ batchArg }

func (batchWaitCmd) Help() string {
	return "It prints and exits as `apx batch run` would have. Ctrl-C stops waiting, not the batch." + example("apx batch wait tasks")
}

func (cmd *batchWaitCmd) Run(a *app, b batch.Batch) error {
	ctx, stop := interruptible()
	defer stop()
	return followBatch(ctx, a, b, cmd.JSON)
}

type batchCancelCmd struct{ batchArg }

func (batchCancelCmd) Help() string {
	return "Nothing is lost: running the batch again goes on with the tasks that were cancelled." + example("apx batch cancel tasks")
}

func (cmd *batchCancelCmd) Run(a *app, b batch.Batch) error {
	status, err := b.Cancel(context.Background())
	if err != nil {
		return err
	}
	return printBatch(a, status, cmd.JSON)
}

type batchApplyCmd struct{ batchArg }

func (batchApplyCmd) Help() string {
	return "It goes in the order of the file. A change that conflicts is left out whole and listed, and the exit status is then 1." + example("apx batch apply tasks")
}

func (cmd *batchApplyCmd) Run(a *app, b batch.Batch) error {
	ctx, stop := interruptible()
	defer stop()
	applied, status, applyErr := b.Apply(ctx)
	if applyErr != nil && len(applied) == 0 {
		return applyErr
	}
	var checkouts []string
	for _, task := range applied {
		if !slices.Contains(checkouts, task.Checkout) {
			checkouts = append(checkouts, task.Checkout)
			nameIfElsewhere(a, task.Checkout)
		}
	}
	empty := "No task has passed in a worktree, so there is nothing to apply."
	if err := printList(a.console, cmd.JSON, applied, empty, []string{"TASK", "SESSION", "LINES", "RESULT"}, appliedRow); err != nil {
		return err
	}
	if others := len(status.Tasks) - status.Counts[batch.Passed]; others > 0 {
		a.say("Left out, as they have not passed: %d of %d tasks.", others, len(status.Tasks))
	}
	for _, task := range applied {
		if len(task.Conflicts) > 0 {
			a.say("apx: next: `apx session apply %s --conflicts` applies %s with conflict markers", task.Session, task.Name)
		}
		if applyErr == nil && (len(task.Conflicts) > 0 || task.Error != "") {
			applyErr = exitStatus(fault.ExitFailed)
		}
	}
	return applyErr
}

func appliedRow(task batch.AppliedTask) []string {
	outcome := "nothing left to apply"
	lines := ""
	switch {
	case task.Error != "":
		outcome = task.Error
	case len(task.Conflicts) > 0:
		outcome = "not applied; it conflicts in " + strings.Join(task.Conflicts, ", ")
	case len(task.Files) > 0:
		var paths []string
		for _, file := range task.Files {
			paths = append(paths, file.Path)
		}
		outcome = describeFiles(paths)
		lines = linesOf(task.Files...)
	}
	return []string{task.Name, task.Session, lines, outcome}
}

func printBatch(a *app, status batch.Status, asJSON bool) error {
	header := []string{"TASK", "OUTCOME", "SESSION", "ATTEMPTS", "COST", "PROMPT", "RESULT"}
	err := printList(a.console, asJSON, status.Tasks, "", header, func(task batch.TaskStatus) []string {
		if task.Session == "" {
			return []string{task.Name, describeState(task), "", "", "", task.Subject, task.Detail}
		}
		return []string{task.Name, describeState(task), task.Session, strconv.Itoa(task.Attempts), costOf(task.CostUSD, task.CostComputed), task.Subject, plain.Line(task.Detail, 100)}
	})
	if err != nil {
		return err
	}
	adviseOn(a, status)
	a.say("# %s | %s | cost %s", status.Name, describeCounts(status.Counts, status.Outcomes), batchCost(status.Spending))
	return nil
}

func adviseOn(a *app, status batch.Status) {
	if status.MaxTotalCost > 0 && status.WithoutCost > 0 {
		a.warn(fmt.Sprintf("%d of the tasks reported no cost, so --max-total-cost does not count them", status.WithoutCost))
	}
	if status.Paused != "" {
		a.say("apx: %s", describePause(status.Paused))
	}
	if status.Active {
		return
	}
	if status.Stopped != "" {
		a.say("apx: the batch stopped early: %s", status.Stopped)
	}
	if status.Counts[batch.Queued]+status.Counts[batch.Cancelled] > 0 {
		a.say("apx: next: the same `apx batch run` goes on with the tasks that have not finished")
	}
	unstarted := 0
	for _, task := range status.Tasks {
		if task.State == batch.Failed && task.Session == "" {
			unstarted++
		}
	}
	if unstarted > 0 {
		a.say("apx: next: the same `apx batch run` tries again with the tasks that could not be started")
	}
	if status.Outcomes[session.Blocked] > 0 {
		a.say("apx: next: `apx session send ID TEXT` answers a task that is blocked")
	}
	if status.Outcomes[session.NeedsReview] > 0 {
		a.say("apx: next: `apx session diff ID` shows a task that needs review, and `apx session apply ID` takes it")
	}
	if status.Outcomes[session.Unchecked] > 0 {
		a.say("apx: next: `apx check ID` checks a task whose files have changed")
	}
	if status.Counts[batch.Failed] > unstarted+status.Outcomes[session.Blocked]+status.Outcomes[session.NeedsReview]+status.Outcomes[session.Unchecked] {
		a.say("apx: next: `apx session get ID` shows why a task failed, and `apx batch run` with --retry-failed goes on with them all")
	}
	if status.Changed > 0 {
		a.say("apx: next: `apx batch run` with --retry-failed starts anew the tasks whose line has changed")
	}
}

func describeState(task batch.TaskStatus) string {
	state := string(task.State)
	if task.State.HasEnded() {
		state = string(task.Outcome)
	}
	if task.WaitingFor != "" {
		state = "waiting for " + string(task.WaitingFor)
	}
	if task.Changed {
		state += ", line changed"
	}
	return state
}

// describeCounts goes by outcome for the tasks that have ended, and by state for the others.
func describeCounts(counts map[batch.State]int, outcomes map[session.Outcome]int) string {
	var parts []string
	for _, outcome := range session.Outcomes {
		if outcomes[outcome] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", outcomes[outcome], outcome))
		}
	}
	for _, state := range []batch.State{batch.Cancelled, batch.Running, batch.Queued} {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	return strings.Join(parts, ", ")
}

func batchCost(s batch.Spending) string {
	if s.CostUSD == nil || s.WithoutCost == 0 {
		return costOf(s.CostUSD, s.CostComputed)
	}
	return fmt.Sprintf("%s + %d unknown", costOf(s.CostUSD, s.CostComputed), s.WithoutCost)
}
