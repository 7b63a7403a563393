package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
)

type compareCmd struct {
	Runtime []string `short:"r" placeholder:"A,B" help:"The runtimes to compare."`
	agentAndWords
	projectFlag
	request.AgentChoice
	request.Directory
	request.Attempt
	request.Options
	request.Naming
	request.Origin
	taskFileFlags `group:"A file of tasks"`
	stdinFlag
	jsonFlag
}

func (compareCmd) Help() string {
	return "Each runtime gets its own worktree, so your files stay as they are. It exits 0 if any run completes and passes the check." +
		example(`apx compare --runtime claude-code,codex "Fix the flaky test" --check "go test ./..."`,
			`apx compare --runtime claude-code,codex --tasks tasks.jsonl --repeat 3 -j 2 --check "go test ./..."`)
}

func (cmd *compareCmd) args() request.Args {
	return request.Args{AgentChoice: cmd.AgentChoice, Directory: cmd.Directory, Attempt: cmd.Attempt, Options: cmd.Options, Origin: cmd.Origin}
}

func (cmd *compareCmd) Run(a *app) error {
	if cmd.Tasks != "" {
		return cmd.compareTasks(a)
	}
	if cmd.taskFileFlags != (taskFileFlags{}) {
		return fault.Usage.Errorf("--repeat, --jobs, --pool, --fresh and --max-total-cost need --tasks; put the prompt in a file, and name that")
	}
	req := request.Request{Naming: cmd.Naming, Args: cmd.args()}
	if err := cmd.addTo(a, &req, cmd.projectFlag, cmd.stdinFlag); err != nil {
		return err
	}
	if err := a.asTyped(&req); err != nil {
		return err
	}
	req.Runtime = strings.Join(cmd.Runtime, ",")
	ctx, stop := interruptible()
	defer stop()
	comparison, err := a.service.Compare(ctx, req)
	if err != nil {
		return err
	}
	a.say("• project: %s   cwd: %s", req.Project.Label(), home.Abbreviate(req.Dir()))
	board := startBoard(a, comparison.Runtimes)
	board.asks = cmd.Ask != nil && *cmd.Ask
	ctx = a.untilLateInput(ctx)
	entrants := comparison.Run(ctx, board)
	board.live.Stop()

	if err := printEntrants(a, entrants, cmd.JSON); err != nil {
		return err
	}
	for _, e := range entrants {
		sayDenied(a, e.Record.Runtime, e.Whole().Denied)
	}
	a.warn(remarksOn(entrants)...)
	if ctx.Err() != nil {
		return lateInputOr(ctx, ctx.Err())
	}
	if !slices.ContainsFunc(entrants, func(e service.Entrant) bool { return e.Record.Succeeded() }) {
		return exitStatus(fault.ExitFailed)
	}
	return nil
}

// entrantRow is an entrant as it is printed.
type entrantRow struct {
	session.Record
	Files []git.Lines `json:"files"`

	// whole has the time and the usage of all its attempts.
	whole session.Record
}

func (r entrantRow) cells() []string {
	tokens := number(r.whole.InputTokens)
	if r.whole.InputTokens != nil {
		tokens += "/" + number(r.whole.OutputTokens)
	}
	denied := ""
	if len(r.whole.Denied) > 0 {
		denied = fmt.Sprintf("(%d denied) ", len(r.whole.Denied))
	}
	return []string{
		r.Runtime, string(r.Outcome), elapsed(r.whole), tokens, costOf(r.whole.CostUSD, r.whole.CostComputed),
		strconv.Itoa(len(r.Files)), linesOf(r.Files...), plain.Line(denied+cmp.Or(r.Result, r.Error), 50),
	}
}

func printEntrants(a *app, entrants []service.Entrant, asJSON bool) error {
	var rows []entrantRow
	for _, e := range entrants {
		rows = append(rows, entrantRow{Record: e.Record, Files: e.Files, whole: e.Whole()})
	}
	header := []string{"RUNTIME", "OUTCOME", "TIME", "TOKENS IN/OUT", "COST", "FILES", "LINES", "RESULT"}
	if err := printList(a.console, asJSON, rows, "", header, entrantRow.cells); err != nil || asJSON {
		return err
	}
	gap := "\n"
	for _, row := range rows {
		if len(row.Files) > 0 {
			a.printf("%sapx session apply %s   # %s; `apx session diff %[2]s` shows it", gap, row.ID, row.Runtime)
			gap = ""
		}
	}
	return nil
}

// remarksOn lists what the table has no room for. A warning that several runs share is there once.
func remarksOn(entrants []service.Entrant) (remarks []string) {
	for _, e := range entrants {
		r := e.Record
		if r.Error != "" {
			remarks = append(remarks, fmt.Sprintf("%s %s: %s", r.Runtime, standing(r), r.Error))
		} else if r.Outcome == session.NeedsReview || r.Outcome == session.Blocked {
			remarks = append(remarks, r.Runtime+": "+run.Reason(r))
		}
		for _, warning := range e.Warnings {
			if !slices.Contains(remarks, warning) {
				remarks = append(remarks, warning)
			}
		}
		if e.Hint != "" {
			remarks = append(remarks, r.Runtime+": "+e.Hint)
		}
	}
	return remarks
}
