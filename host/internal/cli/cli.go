// Package cli is the command line: each command parses, calls and prints.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/run/supervisor"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/internal/version"
)

type globalFlags struct {
	Version  kong.VersionFlag `short:"v" help:"Print the version."`
	LogLevel string           `enum:"off,error,warn,info,debug,trace" default:"off" env:"APX_LOG_LEVEL" placeholder:"LEVEL" help:"Log to stderr, plugins included: off, error, warn, info, debug or trace."`
}

type command struct {
	name, alias string
	grammar     any
	help        string
}

func commands() []command {
	return []command{
		{"run", "", &runCmd{}, "Run a prompt on a coding CLI, as one of the project's agents."},
		{"session", "sessions", &sessionCmd{}, "Read, follow and continue runs."},
		{"batch", "", &batchCmd{}, "Run many tasks, a few at a time, with nobody watching."},
		{"pool", "", &poolCmd{}, "Share machines that run tasks for a team."},
		{"compare", "", &compareCmd{}, "Run one task on several runtimes, each in its own worktree."},
		{"usage", "", &usageCmd{}, "Add up runs, tokens and cost."},
		{"exec", "", &execCmd{}, "Ask a model directly: as an agent, or as the super-agent."},
		{"chat", "", &chatCmd{}, "Talk with an agent or the super-agent."},
		{"env", "", &envCmd{}, "See what is installed."},
		{"doctor", "", &doctorCmd{}, "Check that the installed CLIs still work with apx, with no account."},
		{"init", "", &initCmd{}, "Make a folder a project, and register it."},
		{"agent", "", &agentCmd{}, "Define the project's agents."},
		{"memory", "", &memoryCmd{}, "Print or change an agent's runtime memory."},
		{"project", "", &projectCmd{}, "Keep the registry of projects."},
		{"plugin", "", &pluginCmd{}, "Install, pin and write runtime plugins."},
		{"daemon", "", &daemonCmd{}, "Serve Telegram and HTTP, and deliver background results."},
		{"web", "", &webCmd{}, "Watch, read and steer runs in a browser."},
		{"mcp", "", &mcpCmd{}, "Offer the super-agent's tools to another program, on stdio."},
		{"completion", "", &completionCmd{}, "Print the script that completes apx's words in a shell."},
	}
}

// newParser builds only the command that first names, if it names one. Building them all would double the time that apx takes to start.
func newParser(flags *globalFlags, first string) *kong.Kong {
	options := []kong.Option{
		kong.Name("apx"), kong.Vars{"version": version.Version}, kong.NamedMapper("verbatim", kong.MapperFunc(verbatim)),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.Description("Run AI coding CLIs headlessly for a project's agents, and keep a record of every run." + example(
			"apx init", `apx agent add reviewer --prompt "List findings, worst first."`, `git diff | apx run reviewer --runtime codex "Review this"`)),
	}
	wanted := commands()
	if i := slices.IndexFunc(wanted, func(c command) bool { return c.name == first }); i >= 0 {
		wanted = wanted[i : i+1]
	}
	for _, c := range wanted {
		var tags []string
		if c.alias != "" {
			tags = []string{`aliases:"` + c.alias + `"`}
		}
		options = append(options, kong.DynamicCommand(c.name, c.help, "", c.grammar, tags...))
	}
	return kong.Must(flags, options...)
}

// app is what every command gets.
type app struct {
	*console
	home     home.Home
	logLevel hclog.Level
	service  service.Service
}

// exitStatus is the error of a command that has already said what went wrong.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Main runs one command and returns its exit status.
func Main(args []string) int {
	c := newConsole()
	var err error
	if len(args) == 1 && args[0] == run.SupervisorCommand {
		err = supervisor.Main()
	} else if len(args) == 1 && args[0] == service.RunnerCommand {
		err = service.RunBatch(os.Stdin)
	} else if len(args) > 1 && args[0] == sandbox.InitCommand {
		err = runAsInit(args[1:])
	} else if len(args) > 1 && args[0] == completeCommand {
		complete(c, args[1:])
	} else {
		err = dispatch(c, args)
	}
	if flushErr := c.stdout.Flush(); err == nil {
		err = flushErr
	}
	if status, said := errors.AsType[exitStatus](err); said || err == nil {
		return int(status)
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, syscall.EPIPE) {
		return fault.ExitCancelled
	}
	c.say("apx: %v", err)
	return fault.ExitStatus(err)
}

func dispatch(c *console, args []string) error {
	if len(args) == 0 {
		args = []string{"--help"}
	} else if args[0] == "version" {
		args = []string{"--version"}
	} else if args[0] == "help" {
		args = append(args[1:], "--help")
	}
	var root globalFlags
	parsed, err := newParser(&root, args[0]).Parse(args)
	if err != nil {
		return usageError(err)
	}
	if parsed.Command() == "mcp" || strings.HasPrefix(parsed.Command(), "session answer") { // before APX_HOME is read
		enclosing.Rejoin()
	}
	h, err := home.Locate()
	if err != nil {
		return err
	}
	if err := refuseInSandbox(h, parsed.Command()); err != nil {
		return err
	}
	level := hclog.LevelFromString(root.LogLevel)
	return parsed.Run(&app{console: c, home: h, logLevel: level, service: service.New(h, level, c.warnUnlessRepeated)})
}

func usageError(err error) error {
	command, hint := "apx", ""
	if parse, ok := errors.AsType[*kong.ParseError](err); ok && parse.Context != nil && parse.Context.Selected() != nil {
		selected := parse.Context.Selected()
		for node := selected; node.Parent != nil; node = node.Parent {
			command = strings.Replace(command, "apx", "apx "+node.Name, 1)
		}
		if last := len(selected.Positional) - 1; last >= 0 && selected.Positional[last].IsCumulative() && strings.HasPrefix(err.Error(), "unknown flag") {
			hint = " Put -- before text that starts with a dash."
		}
	}
	return fault.Usage.Errorf("%w\nSee `%s --help`.%s", err, command, hint)
}

// example is the end of a command's help.
func example(lines ...string) string {
	return "\n\nExample:\n\n\t" + strings.Join(lines, "\n\t")
}

// interruptible returns a context that Ctrl-C, SIGTERM and SIGHUP cancel, for a command that has to clean up.
func interruptible() (context.Context, context.CancelFunc) {
	signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	// A second later Ctrl-C works as usual again, for a user who will not wait for the clean-up.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })
	return ctx, stop
}

// projectFlag is for the commands that act on one project.
type projectFlag struct {
	Project string `placeholder:"NAME|ID|PATH" help:"Use this project, not the one that holds the current folder."`
}

func (f projectFlag) project(a *app) (apc.Project, error) {
	cwd, err := workingDir()
	if err != nil {
		return apc.Project{}, err
	}
	return apc.Select(a.home, f.Project, cwd)
}

func workingDir() (string, error) {
	cwd, err := os.Getwd()
	if err != nil {
		return "", fault.Usage.Errorf("the current folder cannot be used (%w); change to one that exists", err)
	}
	return cwd, nil
}

// jsonFlag is for the commands that print data.
type jsonFlag struct {
	JSON bool `name:"json" help:"Print JSON."`
}
