package plan

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/adapter"
	"github.com/apx-runtimes/apx/host/internal/run/claim"
	"github.com/apx-runtimes/apx/host/internal/shell"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/sdk"
)

func modeOf(plan *Plan, in Input) (sdk.Mode, error) {
	switch {
	case plan.native == nil:
		return sdk.ModeNew, nil
	case in.Interactive && in.Runtime.Info.Interactive:
		return sdk.ModeInteractive, nil
	case !in.Interactive && in.Runtime.Info.FollowUp:
		return sdk.ModeFollowUp, nil
	}
	return "", fault.Usage.Errorf("%s cannot go on with a session in this way; start a new run", in.Runtime.Name)
}

func (p Planner) buildCommand(ctx context.Context, plan *Plan, in Input) error {
	mode, err := modeOf(plan, in)
	if err != nil {
		return err
	}
	plan.Plugin = adapter.New(in.Runtime, in.Folders, plan.Record, plan.Journal)
	if plan.native != nil { // which is in the apx home, wherever the attempt's own folders are
		plan.Plugin.Setting.SessionDir = string(plan.native.thread)
	}
	if err := plan.fillFolder(); err != nil {
		return claim.Unwritable(in.Folders, err)
	}
	if err := p.confineCLI(ctx, plan, in); err != nil {
		return err
	}
	if err := p.addRunVariables(plan, in); err != nil {
		return err
	}
	options, err := optionsFor(plan, in)
	if err != nil {
		return err
	}
	if err := writeImages(options.Images, in.Spec.Images); err != nil {
		return claim.Unwritable(in.Folders, err)
	}
	plan.Request = sdk.Request{
		Mode:             mode,
		SessionID:        plan.Record.SessionID,
		SystemPromptFile: plan.Dir.SystemPrompt(),
		PromptFile:       plan.Dir.Prompt(),
		Permission:       plan.pluginLevel(),
		ExtraArgs:        plan.Sandbox.Mask(in.extraArgs()),
		UUID:             in.Spec.UUID,
		Inbox:            string(plan.Dir.Inbox()),
		ReadDirs:         plan.readDirs(),
		Options:          options,
	}
	state := plan.Plugin.Setting.State
	plan.Command, err = plan.Plugin.BuildArgs(ctx, plan.Request)
	if err != nil {
		return asUnsupported(err, options)
	}
	if err := p.settlePrices(plan, in); err != nil {
		return err
	}
	allowCheck(ctx, plan, in, state)
	plan.Sandbox.MaskCommand(&plan.Command)
	for _, warning := range plan.Command.Warnings[:min(len(plan.Command.Warnings), maxPluginWarnings)] {
		plan.Warnings = append(plan.Warnings, plain.Line(plan.Redact(warning), 1000))
	}
	plan.Journal.Asks = options.Ask && plan.Command.TwoWay
	plan.Journal.State = plan.Plugin.Setting.State
	plan.Env = environment(plan, in.Interactive)
	return claim.Unwritable(in.Folders, plan.writePluginFiles(in.Spec.Options))
}

// CommandLine is the program to start, and its arguments.
func (p *Plan) CommandLine() []string {
	return slices.Concat(p.Command.Launcher, []string{p.Plugin.Setting.Binary}, p.Command.Args)
}

// allowCheck lets a run at edit try the check's own commands, which apx runs anyway. The user has not asked for that,
// so the command stays as it is if the plugin refuses, and keeps the warnings that it had. state is the plugin's before it built that.
func allowCheck(ctx context.Context, plan *Plan, in Input, state []byte) {
	if in.Interactive || plan.Record.Permission != sdk.Edit || plan.pluginLevel() != sdk.Edit || !in.Runtime.Info.Honours(sdk.OptionAllow) {
		return
	}
	request := plan.Request
	for _, call := range shell.Calls(in.Spec.Check) {
		typed := strings.Join(call.Words, " ")
		if allowed, err := run.ParseAllow(typed); err == nil && slices.Equal(allowed.Words, call.Words) && plan.Redact(typed) == typed {
			request.Options.Allow = append(slices.Clip(request.Options.Allow), allowed)
		}
	}
	if len(request.Options.Allow) == len(plan.Request.Options.Allow) {
		return
	}
	trying := *plan.Plugin
	trying.Setting.State = state
	if command, err := trying.BuildArgs(ctx, request); err == nil {
		command.Warnings = plan.Command.Warnings
		plan.Request, plan.Command, plan.Plugin.Setting.State = request, command, trying.Setting.State
	}
}

// writePluginFiles first marks those with an MCP server's secrets, so that no crash leaves one unmarked.
func (p *Plan) writePluginFiles(options run.Options) error {
	var secret []string
	for name, content := range p.Command.Files {
		if options.RevealedBy(content, p.Plugin.Setting.Env) {
			secret = append(secret, name)
		}
	}
	if err := adapter.MarkTransient(p.Dir, secret); err != nil {
		return err
	}
	for name, content := range p.Command.Files {
		if err := os.WriteFile(filepath.Join(p.Plugin.Setting.RunDir, name), content, files.PrivateFile); err != nil {
			return err
		}
	}
	return nil
}

// readDirs returns the folders that the prompts name outside the run's own, or warns that the plugin cannot open them.
func (p *Plan) readDirs() []string {
	var outside []string
	for _, dir := range p.Journal.ReadDirs {
		if paths.Inside(p.Record.Cwd, dir) || slices.Contains(outside, dir) {
			continue
		}
		// Each was a real path when the native session began. It may be gone since, or have been replaced by a link.
		if target, err := filepath.EvalSymlinks(dir); err == nil && target == dir {
			outside = append(outside, dir)
		}
	}
	if len(outside) == 0 || p.Plugin.Info.ReadDirs {
		return outside
	}
	if p.Record.Permission != sdk.Full {
		p.Warnings = append(p.Warnings, fmt.Sprintf("the prompt names files in %s, which %s may not be able to read; use a runtime or a newer plugin that can, or put their text in the prompt",
			fault.Choices(outside), p.Record.Runtime))
	}
	return nil
}

// fillFolder makes what a plugin's calls refer to.
func (p *Plan) fillFolder() error {
	for _, folder := range []string{p.Plugin.Setting.RunDir, p.Plugin.Setting.SessionDir, string(p.Dir.Inbox())} {
		if err := os.MkdirAll(folder, files.PrivateDir); err != nil {
			return err
		}
	}
	if err := os.WriteFile(p.Dir.SystemPrompt(), []byte(p.SystemPrompt), files.PrivateFile); err != nil {
		return err
	}
	return os.WriteFile(p.Dir.Prompt(), []byte(p.Prompt), files.PrivateFile)
}

// emptyFolder takes out what a plan that was refused has made, so that the next runtime of a list can use the folder.
func (p *Plan) emptyFolder() {
	// If this fails, so does the next plan, which says why.
	_ = os.RemoveAll(p.Dir.Bin())
	if p.Plugin != nil {
		_ = os.RemoveAll(p.Plugin.Setting.RunDir)
	}
}
