package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/cli/term"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// watchFlags choose what stdout gets from a run.
type watchFlags struct {
	JSON   bool `name:"json" xor:"output" help:"Print the session as JSON, not the reply."`
	Events bool `xor:"output" help:"Print each event as a line of JSON, and the session last."`
}

func announce(a *app, project apc.Project, r session.Record) {
	details := "id " + r.ID
	if r.Pool != "" {
		details = "in the pool " + r.Pool + ", " + details
	} else if r.Sandbox {
		details = "in the sandbox, " + details
	}
	if r.Permission != "" {
		details = fmt.Sprintf("permission %s, %s", r.Permission, details)
	}
	if r.Relation == session.Retry || r.Relation == session.Fallback {
		a.say("• retrying %s on %s (%s)", r.Parent, r.Runtime, details)
	} else if r.Relation == session.FollowUp {
		a.say("• following up %s on %s (%s)", r.Parent, r.Runtime, details)
	} else if r.Relation == session.Handoff {
		a.say("• handing %s to %s (%s)", r.Parent, strings.TrimPrefix(r.Agent+" on "+r.Runtime, " on "), details)
	} else if r.Agent == "" {
		a.say("• running on %s; no agent is in use (%s)", r.Runtime, details)
	} else {
		a.say("• injecting %s's system prompt into %s (%s)", r.Agent, r.Runtime, details)
	}
	a.say("• project: %s   cwd: %s", project.Label(), home.Abbreviate(r.Cwd))
	if r.WaitingFor != "" {
		a.say("• waiting for %s", describeWait(r))
	}
}

func describeWait(r session.Record) string {
	switch {
	case r.WaitingFor == session.ForQuota:
		return "the quota, until " + resetTime(r)
	case r.WaitingFor == session.ForAnswer:
		return "an answer"
	case r.WaitingFor == session.ForWorker:
		return "a worker: " + r.WaitingReason
	case r.PluginVersion == "" && r.Parent != "": // it has not been planned yet
		return r.Parent + " to end"
	}
	return "a slot, because max_parallel runs are at work"
}

// attend sees a run of this process's to its end. When ctx is done, the run is cancelled.
func (f watchFlags) attend(ctx context.Context, a *app, started *service.Run) error {
	stopWatching := started.EndWith(ctx)
	defer stopWatching()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // makes a closed stdout an error, not the end of this process
	if f.show(a, started.Record) != nil {
		started.Cancel()
	}
	chain, err := started.Attend(ctx)
	if err != nil {
		return err
	}
	// It came just as the run ended, too late for the record.
	if late := lateInputOr(ctx, nil); late != nil && chain.Record.Status == session.Completed {
		return late
	}
	return f.report(a, chain)
}

// show shows a run's questions until it ends, and its events if anyone is there to see them. An error means that stdout is closed.
func (f watchFlags) show(a *app, r session.Record) error {
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	var progress *term.Live
	var show func(run.Event)
	if !f.Events {
		progress, show = startProgress(a.stderr, r)
	}
	awaitQuestions := relayQuestions(ctx, a, r, progress)
	var err error
	if f.Events {
		err = a.service.Events(ctx, r, true, func(event run.Event) {
			if err := a.printJSONLine(event); err != nil {
				stop(err)
			}
		})
	} else if progress != nil {
		err = a.service.Events(ctx, r, true, show)
	}
	awaitQuestions()
	progress.Stop()
	if err != nil && ctx.Err() == nil {
		a.warn("the run goes on, but its events cannot be read: " + err.Error())
	}
	return context.Cause(ctx)
}

// report prints how a run ended, and returns the exit status for that.
func (f watchFlags) report(a *app, chain run.Chain) error {
	r := chain.Record
	switch {
	case f.Events:
		if err := a.printJSONLine(run.End(r)); err != nil {
			return err
		}
	case f.JSON:
		if err := a.printJSON(r); err != nil {
			return err
		}
	case chain.Typed && !r.IsStructured: // stdout is the JSON or nothing
	case r.Output != "":
		gap := a.onTerminal && term.Is(a.stderr)
		if gap {
			a.say("")
		}
		a.printText(r.Output)
		if gap {
			a.say("")
		}
	}
	explain(a, chain)
	if term.Is(a.stderr) {
		a.say("# %s", tally(chain))
	}
	a.say("%s", footer(r))
	return statusOf(r)
}

