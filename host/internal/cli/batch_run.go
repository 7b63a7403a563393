package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/request"
)

type batchRunCmd struct {
	File string `arg:"" optional:"" help:"A Markdown list, YAML, JSON, or plain text with one prompt a line; - is stdin."`
	paceFlags
	Name        string  `placeholder:"NAME" help:"The batch's name; by default the file's, without its extension."`
	RetryFailed bool    `help:"Also go on with the tasks that failed, and start anew those whose line has changed."`
	Land        string  `placeholder:"BRANCH" help:"Land the tasks on this branch as they end; see 'apx batch land'."`
	Issues      *string `placeholder:"LABEL" help:"In place of a file, make a task of each open issue with this label. They run in the sandbox."`
	PR          bool    `name:"pr" help:"At the end, open a draft pull request for each task that has passed or, with --land, one for the branch."`
	Background  bool    `short:"b" help:"Print the batch's name and return at once."`
	DryRun      bool    `help:"Check the file, list its tasks, and start nothing."`
	projectFlag
	jsonFlag

	request.Args `group:"Defaults for the tasks"`
}

// paceFlags are for all that start a batch.
type paceFlags struct {
	Jobs         *int    `short:"j" placeholder:"N" help:"How many tasks are at work at once: 1 by default, and in a pool all."`
	MaxTotalCost float64 `placeholder:"USD" help:"Start no more tasks once all of them together have cost this much."`
	Fresh        bool    `help:"Run a batch that has ended from the start. What it has not landed is kept under another name."`
}

func (batchRunCmd) Help() string {
	return "A JSON line has name, prompt, and any long flag of `apx run` with _ for -. The batch goes on if you press Ctrl-C or close the terminal. " +
		"After a crash, the same command goes on where it was. It exits 0 only if every task has succeeded." +
		example(`apx batch run tasks.jsonl -j 3 --runtime claude-code,codex --check "make test" --retries 2 --wait-for-quota 6h`)
}

func (cmd *batchRunCmd) Run(a *app) error {
	debug.SetGCPercent(25) // checking a long file makes much garbage
	if hasLabel := cmd.Issues != nil; hasLabel == (cmd.File != "") || hasLabel && strings.TrimSpace(*cmd.Issues) == "" {
		return fault.Usage.Errorf("name either a file of tasks, or a label with --issues; see `apx batch run --help`")
	}
	req, err := cmd.request(a, cmd.File, cmd.projectFlag, cmd.Args)
	if err != nil {
		return err
	}
	req.Name, req.RetryFailed, req.Land = cmd.Name, cmd.RetryFailed, cmd.Land
	ctx, stop := interruptible()
	defer stop()
	if cmd.Issues != nil || cmd.PR {
		if err := cmd.addForge(ctx, a, &req); err != nil {
			return err
		}
	}
	if cmd.Issues != nil && req.Text == "" {
		a.say("• no open issue with the label %s is left to take", plain.Quote(*cmd.Issues))
		return printNoTasks(a, cmd.JSON)
	}
	plan, err := batch.NewPlan(ctx, a.service, req)
	if err != nil {
		return err
	}
	a.warn(plan.Warnings...)
	if cmd.DryRun {
		return cmd.printPlan(a, plan)
	}
	started, err := startBatch(ctx, a, plan, req)
	if err != nil {
		return err
	}
	if cmd.Issues != nil || cmd.PR { // A night with no new issue is no failure, and a push may be all that is left to do.
		return cmd.seeToEnd(ctx, a, plan)
	}
	if cmd.Background {
		return cmp.Or(printStarted(ctx, a, plan.Batch, cmd.JSON), refuseIdle(started.IsIdle, plan))
	}
	return followStarted(ctx, a, plan, started, cmd.JSON)
}

func printNoTasks(a *app, asJSON bool) error {
	if asJSON {
		return a.printJSON([]batch.TaskStatus{})
	}
	return nil
}

// followStarted fails if there was nothing to do, unless nobody has been told yet how the batch has ended.
func followStarted(ctx context.Context, a *app, plan *batch.Plan, started batch.Started, asJSON bool) error {
	return cmp.Or(followBatch(ctx, a, plan.Batch, asJSON), refuseIdle(started.IsIdle && started.WasReported, plan))
}

