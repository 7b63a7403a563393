package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/sdk"
)

type compareCmd struct {
	Runtime []string `short:"r" placeholder:"A,B" help:"The runtimes to compare."`
	taskArgs
	Check string `type:"verbatim" placeholder:"COMMAND" help:"A shell command to run in each worktree afterwards. It runs the models' code as you, unconfined."`
	limitFlags
	jsonFlag
}

func (compareCmd) Help() string {
	return "Each runtime gets its own worktree, so your files stay as they are. It exits 0 if any run completes and passes the check." +
		example(`apx compare --runtime claude-code,codex "Fix the flaky test" --check "go test ./..."`)
}

// entrant is one runtime's run in a comparison.
type entrant struct {
	session.Record
	// CheckPassed is nil if no check ran.
	CheckPassed *bool           `json:"check_passed"`
	Files       []worktree.File `json:"files"`

	notes []string
}

func (cmd *compareCmd) Run(a *app) error {
	runtimes := run.SplitRuntimes(strings.Join(cmd.Runtime, ","))
	if len(runtimes) == 0 {
		return missingRuntime(a)
	} else if len(runtimes) == 1 {
		return fault.Usage.Errorf("a comparison needs two runtimes or more, as --runtime A,B; for one, use `apx run --worktree`")
	}
	request, err := cmd.request(a, cmd.stdinFlag)
	if err != nil {
		return err
	}
	request.Runtime, request.Worktree, request.Permission, request.Timeout = strings.Join(runtimes, ","), true, cmd.Permission.Level, cmd.Timeout.Duration
	ctx, stop := interruptible()
	defer stop()
	if err := a.launcher.Validate(ctx, request); err != nil {
		return err
	}
	a.say("• project: %s   cwd: %s", request.Project.Label(), home.Abbreviate(request.Dir))
	board := startBoard(a, runtimes)
	entrants := make([]entrant, len(runtimes))
	var running sync.WaitGroup
	for i, name := range runtimes {
		request := request
		request.Runtime = name
		running.Go(func() { entrants[i] = cmd.enter(ctx, a.launcher, request, board.lane(i)) })
	}
	running.Wait()
	board.stop()

	if err := cmd.print(a, entrants); err != nil {
		return err
	}
	if !slices.ContainsFunc(entrants, func(e entrant) bool {
		return e.Status == session.Completed && (cmd.Check == "" || *cmp.Or(e.CheckPassed, new(false)))
	}) {
		return cmp.Or[error](ctx.Err(), exitStatus(exitFailed))
	}
	return ctx.Err()
}

// enter never fails: what goes wrong for one runtime is that runtime's result.
func (cmd *compareCmd) enter(ctx context.Context, l run.Launcher, request run.Request, lane lane) (e entrant) {
	e = entrant{Record: session.Record{Format: session.Format, Runtime: request.Runtime, Agent: request.Agent, Started: session.Now(), Denied: []string{}}, Files: []worktree.File{}}
	defer func() { lane.end(standing(e.Record)) }()
	started, err := l.Start(ctx, request)
	var outcome run.Outcome
	if err == nil {
		defer context.AfterFunc(ctx, started.Cancel)()
		e.Record = started.Record
		lane.begin(started.Record)
		if lane.live() {
			l.Events(context.Background(), started.Record, true, func(event run.Event) { lane.show(describe(event)) })
		}
		outcome, err = started.Wait()
	}
	if err != nil {
		if e.Status, e.Error = session.Failed, err.Error(); fault.KindOf(err) == fault.Usage {
			e.ErrorKind = sdk.KindInvalidRequest
		}
		return e
	}
	e.Record, e.notes = outcome.Record, slices.Concat(started.Warnings, outcome.Warnings)
	if cmd.Check != "" && e.Status == session.Completed && ctx.Err() == nil {
		lane.show("checking")
		passed, err := l.Check(ctx, e.Record, cmd.Check)
		if ctx.Err() == nil {
			e.CheckPassed = &passed
		}
		if (!passed || err != nil) && ctx.Err() == nil {
			e.notes = append(e.notes, fmt.Sprintf("%s: %v; its output is in %s", e.Runtime, cmp.Or(err, errors.New("the check failed")), home.Abbreviate(l.CheckLog(e.Record))))
		}
	}
	if changed, err := changedFiles(l, e.Record); err != nil {
		e.notes = append(e.notes, err.Error())
	} else {
		e.Files = changed
	}
	if outcome.Hint != "" {
		e.notes = append(e.notes, e.Runtime+": "+outcome.Hint)
	}
	return e
}

func changedFiles(l run.Launcher, r session.Record) ([]worktree.File, error) {
	change, err := l.ChangeOf(r)
	if err != nil {
		return nil, err
	}
	return change.Files()
}

func (cmd *compareCmd) print(a *app, entrants []entrant) error {
	var notes []string
	for _, e := range entrants {
		if e.Error != "" {
			notes = append(notes, fmt.Sprintf("%s %s: %s", e.Runtime, standing(e.Record), e.Error))
		}
		notes = append(notes, slices.DeleteFunc(e.notes, func(note string) bool { return slices.Contains(notes, note) })...)
	}
	defer a.warn(notes...)
	header := []string{"RUNTIME", "STATUS", "CHECK", "TIME", "TOKENS IN/OUT", "COST", "FILES", "LINES", "RESULT"}
	err := printList(a.console, cmd.JSON, entrants, "", header, func(e entrant) []string {
		var check, tokens string
		if e.CheckPassed != nil {
			check = "failed"
			if *e.CheckPassed {
				check = "passed"
			}
		}
		if tokens = number(e.InputTokens); e.InputTokens != nil {
			tokens += "/" + number(e.OutputTokens)
		}
		return []string{e.Runtime, string(e.Status), check, elapsed(e.Record), tokens, dollars(e.CostUSD), strconv.Itoa(len(e.Files)), linesOf(e.Files...), plain.Line(cmp.Or(e.Result, e.Error), 50)}
	})
	gap := "\n"
	for _, e := range entrants {
		if len(e.Files) > 0 && !cmd.JSON {
			a.printf("%sapx session apply %s   # %s; `apx session diff %[2]s` shows it", gap, e.ID, e.Runtime)
			gap = ""
		}
	}
	return err
}