func explain(a *app, chain run.Chain) {
	const deniedShown, checkLinesShown = 5, 15
	r := chain.Record
	for _, reason := range chain.Switches() {
		a.say("apx: %s", reason)
	}
	a.warnOfNew(slices.Concat(r.Warnings, chain.Warnings)...)
	for _, denied := range r.Denied[:min(len(r.Denied), deniedShown)] {
		a.say("apx: denied: %s", denied)
	}
	if more := len(r.Denied) - deniedShown; more > 0 {
		a.say("apx: denied: %d more, which `apx session get %s` lists", more, r.ID)
	}
	byLevel := func(denied string) bool { return !strings.HasPrefix(denied, session.RefusalPrefix) }
	for _, q := range r.Questions {
		if strings.HasPrefix(q.By, session.ByApx) {
			a.say("apx: %s: %s was %s", q.Tool, plain.Line(q.Text, 100), q.Standing())
		}
	}
	if slices.ContainsFunc(r.Denied, byLevel) && r.Permission != sdk.Full && len(r.Questions) == 0 {
		a.say("apx: next: the run had the permission %s; %s", r.Permission, wayToAllow(r))
	}
	if r.Error != "" {
		a.say("apx: %s %s: %s", r.Runtime, ownStanding(r), r.Error)
	}
	switch reason := run.Reason(r); {
	case r.FailedCheck() && r.Outcome == r.OwnOutcome():
		a.say("%sapx: %s", indent(lastLines(r.CheckOutput, checkLinesShown)), cmp.Or(strings.TrimPrefix(reason, r.Error), "the check failed"))
	case r.Outcome == session.Unchanged:
		a.say("apx: the check passed, but the run changed nothing")
	case r.Outcome == session.Passed:
		a.say("apx: the check passed")
	case reason != r.Error && reason != "":
		a.say("apx: %s", reason)
	}
	if r.ResetsAt != nil {
		a.say("apx: the quota resets at %s", resetTime(r))
	}
	if chain.Hint != "" {
		a.say("apx: next: %s", chain.Hint)
	}
	if r.Worktree != "" && r.Worker != "" {
		a.say("apx: it ran on %s; see `apx session diff %s`, then `apx session apply %[2]s`", r.Worker, r.ID)
	} else if r.Worktree != "" && a.service.Store().WorksInCopy(r) {
		a.say("apx: it ran in a worktree; see `apx session diff %s`, then `apx session apply %[1]s`", r.ID)
	}
}

func lastLines(text string, most int) []string {
	lines := slices.Collect(strings.Lines(strings.TrimSpace(text)))
	return lines[max(0, len(lines)-most):]
}

// indent sets a program's lines apart from apx's own.
func indent(lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString("  | " + strings.TrimRight(line, "\n") + "\n")
	}
	return text.String()
}

func wayToAllow(r session.Record) string {
	wider := "a wider --permission, if " + r.Runtime + " has one, allows more"
	if r.Permission == sdk.Edit {
		return "--allow 'COMMAND *' lets one command through, and " + wider
	}
	return wider
}

// tally gives the time and the cost of a whole chain, and its files as far as they are known.
func tally(chain run.Chain) string {
	whole := chain.Whole()
	parts := []string{elapsed(whole), "cost " + costOf(whole.CostUSD, whole.CostComputed)}
	// Without git, a command's edits would be missing, so none proves nothing.
	if len(whole.Files) > 0 || whole.Commit != "" && !slices.Contains(whole.Warnings, session.FilesGuessed) {
		parts = append(parts, describeFiles(whole.Files))
	}
	return strings.Join(parts, " | ")
}

func describeFiles(paths []string) string {
	const shown = 5
	switch {
	case len(paths) == 0:
		return "no file changed"
	case len(paths) > shown:
		return fmt.Sprintf("changed %s and %d more", strings.Join(paths[:shown], ", "), len(paths)-shown)
	}
	return "changed " + strings.Join(paths, ", ")
}

func footer(r session.Record) string {
	end := string(r.Status)
	if r.ExitCode != nil {
		end = fmt.Sprintf("exit %d", *r.ExitCode)
	}
	if r.Status == session.Completed && r.Outcome != session.Done {
		end += ", " + r.Outcome.Words()
	}
	return fmt.Sprintf("# %s | %s | session: %s", r.Runtime, end, home.Abbreviate(cmp.Or(r.TranscriptPath, r.Path)))
}

// standing is the outcome of a record's run, with the kind of its failure or what it waits for.
func standing(r session.Record) string {
	if r.ErrorKind != "" && r.Outcome == session.Outcome(r.Status) {
		return fmt.Sprintf("%s (%s)", r.Outcome, r.ErrorKind)
	}
	return r.Standing()
}

// ownStanding is the same for the attempt alone, by its status.
func ownStanding(r session.Record) string {
	r.Outcome = session.Outcome(r.Status)
	return standing(r)
}

func statusOf(r session.Record) error {
	switch {
	case r.Succeeded():
		return nil
	case r.Outcome == session.Outcome(session.TimedOut):
		return exitStatus(fault.ExitTimedOut)
	case r.Outcome == session.Outcome(session.Cancelled):
		return exitStatus(fault.ExitCancelled)
	case r.ErrorKind == sdk.KindNotInstalled:
		return exitStatus(fault.ExitMissing)
	}
	return exitStatus(fault.ExitFailed)
}
