package cli

import (
	"context"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/service"
)

type batchCmd struct {
	Run    batchRunCmd    `cmd:"" help:"Run a file of tasks, or go on with it."`
	List   batchListCmd   `cmd:"" aliases:"ls" help:"List the project's batches."`
	Status batchStatusCmd `cmd:"" help:"Show how each task stands."`
	Wait   batchWaitCmd   `cmd:"" help:"Follow a batch to its end."`
	Cancel batchCancelCmd `cmd:"" help:"Stop a batch and the tasks that are at work."`
	Review batchReviewCmd `cmd:"" help:"Go through the tasks, and accept, reject or answer each."`
	Accept batchAcceptCmd `cmd:"" help:"Let tasks that need review land."`
	Reject batchRejectCmd `cmd:"" help:"Keep tasks from landing."`
	Land   batchLandCmd   `cmd:"" help:"Commit the tasks that pass together to a branch."`
	Apply  batchApplyCmd  `cmd:"" help:"Bring the tasks that pass together into your files."`
	Export batchExportCmd `cmd:"" help:"Print a report in Markdown or JSON."`
}

func (batchCmd) Help() string {
	return example(`apx batch run tasks.txt -j 3 --check "go test ./..." --retries 2`, "apx batch review tasks", "apx batch land tasks --branch night")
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
	header := []string{"NAME", "LAST RUN", "STATE", "RUNNER", "TASKS", "COST", "FILE"}
	return printList(a.console, cmd.JSON, summaries, "No batches.", header, func(s batch.Summary) []string {
		runner := ""
		if s.Active {
			runner = "at work"
		}
		return []string{s.Name, localMinute(s.Started), s.Word, runner, describeCounts(s.Tally) + describeLanding(s), batchCost(s.Spending), home.Abbreviate(s.File)}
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

type batchExportCmd struct{ batchArg }

func (batchExportCmd) Help() string {
	return "The tasks that need a person come first." + example(`apx batch export tasks >> "$GITHUB_STEP_SUMMARY"`)
}

func (cmd *batchExportCmd) Run(a *app, b batch.Batch) error {
	report, err := b.Report(context.Background())
	if err != nil {
		return err
	}
	if cmd.JSON {
		return a.printJSON(report)
	}
	a.printText(report.Markdown())
	return nil
}

type batchLandCmd struct {
	batchArg
	Branch  string `placeholder:"NAME" help:"The branch to make or to add to; by default the one that the batch was last to land on."`
	Retries *int   `placeholder:"N" help:"Send each task back up to this often, in place of what is left of its own retries."`
	service.CheckChoice
}

func (batchLandCmd) Help() string {
	return "Each task becomes one commit, and the branch moves only to files that have passed the tasks' checks. A task that conflicts or breaks the others " +
		"goes back to its session, or else is left out. It exits 0 only if every task is on the branch or was rejected. It goes on if you press Ctrl-C." +
		example("apx batch land tasks --branch night")
}

func (cmd *batchLandCmd) Run(a *app, b batch.Batch) error {
	ctx, stop := interruptible()
	defer stop()
	if err := b.Land(ctx, batch.Landing{Branch: cmd.Branch, CheckChoice: cmd.CheckChoice, Retries: cmd.Retries}); err != nil {
		return err
	}
	return followBatch(ctx, a, b, cmd.JSON)
}
