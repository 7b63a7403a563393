package cli

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/service"
)

type runCmd struct {
	Runtime  string   `short:"r" placeholder:"ID[,ID…]" help:"The runtime to use, and those to fall back to; see 'apx env detect'. By default the agent's, or else default_runtime."`
	Worktree bool     `short:"w" help:"Work on a copy of your files, with a git repository of its own; see 'apx session diff' and 'apply'."`
	Pool     poolName `placeholder:"NAME" help:"Run on a worker of this pool, with a copy of your files; see 'apx pool'."`
	taskArgs
	launchFlags
	worktreeFlags
}

// agentAndWords say who is to do what.
type agentAndWords struct {
	First *string  `arg:"" optional:"" name:"agent" help:"One of the project's agents. It can be left out."`
	Rest  []string `arg:"" optional:"" name:"prompt" help:"The prompt, in quotes. With none, or -, stdin is the prompt."`
	Agent string   `short:"a" placeholder:"SLUG" help:"The agent; all the words are then the prompt."`
}

func (t agentAndWords) words() []string {
	if t.First == nil {
		return t.Rest
	}
	return append([]string{*t.First}, t.Rest...)
}

// taskArgs add where.
type taskArgs struct {
	agentAndWords
	projectFlag
	Cwd string `placeholder:"DIR" help:"Run here, not in the project's root."`
}

// limitFlags are for every command that starts a run.
type limitFlags struct {
	Permission home.Permission `placeholder:"LEVEL" help:"read-only, edit or full. The default depends on the runtime."`
	Timeout    home.Duration   `placeholder:"600|10m" help:"Stop the run after this long. The default is 300 seconds, or an hour in the background."`
	stdinFlag
	optionFlags
	Name *string `group:"Run options" placeholder:"TEXT" help:"What lists call the run."`
	checkFlags
	sandboxFlags
}

// launchFlags are for the commands that start one run with a new prompt.
type launchFlags struct {
	limitFlags
	startFlags
}

// startFlags are for all that start one run.
type startFlags struct {
	RuntimeArg []string `type:"verbatim" sep:"none" placeholder:"ARG" help:"Pass one argument on to the CLI. Repeat it for more."`
	Background bool     `short:"b" help:"Print the run's id and return at once."`
	DryRun     bool     `help:"Show the command and the prompts, and run nothing."`
	watchFlags
}

func (runCmd) Help() string {
	return "The reply goes to stdout and everything else to stderr. Piped input is added after the prompt." + example(
		`apx run reviewer --runtime claude-code "Review the diff in src/ for memory leaks"`,
		`git diff | apx run reviewer --runtime codex --permission read-only "Review this"`)
}

func (cmd *runCmd) Run(a *app) error {
	request, err := cmd.request(a, cmd.stdinFlag)
	if err != nil {
		return err
	}
	request.Runtime = cmd.Runtime
	request.Worktree = cmd.Worktree
	request.Pool = string(cmd.Pool)
	request.Task = cmd.task()
	return cmd.launch(a, request)
}

func (t taskArgs) request(a *app, stdin stdinFlag) (request service.Request, err error) {
	cwd, err := workingDir()
	if err != nil {
		return request, err
	}
	if request.Project, err = t.project(a); err != nil {
		return request, err
	}
	if request.Dir, err = filepath.Abs(cmp.Or(home.Expand(t.Cwd), request.Project.Root, cwd)); err != nil {
		return request, err
	}
	request.OnlyOwnLock = t.Cwd == "" // so that --project 0 means no project, even inside one
	var words []string
	if request.Agent, words, err = t.agentAndPrompt(a, request.Project); err != nil {
		return request, err
	}
	request.Prompt, err = stdin.prompt(a.console, words)
	return request, err
}

