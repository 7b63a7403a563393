package cli

import (
	"cmp"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
)

type runCmd struct {
	agentAndWords
	projectFlag
	request.Args
	request.Naming
	Issue *string `group:"Pull requests" placeholder:"N|URL" help:"Take the prompt from this issue, and work in the sandbox on the default branch as origin has it."`
	PR    bool    `group:"Pull requests" name:"pr" help:"If the work passes, push it and open a draft; see 'apx pr'."`
	stdinFlag
	startFlags
}

// agentAndWords say who is to do what.
type agentAndWords struct {
	First *string  `arg:"" optional:"" name:"agent" help:"One of the project's agents. It can be left out, and is with --agent."`
	Rest  []string `arg:"" optional:"" name:"prompt" help:"The prompt, in quotes. With none, or -, stdin is the prompt."`
}

func (t agentAndWords) words() []string {
	if t.First == nil {
		return t.Rest
	}
	return append([]string{*t.First}, t.Rest...)
}

// startFlags are for all that start one run.
type startFlags struct {
	Background bool `short:"b" help:"Print the run's id and return at once."`
	DryRun     bool `help:"Show the command and the prompts, and run nothing."`
	watchFlags
}

func (runCmd) Help() string {
	return "The reply goes to stdout and everything else to stderr. Piped input is added after the prompt." + example(
		`apx run reviewer --runtime claude-code "Review the diff in src/ for memory leaks"`,
		`git diff | apx run reviewer --runtime codex --permission read-only "Review this"`)
}

func (cmd *runCmd) Run(a *app) error {
	req := request.Request{Args: cmd.Args, Naming: cmd.Naming}
	if cmd.Worktree != nil && !*cmd.Worktree && req.WantsWorktree() {
		return fault.Usage.Errorf("--setup, --copy, --base and --pool each need a worktree; leave them out, or --no-worktree")
	}
	if cmd.Issue != nil && strings.TrimSpace(*cmd.Issue) == "" {
		return fault.Usage.Errorf("--issue is empty; give an issue's number or its address")
	}
	cmd.isOptional = cmd.Issue != nil
	err := cmd.addTo(a, &req, cmd.projectFlag, cmd.stdinFlag)
	if err == nil && (cmd.Issue != nil || cmd.PR) {
		err = cmd.addForge(a, &req)
	}
	switch {
	case err != nil:
		return err
	case cmd.PR && !cmd.DryRun:
		return cmd.startForPull(a, req)
	}
	return cmd.start(a, req)
}

// addTo gives a new run its project, its agent and its prompt.
func (t agentAndWords) addTo(a *app, req *request.Request, project projectFlag, stdin stdinFlag) (err error) {
	if req.Project, err = project.project(a); err != nil {
		return err
	}
	var words []string
	if req.Agent, words, err = t.agentAndPrompt(a, req.Project, req.Agent); err != nil {
		return err
	}
	req.Prompt, err = stdin.prompt(a.console, words)
	return err
}

// asTyped makes a request this process's own, and reads the files that it names.
func (a *app) asTyped(req *request.Request) error {
	req.Caller, req.Warnings = a.service.Caller, a.warned
	req.Folder, _ = os.Getwd() // Without it, a relative path is refused.
	// A pipe is welcome here, as in --attach <(git diff).
	return req.Load(func(path string) (io.ReadCloser, error) { return os.Open(home.Expand(path)) })
}

// agentAndPrompt tells an agent's name from the start of a prompt. named is the one that a flag has given, if any.
func (t agentAndWords) agentAndPrompt(a *app, project apc.Project, named string) (slug string, prompt []string, err error) {
	words := t.words()
	if named != "" {
		agent, err := project.Agent(a.home, named)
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

func (f startFlags) start(a *app, req request.Request) error {
	if f.Background && f.Events {
		return fault.Usage.Errorf("--background returns before there are events; follow the run with `apx session wait ID --events`")
	}
	if err := a.asTyped(&req); err != nil {
		return err
	}
	req.Background = f.Background
	ctx, stop := interruptible()
	defer stop()
	if f.DryRun {
		preview, err := a.service.Preview(ctx, req)
		if err != nil {
			return err
		}
		return printPreview(a, preview, f.JSON)
	}
	started, err := a.service.Start(ctx, req)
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
