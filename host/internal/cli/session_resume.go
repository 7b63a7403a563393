package cli

// The commands that go on with a session: send, retry and resume.

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/apx-runtimes/apx/host/internal/cli/term"
	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/superagent"
	"github.com/apx-runtimes/apx/host/internal/transcript"
)

type sessionSendCmd struct {
	sessionArg
	Prompt []string `arg:"" optional:"" help:"The prompt, in quotes. With none, or -, stdin is the prompt."`
	request.RuntimeChoice
	request.AgentChoice
	request.IfBusy
	request.ExtraArgs
	request.Attempt
	request.Options
	request.Naming
	stdinFlag
	startFlags
}

func (sessionSendCmd) Help() string {
	return "It runs in the same native session and folder, with the same permission, check and run options, and makes a new record. " +
		"Another --runtime or --agent takes the work over, with a brief of what was done." + example(`apx session send last "Now add tests"`, `apx session send last --runtime codex "Finish this"`)
}

func (cmd *sessionSendCmd) Run(a *app, r session.Record) error {
	prompt, err := cmd.prompt(a.console, cmd.Prompt)
	if err != nil {
		return err
	}
	args := request.Args{RuntimeChoice: cmd.RuntimeChoice, AgentChoice: cmd.AgentChoice, ExtraArgs: cmd.ExtraArgs, Attempt: cmd.Attempt, Options: cmd.Options}
	return cmd.start(a, request.Request{From: &r, Args: args, Naming: cmd.Naming, IfBusy: cmd.IfBusy, Prompt: prompt})
}

type sessionRetryCmd struct {
	sessionArg
	request.RuntimeChoice
	request.ExtraArgs
	request.Attempt
	request.SetupCommand
	startFlags
}

func (sessionRetryCmd) Help() string {
	return "It goes on in the same native session and worktree, with the same task and limits unless a flag gives others. Another --runtime gets a brief. " +
		"After a failed check, the runtime is told why. If the work lacks only a verdict, only the check runs." +
		example("apx session retry last", "apx session retry last --retries 3 --timeout 20m")
}

func (cmd *sessionRetryCmd) Run(a *app, r session.Record) error {
	args := request.Args{RuntimeChoice: cmd.RuntimeChoice, ExtraArgs: cmd.ExtraArgs, Attempt: cmd.Attempt, Origin: request.Origin{SetupCommand: cmd.SetupCommand}}
	return cmd.start(a, request.Request{From: &r, Again: true, Args: args})
}

type sessionResumeCmd struct {
	sessionArg
	Summary   bool `aliases:"summarize" xor:"action" help:"Say what was asked and done. This is the default."`
	Continue  bool `xor:"action,json" help:"Open the CLI's own interactive session."`
	NoSandbox bool `help:"With --continue, open a session that ran in the sandbox, unconfined."`
	NoModel   bool `help:"Do not send the summary to super_agent.model for one in its own words."`
	JSON      bool `name:"json" xor:"json" help:"Print the summary as JSON."`
}

func (sessionResumeCmd) Help() string {
	return example("apx session resume last --summary", "apx session resume last --continue")
}

func (cmd *sessionResumeCmd) Run(a *app, r session.Record) error {
	ctx, stop := interruptible()
	defer stop()
	if cmd.Continue && !term.Is(a.stdin) {
		return fault.Usage.Errorf("--continue needs a terminal; from a script, use `apx session send %s PROMPT`", r.Name())
	}
	if cmd.Continue {
		return a.service.Interact(ctx, r, cmd.NoSandbox, func(cli executor.Command) error { return handOver(a, cli) })
	}
	summary, err := a.service.Transcripts().Summarize(ctx, r)
	if err != nil {
		return err
	}
	if !cmd.NoModel {
		if summary.ByModel, err = superagent.Summarize(ctx, a.home, r, summary); err != nil {
			a.warn("there is no summary by a model: " + err.Error())
		}
	}
	if cmd.JSON {
		return a.printJSON(summary)
	}
	printSummary(a, r, summary)
	if !cmd.Summary && r.SessionID != "" {
		a.say("\nGo on with `apx session send %s \"…\"`, or `apx session resume %[1]s --continue`.", r.Name())
	}
	return nil
}

// handOver gives the CLI the terminal, and ends as it does.
func handOver(a *app, command executor.Command) error {
	typed := plain.Quote(append([]string{command.Path}, command.Args...)...)
	a.say("• %s   cwd: %s", plain.Line(typed, 300), home.Abbreviate(command.Dir))
	a.say("• the CLI's own permission prompts apply")
	command.Stdin = a.stdin
	command.Stdout = os.Stdout
	command.Stderr = a.stderr
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	cli, err := executor.Start(command)
	if err != nil {
		return err
	}
	for {
		select {
		case received := <-signals:
			if received == syscall.SIGTERM || received == syscall.SIGHUP { // the terminal sends it the other two itself
				cli.Signal(received)
			}
		case <-cli.Ended():
			return statusAfter(cli.Exit())
		}
	}
}

// statusAfter is the status that a shell would give.
func statusAfter(exit executor.Exit) error {
	switch {
	case exit.Signal != 0:
		return exitStatus(128 + int(exit.Signal))
	case exit.Code != 0:
		return exitStatus(exit.Code)
	}
	return nil
}

func printSummary(a *app, r session.Record, s transcript.Summary) {
	a.printFields("session", s.ID, "agent", r.Agent, "runtime", r.Runtime, "outcome", standing(r), "error", s.Error, "result", s.Result)
	if s.ByModel != "" {
		a.printf("\n%s", s.ByModel)
	}
	list := func(title string, items []string, most int) {
		if len(items) > 0 {
			a.printf("\n%s", title)
		}
		for i, item := range items {
			if hidden := len(items) - most; i == 1 && hidden > 0 {
				a.printf("  … %d more", hidden)
			} else if i == 0 || i > hidden {
				a.printf("  - %s", plain.Line(item, 300))
			}
		}
	}
	var tools []string
	for _, name := range slices.SortedFunc(maps.Keys(s.Tools), func(x, y string) int { return cmp.Or(s.Tools[y]-s.Tools[x], cmp.Compare(x, y)) }) {
		tools = append(tools, fmt.Sprintf("%s ×%d", name, s.Tools[name]))
	}
	list("Asked:", s.Asked, 20)
	list("Tools: "+strings.Join(tools, ", "), s.Steps, 12)
	list("Files:", s.Files, 40)
	if s.LastReply != "" {
		a.printf("\nLast reply:\n  %s", strings.ReplaceAll(s.LastReply, "\n", "\n  "))
	}
}
