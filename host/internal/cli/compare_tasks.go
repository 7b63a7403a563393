package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
)

// taskFileFlags make a comparison of a whole file.
type taskFileFlags struct {
	Tasks  string           `placeholder:"FILE" help:"Run each task of this batch file on each runtime, and print how each did. --name names the batch."`
	Repeat *int             `placeholder:"N" help:"How often each runtime gets each task."`
	Pool   request.PoolName `placeholder:"NAME" help:"Run the tasks in this pool."`
	paceFlags
}

func (cmd *compareCmd) compareTasks(a *app) error {
	comparison := &batch.Comparison{Runtimes: run.SplitRuntimes(strings.ToLower(strings.Join(cmd.Runtime, ","))), Repeat: *cmp.Or(cmd.Repeat, new(1))}
	switch {
	case len(cmd.words()) > 0:
		return fault.Usage.Errorf("--tasks has the prompts, so give none here; name an agent with --agent")
	case cmd.Model != nil && len(comparison.Runtimes) > 1:
		return fault.Usage.Errorf("--model would go to every runtime; to compare models, give each a variant with its model in runtimes.toml")
	}
	defaults := cmd.args()
	defaults.Pool = cmd.Pool
	req, err := cmd.request(a, cmd.Tasks, cmd.projectFlag, defaults)
	if err != nil {
		return err
	}
	req.Name, req.Comparison = *cmp.Or(cmd.Name, new("")), comparison
	ctx, stop := interruptible()
	defer stop()
	plan, err := batch.NewPlan(ctx, a.service, req)
	if err != nil {
		return err
	}
	a.warn(plan.Warnings...)
	started, err := startBatch(ctx, a, plan, req)
	if err != nil {
		return err
	}
	return followStarted(ctx, a, plan, started, cmd.JSON)
}

// printScores returns the exit status of a comparison: a failure if it is unfinished, or if nothing has passed.
func printScores(a *app, status batch.Status, asJSON bool) error {
	scores := status.Scores()
	header := []string{"RUNTIME", "PASSED", "OTHER OUTCOMES", "MEDIAN TIME", "COST OF A PASS", "DENIED"}
	if err := printList(a.console, asJSON, scores, "", header, scoreRow); err != nil {
		return err
	}
	for _, score := range scores {
		sayDenied(a, score.Runtime, batch.ByCount(score.Denied))
	}
	if status.Stopped != "" {
		a.say("apx: the comparison stopped early: %s", status.Stopped)
	}
	isFinished := status.Counts[batch.Passed]+status.Counts[batch.Failed] == len(status.Tasks)
	if !isFinished {
		a.say("apx: next: the same `apx compare` goes on with the runs that have not finished")
	}
	a.say("# %s | cost %s | `apx batch status %[1]s` lists the runs", status.Name, batchCost(status.Spending))
	if !isFinished || !slices.ContainsFunc(scores, func(s batch.Score) bool { return s.Passed > 0 }) {
		return exitStatus(fault.ExitFailed)
	}
	return nil
}

func scoreRow(s batch.Score) []string {
	var others []string
	for _, outcome := range batch.ByCount(s.Others) {
		others = append(others, fmt.Sprintf("%d %s", s.Others[outcome], outcome))
	}
	median, cost := "", "no pass"
	if s.MedianSeconds != nil {
		median = lengthOf(time.Duration(*s.MedianSeconds * float64(time.Second)))
	}
	if s.Passed > 0 {
		cost = batchCost(batch.Spending{CostUSD: s.CostPerPassUSD, CostComputed: s.CostComputed, WithoutCost: s.WithoutCost})
	}
	denied := 0
	for _, runs := range s.Denied {
		denied += runs
	}
	return []string{s.Runtime, fmt.Sprintf("%d of %d", s.Passed, s.Total), strings.Join(others, ", "), median, cost, strconv.Itoa(denied)}
}

// sayDenied names the first few, since a runtime that was held back has not shown what it can do.
func sayDenied(a *app, runtime string, actions []string) {
	const shown = 3
	for _, action := range actions[:min(len(actions), shown)] {
		a.say("apx: %s was denied %s", runtime, plain.Line(action, 200))
	}
	if len(actions) > shown {
		a.say("apx: %s was denied %d more, which --json lists", runtime, len(actions)-shown)
	}
}
