package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

type sessionCmd struct {
	List   sessionListCmd   `cmd:"" aliases:"ls" help:"List sessions, newest first."`
	Get    sessionGetCmd    `cmd:"" aliases:"show" help:"Show one session."`
	Logs   sessionLogsCmd   `cmd:"" help:"Show what a run has done, or follow it."`
	Wait   sessionWaitCmd   `cmd:"" help:"Wait for runs to end, and print their replies."`
	Cancel sessionCancelCmd `cmd:"" help:"Stop a run."`
	Answer sessionAnswerCmd `cmd:"" help:"Allow or deny what a run asks."`
	Close  sessionCloseCmd  `cmd:"" help:"Mark a session completed, with a result."`
	Resume sessionResumeCmd `cmd:"" help:"Sum a session up, or open it in its CLI."`
	Send   sessionSendCmd   `cmd:"" help:"Send a session a follow-up."`
	Retry  sessionRetryCmd  `cmd:"" help:"Go on with a run that has not succeeded."`
	Diff   sessionDiffCmd   `cmd:"" help:"Show what a run changed in its worktree."`
	Apply  sessionApplyCmd  `cmd:"" help:"Bring that change into your files, or onto a branch."`
	Path   sessionPathCmd   `cmd:"" help:"Print the folder of its worktree, and make that again if it was given up."`
	Export sessionExportCmd `cmd:"" help:"Print a session as one document, for a colleague or a CI artifact."`
	Rm     sessionRemoveCmd `cmd:"" aliases:"remove" help:"Delete sessions."`
	Prune  sessionPruneCmd  `cmd:"" help:"Delete old sessions."`
}

func (sessionCmd) Help() string {
	return example("apx session list", `apx session send last "Now add tests"`)
}

// sessionArg is for the commands that act on one session.
type sessionArg struct {
	ID string `arg:"" help:"The session: its id or the start of it, its native id, its file's name, or 'last'."`
	projectFlag
}

func (arg sessionArg) ProvideSession(a *app) (session.Record, error) {
	return arg.find(context.Background(), a)
}

func (arg sessionArg) find(ctx context.Context, a *app) (session.Record, error) {
	project, err := arg.project(a)
	if err != nil && !session.IsID(arg.ID) { // an id needs no project
		return session.Record{}, err
	}
	return batch.FindSession(ctx, a.service, arg.ID, project.ID)
}

type sessionGetCmd struct {
	sessionArg
	Full bool `aliases:"body" help:"Print the CLI's raw transcript; with --json, its messages and tool calls."`
	jsonFlag
}

func (sessionGetCmd) Help() string {
	return example("apx session get last", "apx session get last --full")
}

func (cmd *sessionGetCmd) Run(a *app, r session.Record) error {
	ctx := context.Background()
	if cmd.Full {
		return printTranscript(a, r, cmd.JSON)
	}
	r, err := a.service.WithOutcome(ctx, r)
	if err != nil {
		return err
	}
	if cmd.JSON {
		return a.printJSON(r)
	}
	latest, err := a.service.Latest(ctx, r)
	if err != nil {
		return err
	}
	family, err := a.service.Family(ctx, r)
	if err != nil {
		return err
	}
	printRecord(a, r, latest, service.Total(family))
	return nil
}

func printTranscript(a *app, r session.Record, asJSON bool) error {
	ctx, stop := interruptible()
	defer stop()
	if !asJSON {
		file, err := a.service.Transcripts().Raw(ctx, r)
		stop() // there is nothing left to clean up
		if err != nil {
			return err
		}
		return a.printStream(file)
	}
	type message struct {
		Role sdk.Role `json:"role"`
		Text string   `json:"text"`
		Tool string   `json:"tool,omitempty"`
		File string   `json:"file,omitempty"`
		// These are for a tool's result, whose Text is the start of its output.
		Detail   string `json:"detail,omitempty"`
		Failed   *bool  `json:"failed,omitempty"`
		ExitCode int    `json:"exit_code,omitempty"`
	}
	messages := []message{}
	err := a.service.Transcripts().Messages(ctx, r, func(m sdk.Message) {
		entry := message{Role: m.Role, Text: m.Text + m.Tool.Detail, Tool: m.Tool.Name, File: m.Tool.File}
		if m.Role == sdk.RoleToolResult {
			entry.Text = m.Text
			entry.Detail = m.Tool.Detail
			entry.Failed = &m.Outcome.Failed
			entry.ExitCode = m.Outcome.ExitCode
		}
		messages = append(messages, entry)
	})
	if err != nil {
		return err
	}
	return a.printJSON(messages)
}

