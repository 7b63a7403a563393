package plan

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/host/internal/secret"
	"github.com/apx-runtimes/apx/internal/probe"
	"github.com/apx-runtimes/apx/internal/scratch"
	"github.com/apx-runtimes/apx/sdk"
)

// Preview is what a run would do. Secrets in it are blanked.
type Preview struct {
	Runtime        string         `json:"runtime"`
	Cwd            string         `json:"cwd"`
	Permission     sdk.Permission `json:"permission"`
	TimeoutSeconds float64        `json:"timeout_s"`
	Command        []string       `json:"command"`
	// Env and Unset are the differences from the caller's environment.
	Env          map[string]string `json:"env"`
	Unset        []string          `json:"unset"`
	Stdin        string            `json:"stdin"`
	Files        map[string]string `json:"files"`
	SystemPrompt string            `json:"system_prompt"`
	Prompt       string            `json:"prompt"`
	Warnings     []string          `json:"-"`
	Project      apc.Project       `json:"-"`
	Agent        string            `json:"-"`
	// Spares are the runtimes to fall back to.
	Spares  []string    `json:"-"`
	Options run.Options `json:"-"`
	// Obstacle is why the CLI could not be started, if it could not.
	Obstacle *sdk.Failure `json:"-"`
	Check    string       `json:"check"`
	Setup    string       `json:"setup"`
	Retries  int          `json:"-"`
	// Pool is set for a run in one. Its worker builds the command, and decides what is left open here.
	Pool string `json:"pool,omitempty"`
	// Sandbox is nil for a run that would have none.
	Sandbox *sandbox.Summary `json:"sandbox"`
}

// Preview works out the command of a spec's first attempt, and leaves nothing on disk.
func (p Planner) Preview(ctx context.Context, spec run.Spec) (Preview, error) {
	var preview Preview
	err := p.rehearse(ctx, spec, false, func(plan *Plan, temporary string) error {
		show := func(text string) string {
			return plan.Redact(strings.ReplaceAll(text, temporary, string(p.Store.Home)))
		}
		preview = previewOf(plan, show)
		preview.Project = spec.Project
		preview.Agent = spec.Agent
		preview.Options = spec.Options
		if plan.Sandbox == nil {
			return nil
		}
		summary, err := plan.Sandbox.Summarize(ctx, plan.Env)
		for _, paths := range [][]string{summary.Read, summary.Write} {
			for i, path := range paths {
				paths[i] = show(path)
			}
		}
		preview.Sandbox = &summary
		return err
	})
	if spec.Worktree {
		preview.Warnings = append(preview.Warnings, "a real run would be in a new worktree, which a dry run does not make")
	}
	return preview, err
}

func previewOf(plan *Plan, show func(string) string) Preview {
	preview := Preview{
		Runtime:        plan.Record.Runtime,
		Cwd:            plan.Record.Cwd,
		Permission:     plan.Record.Permission,
		TimeoutSeconds: plan.Journal.Timeout.Seconds(),
		Env:            map[string]string{},
		Unset:          append([]string{}, plan.Command.UnsetEnv...),
		Stdin:          show(string(plan.Command.Stdin)),
		Files:          map[string]string{},
		SystemPrompt:   show(plan.SystemPrompt),
		Prompt:         show(plan.Prompt),
		Warnings:       plan.Warnings,
		Spares:         plan.spares,
		Obstacle:       plan.Obstacle,
		Check:          plan.Journal.Task.Check,
		Setup:          plan.Journal.Task.Setup,
		Retries:        plan.Journal.Task.Retries,
	}
	if plan.Obstacle != nil {
		preview.Warnings = append(preview.Warnings, plan.Obstacle.Message)
	}
	for _, arg := range plan.CommandLine() {
		preview.Command = append(preview.Command, show(arg))
	}
	for name, value := range plan.Env {
		current, set := os.LookupEnv(name)
		switch {
		case set && value == current:
		case secret.IsName(name):
			preview.Env[name] = "[redacted " + name + "]"
		default:
			preview.Env[name] = show(value)
		}
	}
	for name, content := range plan.Command.Files {
		preview.Files[show(filepath.Join(plan.Plugin.Setting.RunDir, name))] = show(string(content))
	}
	return preview
}

// Interact passes attach the command that opens the CLI's own interactive session. No follow-up can start until attach returns.
func (p Planner) Interact(ctx context.Context, spec run.Spec, attach func(executor.Command) error) error {
	return p.rehearse(ctx, spec, true, func(plan *Plan, _ string) error {
		if plan.Obstacle != nil {
			return fault.Missing.Errorf("%s; %s", plan.Obstacle.Message, plan.Obstacle.Hint)
		}
		plan.Plugin.Close()
		words := plan.CommandLine()
		return attach(executor.Command{
			Path:       words[0],
			Args:       words[1:],
			Dir:        plan.Record.Cwd,
			Env:        probe.Environ(plan.Env),
			OnTerminal: true,
		})
	})
}

// rehearse plans a spec in a temporary folder, which lasts for as long as use takes. It refuses a broken plugin.
func (p Planner) rehearse(ctx context.Context, spec run.Spec, interactive bool, use func(plan *Plan, temporary string) error) error {
	folder, err := scratch.Make("")
	if err != nil {
		return err
	}
	defer folder.Remove()
	parent, err := Parent(spec)
	if err != nil {
		return err
	}
	workspace, err := InheritWorktree(p.Store.Home, parent)
	if err != nil {
		return err
	}
	defer workspace.Release()
	if workspace != nil { // A plugin reads its settings in the folder, which may have been given up.
		has, err := workspace.HasFolder()
		if err == nil && !has {
			err = workspace.Restore(ctx)
		}
		if err != nil {
			return err
		}
	}
	plan, err := p.makeFirst(ctx, Input{Spec: spec, Folders: home.Home(folder.Path), Workspace: workspace, Parent: parent, Interactive: interactive})
	if err != nil {
		return err
	}
	defer plan.Close()
	if plan.Obstacle != nil && plan.Obstacle.Kind == sdk.KindPlugin {
		return errors.New(plan.Obstacle.Message)
	}
	return use(plan, folder.Path)
}

// makeFirst plans on the runtime that a run would start with.
func (p Planner) makeFirst(ctx context.Context, in Input) (plan *Plan, err error) {
	chooser := p.Chooser(in.Spec)
	first, err := chooser.Next(ctx)
	if err != nil {
		return nil, err
	}
	in.Timeout = in.Spec.TimeoutOn(first.Runtime.Settings.Timeout.Duration)
	passedOver, err := chooser.FirstFit(ctx, first, func(next Choice) (err error) {
		in.Runtime = next.Runtime
		plan, err = p.Make(ctx, in)
		return err
	})
	if err != nil {
		return nil, err
	}
	plan.Warnings, plan.spares = append(passedOver, plan.Warnings...), chooser.Spares
	return plan, nil
}
