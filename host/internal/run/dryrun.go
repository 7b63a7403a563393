package run

import (
	"context"
	"os"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/sdk"
)

// Plan is what a run would do. Secrets in it are blanked.
type Plan struct {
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
}

// DryRun works out a request's command, and leaves nothing on disk.
func (l Launcher) DryRun(ctx context.Context, request Request) (plan Plan, err error) {
	o, err := l.order(request, false)
	if err != nil {
		return Plan{}, err
	}
	err = withScratchPlan(ctx, o, func(a *attempt) error {
		plan = a.describe(ctx)
		return nil
	})
	return plan, err
}

func (a *attempt) describe(ctx context.Context) Plan {
	if !a.installed {
		a.warnings = append(a.warnings, a.notInstalled(ctx).Message)
	}
	show := func(text string) string {
		return a.redact(strings.ReplaceAll(text, string(a.scratch), string(a.Launcher.Home)))
	}
	plan := Plan{
		Runtime: a.runtime.Name, Cwd: a.Dir, Permission: a.record.Permission, TimeoutSeconds: a.journal.Timeout.Seconds(),
		Command: []string{a.setting.Binary}, Env: map[string]string{}, Unset: append([]string{}, a.command.UnsetEnv...),
		Stdin: show(string(a.command.Stdin)), Files: map[string]string{}, SystemPrompt: show(a.system), Prompt: show(a.fullPrompt()), Warnings: a.warnings,
	}
	for _, arg := range a.command.Args {
		plan.Command = append(plan.Command, show(arg))
	}
	for name, value := range a.environment() {
		if current, set := os.LookupEnv(name); set && value == current {
			continue
		}
		if plan.Env[name] = show(value); plain.IsSecret(name) {
			plan.Env[name] = "[redacted " + name + "]"
		}
	}
	for name, content := range a.command.Files {
		plan.Files[show(a.setting.RunDir+"/"+name)] = show(string(content))
	}
	return plan
}