func printRecord(a *app, r, latest session.Record, chain session.Usage) {
	var cost, chainCost, fallback string
	nextName := "fallback"
	if latest.Relation == session.Retry {
		nextName = "retried as"
	}
	if latest.ID != r.ID {
		fallback = latest.ID + " (" + latest.Runtime + ")"
	}
	if r.CostUSD != nil {
		cost = costOf(r.CostUSD, r.CostComputed)
	}
	if chain.Runs > 1 {
		chainCost = totalCost(chain)
	}
	status := ownStanding(r)
	if r.ExitCode != nil {
		status += fmt.Sprintf(", exit %d", *r.ExitCode)
	}
	a.printFields("id", r.Name(), "name", r.Title, "labels", strings.Join(r.LabelList(), "\n"), "agent", r.Agent, "runtime", r.Runtime, "model", r.Model,
		"batch", r.Batch, "pool", r.Pool, "worker", r.Worker, "outcome", outcomeOf(r), "status", status, "waiting", r.WaitingReason, "check", verdictOf(r), "error", r.Error, "resets", resetTime(r), "result", r.Result,
		"started", r.Started.Local().Format(timeLayout), "time", elapsed(r), "cwd", home.Abbreviate(r.Cwd),
		"permission", permissionOf(r), "denied", strings.Join(r.Denied, "\n"), "warnings", strings.Join(r.Warnings, "\n"),
		"by", starterOf(r), "commit", r.Commit, "files", firstFiles(r),
		"tokens", tokensOf(r), "cost", cost, "chain cost", chainCost, "parent", parentOf(r), nextName, fallback,
		"worktree", home.Abbreviate(r.Worktree), "native id", r.SessionID, "transcript", home.Abbreviate(r.TranscriptPath), "plugin", strings.TrimSpace(r.Plugin+" "+r.PluginVersion),
		"record", home.Abbreviate(r.Path))
	printQuestions(a, r)
	if r.Prompt != "" {
		a.printText("\n## Prompt\n\n> " + strings.ReplaceAll(strings.TrimSpace(r.Prompt), "\n", "\n> "))
	}
	if r.Output != "" {
		a.printText("\n## Reply\n\n" + r.Output)
	}
	if r.FailedCheck() && r.CheckOutput != "" {
		a.printText("\n## The end of the check's output\n\n" + r.CheckOutput)
	}
}

func tokensOf(r session.Record) string {
	if r.InputTokens == nil && r.OutputTokens == nil {
		return ""
	}
	return number(r.InputTokens) + " in, " + number(r.OutputTokens) + " out"
}

func parentOf(r session.Record) string {
	if r.Parent == "" {
		return ""
	}
	return fmt.Sprintf("%s (%s)", r.Parent, r.Relation)
}

func starterOf(r session.Record) string { return strings.Trim(r.User+"@"+r.Host, "@") }

func firstFiles(r session.Record) string {
	const shown = 20
	if len(r.Files) <= shown {
		return strings.Join(r.Files, "\n")
	}
	return fmt.Sprintf("%s\nand %d more, which --json lists", strings.Join(r.Files[:shown], "\n"), len(r.Files)-shown)
}

func totalCost(u session.Usage) string {
	cost := partly(dollars(u.CostUSD), u.RunsWithoutCost, u.Runs)
	if u.Runs > 1 {
		cost += fmt.Sprintf(", in %d runs", u.Runs)
	}
	return cost
}

// partly adds to a sum how many of its runs did not report that number.
func partly(sum string, without, runs int) string {
	if without == 0 || without == runs {
		return sum
	}
	return fmt.Sprintf("%s + %d unknown", sum, without)
}

// outcomeOf adds the reason, unless that is the record's own error.
func outcomeOf(r session.Record) string {
	if reason := run.Reason(r); reason != "" && reason != r.Error && r.Outcome != session.CheckFailed {
		return fmt.Sprintf("%s (%s)", r.Outcome, strings.TrimPrefix(reason, "it is blocked: "))
	}
	return string(r.Outcome)
}

// verdictOf is empty if no check gave one.
func verdictOf(r session.Record) string {
	switch {
	case r.CheckPassed == nil:
		return ""
	case *r.CheckPassed:
		return "passed"
	}
	return "failed"
}

const timeLayout = "2006-01-02 15:04:05 MST"

// resetTime is when the quota that stopped a run comes back, if that is known.
func resetTime(r session.Record) string {
	if r.ResetsAt == nil {
		return ""
	}
	return r.ResetsAt.Local().Format(timeLayout)
}

func elapsed(r session.Record) string {
	if r.Completed == nil && r.Status != session.Running {
		return ""
	}
	return lengthOf(cmp.Or(r.Completed, new(time.Now())).Sub(r.Started))
}

func lengthOf(took time.Duration) string {
	if took < 10*time.Second {
		return fmt.Sprintf("%.1fs", took.Seconds())
	}
	return took.Round(time.Second).String()
}

func number(n *int64) string {
	if n == nil {
		return "unknown"
	}
	return strconv.FormatInt(*n, 10)
}

func dollars(amount *float64) string {
	if amount == nil {
		return "unknown"
	}
	return fmt.Sprintf("$%.4f", *amount)
}

// costOf is dollars, with a mark on an amount that is from the user's prices.
func costOf(amount *float64, isComputed bool) string {
	if isComputed {
		return dollars(amount) + " (computed)"
	}
	return dollars(amount)
}
