package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/superagent"
)

type sessionSendCmd struct {
	sessionArg
	Prompt  []string `arg:"" optional:"" help:"The prompt, in quotes. With none, or -, stdin is the prompt."`
	Runtime string   `short:"r" placeholder:"ID[,ID…]" help:"Hand the session to another runtime, with a brief of what was done."`
	launchFlags
}

func (sessionSendCmd) Help() string {
	return "It runs in the same native session, folder and permission, and makes a new record." + example(`apx session send last "Now add tests"`, `apx session send last --runtime codex "Finish this"`)
}

func (cmd *sessionSendCmd) Run(a *app) error {
	r, err := cmd.find(a)
	if err != nil {
		return err
	}
	request := a.launcher.Continuing(r)
	request.Runtime = cmp.Or(cmd.Runtime, request.Runtime)
	if request.Prompt, err = cmd.prompt(a.console, cmd.Prompt); err != nil {
		return err
	}
	return cmd.launch(a, request)
}

type sessionResumeCmd struct {
	sessionArg
	Summary  bool `aliases:"summarize" xor:"action" help:"Say what was asked and done. This is the default."`
	Continue bool `xor:"action,json" help:"Open the CLI's own interactive session."`
	NoModel  bool `help:"Do not send the summary to super_agent.model for one in its own words."`
	JSON     bool `name:"json" xor:"json" help:"Print the summary as JSON."`
}

func (sessionResumeCmd) Help() string {
	return example("apx session resume last --summary", "apx session resume last --continue")
}

func (cmd *sessionResumeCmd) Run(a *app) error {
	r, err := cmd.find(a)
	if err != nil {
		return err
	}
	ctx, stop := interruptible()
	defer stop()
	if cmd.Continue && !isTerminal(a.stdin) {
		return fault.Usage.Errorf("--continue needs a terminal; from a script, use `apx session send %s PROMPT`", r.Name())
	} else if cmd.Continue {
		return a.launcher.Interact(ctx, r, func(cli *exec.Cmd) error { return handOver(a, cli) })
	}
	summary, err := a.launcher.Summarize(ctx, r, a.warn)
	if err != nil {
		return err
	}
	if !cmd.NoModel {
		if summary.ByModel, err = superagent.Summarize(ctx, a.launcher, r, summary); err != nil {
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
func handOver(a *app, cli *exec.Cmd) error {
	a.say("• %s   cwd: %s", plain.Line(plain.Quote(cli.Args...), 300), home.Abbreviate(cli.Dir))
	a.say("• the CLI's own permission prompts apply")
	cli.Stdin, cli.Stdout, cli.Stderr = a.stdin, os.Stdout, a.stderr
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	if err := cli.Start(); err != nil {
		return err
	}
	go func() {
		for received := range signals {
			if received == syscall.SIGTERM || received == syscall.SIGHUP { // the terminal sends it the other two itself
				_ = cli.Process.Signal(received)
			}
		}
	}()
	err := cli.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
			return exitStatus(128 + int(status.Signal()))
		}
		return exitStatus(exit.ExitCode())
	}
	return err
}

func printSummary(a *app, r session.Record, s run.Summary) {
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
