package plan

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/adapter"
	"github.com/apx-runtimes/apx/host/internal/secret"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/sdk"
)

// unsupported is the refusal of a run option by one runtime, which the next in a list may honour.
type unsupported struct{ error }

func (u unsupported) Unwrap() error { return u.error }

// optionsFor returns the options as this attempt's plugin is to get them.
func optionsFor(plan *Plan, in Input) (sdk.Options, error) {
	if in.Interactive {
		return sdk.Options{}, nil
	}
	kept := in.Spec.Options
	budget := kept.Budget.Less(in.Spent)
	options := sdk.Options{Model: in.model(), MaxTurns: budget.Turns, MaxCostUSD: budget.CostUSD}
	if in.Runtime.Info.Honours(sdk.OptionSchema) {
		options.Schema = in.Spec.Schema
	}
	if !in.ByApx {
		options.RawPrompt = kept.RawPrompt
		options.Images = imagesIn(plan.Plugin.Setting.RunDir, in.Spec.Images)
	}
	if err := addCommands(&options, plan, in); err != nil {
		return sdk.Options{}, err
	}
	options.Ask = kept.Ask
	addCost(&options, in)
	if err := checkSupport(options, in); err != nil {
		return sdk.Options{}, err
	}
	return options, addAsking(&options, plan, in)
}

// addAsking drops the option where it could lead to no question that a person may allow.
func addAsking(options *sdk.Options, plan *Plan, in Input) error {
	level := plan.Record.Permission
	ceiling := in.Spec.AnswerCeiling
	var reason string
	switch {
	case !options.Ask:
		return nil
	case level == sdk.Full:
		reason = "the permission full denies nothing; pass --permission edit or read-only"
	case level != plan.pluginLevel():
		return unsupported{fault.Usage.Errorf("only the sandbox gives %s the permission %s, and no answer opens that; leave --ask out", in.Runtime.Name, level)}
	case ceiling.Level == level:
		reason = fmt.Sprintf("no answer can allow more than %s, the level of %s", level, ceiling.Source)
	default:
		plan.warnIfItCanAnswerItself()
		return nil
	}
	options.Ask = false
	plan.Warnings = append(plan.Warnings, "--ask has no effect, because "+reason)
	return nil
}

// warnIfItCanAnswerItself is for a run in a folder that holds the apx home, where the answers are kept.
func (p *Plan) warnIfItCanAnswerItself() {
	if paths.Inside(p.Record.Cwd, string(p.Dir)) && !p.Record.Sandbox && p.Record.Permission != sdk.ReadOnly {
		p.Warnings = append(p.Warnings, "the run can change apx's own files, and so answer its own questions; run it in a project's folder")
	}
}

func imagesIn(folder string, images []run.Image) []sdk.Image {
	var placed []sdk.Image
	for i, image := range images {
		name := fmt.Sprintf("attachment-%d.%s", i+1, strings.TrimPrefix(image.MediaType, "image/"))
		placed = append(placed, sdk.Image{Path: filepath.Join(folder, name), MediaType: image.MediaType})
	}
	return placed
}

// ImagesOf returns the paths of the images that an attempt was given, in their order.
func ImagesOf(dir session.RunDir) []string {
	var paths []string
	for number := 1; ; number++ {
		found := sdk.FindFiles(dir.Plugin(), fmt.Sprintf("attachment-%d.*", number))
		if len(found) == 0 {
			return paths
		}
		paths = append(paths, found[0])
	}
}

// addCommands adds the options that let something run, as far as the level leaves room for them.
func addCommands(options *sdk.Options, plan *Plan, in Input) (err error) {
	spec := in.Spec
	level := plan.Record.Permission
	switch {
	case !spec.Options.RunsCommands():
		return nil
	case level == sdk.ReadOnly && spec.NewCommands:
		return unsupported{fault.Usage.Errorf("--allow and --mcp run programs that can change anything, which read-only rules out; use --permission edit, or leave them out")}
	case level == sdk.ReadOnly:
		plan.Warnings = append(plan.Warnings, "the session's --allow and --mcp do not apply at read-only")
		return nil
	case spec.NewCommands && spec.CommandsNeedFull && levelsOf(in).Default != sdk.Full:
		return unsupported{fault.Usage.Errorf("allow and mcp can run any program, so a model may use them only on a runtime whose own permission is full, and that of %s is %s; leave them out",
			in.Runtime.Name, levelsOf(in).Default)}
	}
	options.MCPServers, err = spec.Options.Servers(plan.Plugin.Setting.Env)
	if err != nil || plan.pluginLevel() == sdk.Full { // which allows every command
		return err
	}
	for _, pattern := range spec.Options.Allow {
		command, err := run.ParseAllow(pattern)
		if err != nil {
			return err
		}
		options.Allow = append(options.Allow, command)
	}
	return nil
}

// need is an option that a request may have.
type need struct {
	option sdk.Option
	set    bool
	// flag names it, and cleared is how a follow-up does without it.
	flag, cleared string
}

func needsOf(o sdk.Options) []need {
	return []need{
		{sdk.OptionModel, o.Model != "", "--model, or model in runtimes.toml", "--model ''"},
		{sdk.OptionImages, len(o.Images) > 0, "--attach with an image", ""},
		{sdk.OptionMCP, len(o.MCPServers) > 0, "--mcp", "--mcp ''"},
		{sdk.OptionAllow, len(o.Allow) > 0, "--allow", "--allow ''"},
		{sdk.OptionMaxTurns, o.MaxTurns > 0, "--max-turns", "--max-turns 0"},
		{sdk.OptionMaxCost, o.MaxCostUSD > 0, "--max-cost", "--max-cost 0"},
		{sdk.OptionRawPrompt, o.RawPrompt, "--raw-prompt", "--raw-prompt=false"},
		{sdk.OptionAsk, o.Ask, "--ask", "--ask=false"},
	}
}

// checkSupport is needed because a plugin ignores a field that it does not know.
func checkSupport(options sdk.Options, in Input) error {
	for _, n := range needsOf(options) {
		if !n.set || in.Runtime.Info.Honours(n.option) {
			continue
		}
		next := "leave it out"
		if in.Spec.Parent != "" && n.cleared != "" {
			next = "pass " + n.cleared + " to go on without it"
		}
		return unsupported{fault.Usage.Errorf("%s cannot honour %s; %s, or use another runtime or a newer plugin", in.Runtime.Name, n.flag, next)}
	}
	return nil
}

// asUnsupported marks a plugin's refusal of a request that has options, one of which may be the reason.
func asUnsupported(err error, options sdk.Options) error {
	if _, refused := errors.AsType[pluginclient.Refusal](err); !refused {
		return err
	}
	for _, n := range needsOf(options) {
		if n.set {
			return unsupported{err}
		}
	}
	return err
}

func writeImages(placed []sdk.Image, images []run.Image) error {
	for i, image := range placed {
		if err := os.WriteFile(image.Path, images[i].Data, files.PrivateFile); err != nil {
			return err
		}
	}
	return nil
}

// KeepOptions writes what a recovery, a follow-up and a retry will read. An attempt whose plugin is broken has that too.
func KeepOptions(dir session.RunDir, spec run.Spec, runtime string, secrets *secret.Set) error {
	if err := secrets.Save(dir.Secrets()); err != nil {
		return err
	}
	if spec.Options.ModelFor(runtime) != "" {
		spec.Options.ModelOn = runtime
	}
	if err := adapter.SaveOptions(dir, spec.Options); err != nil || spec.Schema == nil {
		return err
	}
	return files.Write(dir.Schema(), spec.Schema, files.PrivateFile)
}
