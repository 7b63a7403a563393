package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/sdk"
)

type poolCmd struct {
	Serve  poolServeCmd  `cmd:"" help:"Run a pool's server, and write the file that others join with."`
	Work   poolWorkCmd   `cmd:"" help:"Do a pool's tasks on this machine."`
	Status poolStatusCmd `cmd:"" help:"Show a pool's workers, its queue and its latest runs."`
}

func (poolCmd) Help() string {
	return "Whoever holds a pool's file can read its tasks and run code on its workers." +
		example("apx pool serve team", "apx pool work team -j 4", `apx run --pool team --runtime codex "Fix the flaky test"`)
}

type poolArg struct {
	Pool string `arg:"" name:"pool" help:"The pool's name. Its file is pools/NAME.toml in the apx home."`
}

// become replaces this process by apx-pool, which then gets the user's signals itself.
func (arg poolArg) become(a *app, role pool.Role, call pool.Call) error {
	if !a.service.Caller.May(request.UsePool) {
		return fault.Usage.Errorf("a pool can run any code, which is more than the run that this command is inside may; use a terminal of your own")
	}
	p, err := pool.Named(a.home, arg.Pool)
	if err != nil {
		return err
	}
	if role != pool.Serve {
		if _, err := p.Settings(); err != nil {
			return err
		}
	}
	command, err := p.Command(role, call)
	if err != nil {
		return err
	}
	return executor.Replace(command.Path, command.Args)
}

type poolServeCmd struct {
	poolArg
	Listen string `placeholder:"HOST[:PORT]" help:"Where to listen. By default only on this machine, on the port that it had, or 7431."`
}

func (poolServeCmd) Help() string {
	return "It makes the credentials and the certificate, and runs until it is stopped." + example("apx pool serve team --listen 0.0.0.0")
}

func (cmd *poolServeCmd) Run(a *app) error {
	return cmd.become(a, pool.Serve, pool.Call{Listen: cmd.Listen})
}

type poolWorkCmd struct {
	poolArg
	Jobs       int             `short:"j" default:"1" placeholder:"N" help:"How many tasks to do at once; 1 by default."`
	Permission home.Permission `placeholder:"LEVEL" help:"The widest level that a task may have here; edit by default."`
	NoSandbox  bool            `help:"Run tasks unconfined, with all that you can do on this machine."`
	Keep       int             `default:"100" placeholder:"N" help:"Keep the sessions of this many tasks, for follow-ups; 100 by default."`
	Metrics    string          `placeholder:"[HOST:]PORT" help:"Serve Prometheus metrics there, at /metrics."`
}

func (poolWorkCmd) Help() string {
	return "It takes tasks for the runtimes that it finds as it starts. Ctrl-C or SIGTERM has it finish those that it has, and end." +
		example("apx pool work team -j 4")
}

func (cmd *poolWorkCmd) Run(a *app) error {
	const mostJobs = 1000
	if cmd.Jobs < 1 || cmd.Jobs > mostJobs {
		return fault.Usage.Errorf("--jobs must be from 1 to %d", mostJobs)
	}
	if cmd.Keep < 0 {
		return fault.Usage.Errorf("--keep must be 0 or more")
	}
	return cmd.become(a, pool.Work, pool.Call{
		Jobs: cmd.Jobs, Permission: cmp.Or(cmd.Permission.Level, sdk.Edit), NoSandbox: cmd.NoSandbox, Last: cmd.Keep, Listen: cmd.Metrics,
	})
}

type poolStatusCmd struct {
	poolArg
	Last int `short:"n" default:"10" placeholder:"N" help:"How many of the runs that have ended to show; 10 by default."`
	jsonFlag
}

func (poolStatusCmd) Help() string { return example("apx pool status team") }

func (cmd *poolStatusCmd) Run(a *app) error {
	if cmd.Last < 0 {
		return fault.Usage.Errorf("--last must be 0 or more")
	}
	ctx, stop := interruptible()
	defer stop()
	status, err := a.service.PoolStatus(ctx, cmd.Pool, cmd.Last)
	if err != nil {
		return err
	}
	if cmd.JSON {
		return a.printJSON(status)
	}
	printPool(a, status)
	return nil
}

func printPool(a *app, status pool.Status) {
	if len(status.Workers) == 0 {
		a.printf("The pool has no worker; start one with `apx pool work %s`.", status.Name)
	} else {
		a.printTable(tableOf([]string{"WORKER", "BUSY", "PERMISSION", "SANDBOX", "RUNTIMES", "NOTE"}, status.Workers, workerRow))
	}
	a.printf("")
	if len(status.Queue) == 0 {
		a.printf("No task is queued.")
	} else {
		a.printTable(tableOf([]string{"QUEUED", "RUNTIME", "OLDEST", "WAITING FOR"}, status.Queue, queueRow))
	}
	if len(status.Runs) > 0 {
		a.printf("")
		a.printTable(tableOf([]string{"ID", "SUBMITTED", "USER", "RUNTIME", "WORKER", "STATUS", "COST", "TASK"}, status.Runs, poolRunRow))
	}
}

func workerRow(w pool.Worker) []string {
	var notes []string
	if w.Draining {
		notes = append(notes, "draining")
	}
	for _, name := range slices.Sorted(maps.Keys(w.Paused)) {
		notes = append(notes, name+" is paused: "+plain.Line(w.Paused[name], 200))
	}
	sandbox := "no"
	if w.Sandbox {
		sandbox = "yes"
	}
	return []string{w.Name, fmt.Sprintf("%d of %d", w.Busy, w.Jobs), string(w.Permission), sandbox, strings.Join(w.Runtimes, ","), strings.Join(notes, "; ")}
}

func queueRow(line pool.Line) []string {
	reason := line.Reason
	if !line.Blocked {
		reason = "a worker to become free"
	}
	return []string{strconv.Itoa(line.Tasks), line.Runtime, max(0, time.Since(line.Oldest)).Round(time.Second).String(), reason}
}

func poolRunRow(r pool.Run) []string {
	cost := dollars(r.CostUSD)
	if r.Ended == nil {
		cost = ""
	}
	return []string{r.ID, localMinute(r.Submitted), r.User, r.Runtime, r.Worker, string(r.Outcome), cost, plain.Line(r.Subject, 40)}
}