// agentAndPrompt tells an agent's name from the start of a prompt.
func (t agentAndWords) agentAndPrompt(a *app, project apc.Project) (slug string, prompt []string, err error) {
	words := t.words()
	if t.Agent != "" {
		agent, err := project.Agent(a.home, t.Agent)
		return agent.Slug, words, err
	}
	if len(words) == 0 || !home.IsSlug(strings.ToLower(words[0])) {
		return "", words, nil
	}
	agent, err := project.Agent(a.home, words[0])
	mayBeFile := strings.Contains(words[0], ".") // as in: main.go is broken
	switch {
	case fault.KindOf(err) != fault.NotFound:
		return agent.Slug, words[1:], err
	case len(words) > 1 && !mayBeFile:
		return "", nil, fault.NotFound.Errorf("%w\nTo run with no agent, put the whole prompt in one pair of quotes.", err)
	}
	if slugs := project.AgentSlugs(a.home); len(slugs) > 0 {
		role := "the prompt"
		if len(words) > 1 {
			role = "the start of the prompt"
		}
		a.warn(plain.Quote(words[0]) + " is not an agent (agents: " + fault.Choices(slugs) + "), so it is " + role)
	}
	return "", words, nil
}

func (f limitFlags) addTo(a *app, request *service.Request) (err error) {
	request.Permission = f.Permission.Level
	request.Timeout = f.Timeout.Duration
	request.Warnings = a.warned
	f.checkFlags.addTo(&request.Task)
	request.Sandbox = f.arguments()
	request.Options, err = f.options()
	request.Options.Name = f.Name
	return err
}

func (f launchFlags) launch(a *app, request service.Request) error {
	if err := f.addTo(a, &request); err != nil {
		return err
	}
	return f.start(a, request)
}

func (f startFlags) start(a *app, request service.Request) error {
	if f.Background && f.Events {
		return fault.Usage.Errorf("--background returns before there are events; follow the run with `apx session wait ID --events`")
	}
	request.Args = f.RuntimeArg
	request.Background = f.Background
	ctx, stop := interruptible()
	defer stop()
	if f.DryRun {
		preview, err := a.service.Preview(ctx, request)
		if err != nil {
			return err
		}
		return printPreview(a, preview, f.JSON)
	}
	started, err := a.service.Start(ctx, request)
	if err != nil {
		return err
	}
	a.warn(started.Warnings...)
	announce(a, started.Project, started.Record)
	if !f.Background || started.FailedToStart || ctx.Err() != nil {
		return f.attend(a.untilLateInput(ctx), a, started)
	}
	started.Release()
	if f.JSON {
		return a.printJSON(started.Record)
	}
	a.printf("%s", started.Record.ID)
	return nil
}

func printPreview(a *app, preview plan.Preview, asJSON bool) error {
	a.warn(preview.Warnings...)
	if asJSON {
		return a.printJSON(preview)
	}
	if preview.Pool != "" {
		return printPoolPreview(a, preview)
	}
	a.printf("runtime: %s\npermission: %s\ntimeout: %gs\ncwd: %s\ncommand: %s", preview.Runtime, preview.Permission, preview.TimeoutSeconds, preview.Cwd, plain.Quote(preview.Command...))
	if preview.Setup != "" {
		a.printf("setup: %s", preview.Setup)
	}
	if preview.Check != "" {
		a.printf("check: %s", preview.Check)
	}
	printSandbox(a, preview.Sandbox)
	for _, name := range slices.Sorted(maps.Keys(preview.Env)) {
		a.printf("env: %s=%s", name, plain.Quote(preview.Env[name]))
	}
	for _, name := range preview.Unset {
		a.printf("unset: %s", name)
	}
	section := func(title, text string) {
		a.printf("\n--- %s ---", title)
		a.printText(text)
	}
	section("system prompt", preview.SystemPrompt)
	section("prompt", preview.Prompt)
	section("stdin", preview.Stdin)
	for _, path := range slices.Sorted(maps.Keys(preview.Files)) {
		section("file "+path, preview.Files[path])
	}
	return nil
}

// printPoolPreview shows what would travel.
func printPoolPreview(a *app, preview plan.Preview) error {
	var variables []string
	for _, name := range slices.Sorted(maps.Keys(preview.Env)) {
		variables = append(variables, name+"="+plain.Quote(preview.Env[name]))
	}
	a.printFields("pool", preview.Pool, "runtime", preview.Runtime, "permission", cmp.Or(string(preview.Permission), "the worker's default"),
		"cwd", preview.Cwd, "setup", preview.Setup, "check", preview.Check, "env", strings.Join(variables, "\n"))
	a.printText("\n--- system prompt ---\n" + preview.SystemPrompt + "\n\n--- prompt ---\n" + preview.Prompt)
	return nil
}
