package cli

// The list of commands, their parser and their help.

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/internal/version"
)

type globalFlags struct {
	Version  kong.VersionFlag `short:"v" help:"Print the version."`
	LogLevel string           `enum:"off,error,warn,info,debug,trace" default:"off" env:"APX_LOG_LEVEL" placeholder:"LEVEL" help:"Log to stderr, plugins included: off, error, warn, info, debug or trace."`
}

type command struct {
	group   string
	name    string
	grammar any
	help    string
}

// The groups of apx --help.
const (
	running  = "Run and review:"
	projects = "Set up a project:"
	machine  = "Set up this machine:"
	talking  = "Talk to a model, with no coding CLI:"
	serving  = "Reach apx from elsewhere:"
)

func commands() []command {
	return []command{
		{running, "run", &runCmd{}, "Run a prompt on a coding CLI."},
		{running, "session", &sessionCmd{}, "Read, follow and continue runs."},
		{running, "batch", &batchCmd{}, "Run many tasks, a few at a time, with nobody watching."},
		{running, "pr", &prCmd{}, "Open a pull request, and follow it until it is green."},
		{running, "check", &checkCmd{}, "Run the check with no model: on a fresh copy, or on a run's change."},
		{running, "compare", &compareCmd{}, "Run one task on several CLIs, each in its own worktree."},
		{running, "usage", &usageCmd{}, "Add up runs, tokens and cost."},
		{projects, "init", &initCmd{}, "Make a folder a project, and register it."},
		{projects, "agent", &agentCmd{}, "Define the project's agents."},
		{projects, "memory", &memoryCmd{}, "Print or change the notes that an agent gets in every run."},
		{projects, "project", &projectCmd{}, "List, register and forget projects."},
		{machine, "env", &envCmd{}, "See what is installed."},
		{machine, "doctor", &doctorCmd{}, "Check that the installed CLIs work with apx, with no account."},
		{machine, "plugin", &pluginCmd{}, "Install, pin and write the plugins that adapt each CLI."},
		{machine, "completion", &completionCmd{}, "Print the script that completes apx's words in a shell."},
		{talking, "exec", &execCmd{}, "Ask once: as an agent, or as the super-agent, which starts runs."},
		{talking, "chat", &chatCmd{}, "Talk with an agent or the super-agent."},
		{serving, "web", &webCmd{}, "Watch, read and steer runs in a browser."},
		{serving, "daemon", &daemonCmd{}, "Serve Telegram and HTTP, and deliver background results."},
		{serving, "mcp", &mcpCmd{}, "Offer apx's tools to an MCP client, on stdio."},
		{serving, "pool", &poolCmd{}, "Share machines that run tasks for a team."},
	}
}

// commandsFor returns only the command and the subcommand that args start with, after the one global flag, if they name any.
// Building a parser for them all would double the time that apx takes to start.
func commandsFor(args []string) []command {
	all := commands()
	if len(args) > 0 && strings.HasPrefix(args[0], "--log-level=") {
		args = args[1:]
	} else if len(args) > 1 && args[0] == "--log-level" {
		args = args[2:]
	}
	i := slices.IndexFunc(all, func(c command) bool { return len(args) > 0 && c.name == args[0] })
	if i < 0 {
		return all
	}
	named := all[i]
	for field := range reflect.TypeOf(named.grammar).Elem().Fields() {
		_, isSubcommand := field.Tag.Lookup("cmd")
		if isSubcommand && len(args) > 1 && strings.ToLower(field.Name) == args[1] {
			named.grammar = reflect.New(reflect.StructOf([]reflect.StructField{field})).Interface()
		}
	}
	return []command{named}
}

func newParser(flags *globalFlags, wanted []command) *kong.Kong {
	options := []kong.Option{
		kong.Name("apx"), kong.Vars{"version": version.Version}, kong.NamedMapper("verbatim", kong.MapperFunc(verbatim)),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}), kong.Help(printHelp),
		kong.Description("Run AI coding CLIs headlessly, and keep a record of every run." + example(
			`apx run --runtime codex "Explain this folder"`, `apx session send last "Now write that into NOTES.md"`)),
	}
	for _, c := range wanted {
		var tags []string
		if c.name == "session" {
			tags = []string{`aliases:"sessions"`}
		}
		options = append(options, kong.DynamicCommand(c.name, c.help, c.group, c.grammar, tags...))
	}
	return kong.Must(flags, options...)
}

// printHelp leaves out aliases, which kong would repeat on every line. The program ends after it, so the model may be changed.
func printHelp(options kong.HelpOptions, parsed *kong.Context) error {
	for _, command := range parsed.Model.Children {
		command.Aliases = nil
		for _, subcommand := range command.Children {
			subcommand.Aliases = nil
		}
		if parsed.Selected() != nil { // or its subcommands would be listed under its group's title
			command.Group = nil
		}
	}
	return kong.DefaultHelpPrinter(options, parsed)
}

// parse prints the help or the version, and ends the program, if that is what args ask for.
func parse(flags *globalFlags, args []string) (*kong.Context, error) {
	switch {
	case len(args) == 0:
		args = []string{"--help"}
	case args[0] == "version":
		args = []string{"--version"}
	case args[0] == "help":
		args = append(args[1:], "--help")
	}
	parser := newParser(flags, commandsFor(args))
	if len(args) == 1 && hasSubcommands(parser, args[0]) {
		args = append(args, "--help")
	}
	parsed, err := parser.Parse(args)
	if err != nil {
		return nil, usageError(err)
	}
	return parsed, nil
}

func hasSubcommands(parser *kong.Kong, name string) bool {
	return slices.ContainsFunc(parser.Model.Children, func(command *kong.Node) bool {
		return len(command.Children) > 0 && (command.Name == name || slices.Contains(command.Aliases, name))
	})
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