// refuseIdle keeps a job that has done nothing from looking like a success.
func refuseIdle(isIdle bool, plan *batch.Plan) error {
	if !isIdle {
		return nil
	}
	return fmt.Errorf("nothing was run, since %s had ended before; --fresh runs it again, and `apx batch wait %[1]s` exits as that run did", plan.Batch.Name)
}

// startBatch also says what it has started.
func startBatch(ctx context.Context, a *app, plan *batch.Plan, req batch.Request) (batch.Started, error) {
	started, err := plan.Start(ctx)
	if err != nil {
		return started, err
	}
	a.warn(started.Warnings...)
	if started.Earlier != "" {
		a.say("• the earlier run is kept as the batch %s", started.Earlier)
	}
	switch {
	case started.Busy:
		a.warn(fmt.Sprintf("%s is at work already, with the file and flags that it was started with; to change those, run `apx batch cancel %[1]s` first", plan.Batch.Name))
	case started.IsIdle:
		a.say("• batch %s: no task is left to run; --fresh would run them all anew", plan.Batch.Name)
	case started.Due == 0:
		a.say("• batch %s: landing the tasks that have passed", plan.Batch.Name)
	case plan.GoesAtOnce():
		a.say("• batch %s: sending %d of %d tasks to the pool   project: %s", plan.Batch.Name, started.Due, plan.Tasks, req.Project.Label())
		sayWhenSent(ctx, a, plan)
	case plan.HasNoJobs():
		a.say("• batch %s: %d of %d tasks to run in the pool   project: %s", plan.Batch.Name, started.Due, plan.Tasks, req.Project.Label())
	default:
		a.say("• batch %s: %d of %d tasks to run, %d at a time   project: %s", plan.Batch.Name, started.Due, plan.Tasks, max(1, req.Jobs), req.Project.Label())
	}
	return started, nil
}

func sayWhenSent(ctx context.Context, a *app, plan *batch.Plan) {
	if err := plan.AwaitSent(ctx); err != nil {
		a.warn("the pool does not have every task yet, so keep this machine on: " + err.Error())
		return
	}
	// What could not be sent has failed, and is no longer waited for.
	if status, err := plan.Batch.Status(ctx); err == nil && status.Counts[batch.Failed] > 0 {
		a.say("• nothing is left to send, so this machine can be closed; tasks that have failed so far: %d", status.Counts[batch.Failed])
		return
	}
	a.say("• the pool has them all, so this machine can be closed")
}

func printStarted(ctx context.Context, a *app, b batch.Batch, asJSON bool) error {
	if !asJSON {
		a.printf("%s", b.Name)
		return nil
	}
	status, err := b.Status(ctx)
	if err != nil {
		return err
	}
	return a.printJSON(status.Tasks)
}

// request reads a batch's file, which is - for stdin, if it has one.
func (f paceFlags) request(a *app, file string, in projectFlag, defaults request.Args) (req batch.Request, err error) {
	if f.Jobs != nil && *f.Jobs < 1 {
		return req, fault.Usage.Errorf("--jobs must be 1 or more")
	}
	req = batch.Request{Source: file, Jobs: *cmp.Or(f.Jobs, new(0)), MaxTotalCost: f.MaxTotalCost, Fresh: f.Fresh}
	req.Dir, err = workingDir()
	if err != nil {
		return req, err
	}
	req.Project, err = in.project(a)
	if err != nil {
		return req, err
	}
	req.Caller = a.service.Caller
	req.Defaults, err = batch.DefaultsOf(defaults)
	if err != nil || file == "" {
		return req, err
	}
	if file == "-" {
		req.Source = "stdin"
		req.Text, err = files.ReadText(a.stdin, "stdin")
		return req, err
	}
	req.File, req.Text, err = readBatchFile(home.Expand(file))
	return req, err
}

// readBatchFile returns no path for a pipe, whose name says nothing.
func readBatchFile(typed string) (path, text string, err error) {
	file, err := os.Open(typed)
	if err != nil {
		return "", "", fault.Usage.Errorf("the batch cannot be read: %w", err)
	}
	defer file.Close()
	text, err = files.ReadText(file, typed)
	if err != nil {
		return "", "", fault.Usage.Errorf("the batch cannot be read: %w", err)
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return "", text, err
	}
	path, err = filepath.Abs(typed)
	if err != nil {
		return "", "", err
	}
	folder, err := filepath.EvalSymlinks(filepath.Dir(path))
	return filepath.Join(folder, filepath.Base(path)), text, err
}
