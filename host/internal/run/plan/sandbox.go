package plan

import (
	"context"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/confine"
	"github.com/apx-runtimes/apx/sdk"
)

// IsConfined tells whether the attempt is to have a sandbox.
func (in Input) IsConfined() bool {
	// A person at the CLI's own prompts is asked about each step, so the settings alone do not keep them out.
	configured := in.Runtime.Sandbox().IsOn() && !in.Interactive
	return in.Spec.Options.Sandbox.Applies(in.Parent != nil && in.Parent.Sandbox, configured)
}

// trySandbox returns a function that tells why there can be no sandbox, if so. It is tried meanwhile, since that takes as long as a plugin's start.
func trySandbox(ctx context.Context, plan *Plan, in Input) (verdict func() error) {
	answer := make(chan error, 1)
	dir := plan.Record.Cwd
	switch {
	case !plan.Record.Sandbox:
		answer <- nil
	case in.Interactive:
		answer <- fault.Usage.Errorf("%s ran in the sandbox, which has no terminal; go on with `apx session send %[1]s`, or pass --no-sandbox to open it unconfined", in.Parent.Name())
	default:
		go func() { answer <- confine.Try(ctx, in.Folders, dir, in.Spec.Project.Root) }()
	}
	return func() error { return <-answer }
}

// confineCLI also narrows the environment that the plugin is shown.
func (p Planner) confineCLI(ctx context.Context, plan *Plan, in Input) (err error) {
	if !plan.Record.Sandbox {
		return nil
	}
	transcript := ""
	if in.Parent != nil && plan.Record.SessionID != "" {
		transcript = in.Parent.TranscriptPath
	}
	plan.Sandbox, err = confine.New(ctx, confine.Attempt{
		Home:       p.Store.Home,
		Dir:        plan.Dir,
		Record:     plan.Record,
		Journal:    plan.Journal,
		Asked:      in.Spec.Options.Sandbox,
		Plugin:     plan.Plugin,
		Transcript: transcript,
		Needs:      sdk.NeedsRequest{Model: in.model(), ExtraArgs: in.extraArgs(), SessionID: plan.Record.SessionID},
	})
	if err != nil {
		return err
	}
	plan.Warnings = append(plan.Warnings, plan.Sandbox.Warnings...)
	plan.Record.Credential = plan.Sandbox.Credential
	plan.secrets.Add(plan.Sandbox.Secrets)
	return nil
}

// pluginLevel is the attempt's or, where only the sandbox gives that, the next wider one that the CLI has.
func (p *Plan) pluginLevel() sdk.Permission {
	for _, offered := range p.Plugin.Info.Permissions {
		if (run.Ceiling{Level: offered}).Allows(p.Record.Permission) {
			return offered
		}
	}
	return p.Record.Permission
}
