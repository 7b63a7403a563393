package cursoragent

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

func (Runtime) BuildArgs(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	if r.Mode == sdk.ModeInteractive {
		return sdk.Command{Args: slices.Concat([]string{"--resume", r.SessionID}, r.ExtraArgs)}, nil
	}
	if err := refuseWiderSettings(c, r.Permission); err != nil {
		return sdk.Command{}, err
	}
	args := []string{"--print", "--output-format", "stream-json", "--trust"}
	switch r.Permission {
	case sdk.ReadOnly:
		args = append(args, "--mode", "ask")
	case sdk.Full:
		args = append(args, "--force")
	}
	if r.Mode == sdk.ModeFollowUp {
		args = append(args, "--resume", r.SessionID)
	}
	if r.Options.Model != "" {
		args = append(args, "--model", r.Options.Model)
		r.ExtraArgs = settings.WithoutFlag(r.ExtraArgs, "--model")
	}
	return sdk.Command{Args: append(args, r.ExtraArgs...), Stdin: []byte(r.InlinePrompt())}, nil
}

// hookFiles are where cursor-agent finds hooks, in a project or in the user's home. It runs Claude Code's as its own.
var hookFiles = []string{".cursor/hooks.json", ".claude/settings.json", ".claude/settings.local.json"}

// refuseWiderSettings looks for hooks and a repository's allow rules, which no flag turns off.
// In the sandbox they can change no more than the level allows.
func refuseWiderSettings(c sdk.Context, level sdk.Permission) error {
	if level == sdk.Full || c.Sandboxed {
		return nil
	}
	hookFolders := settings.FoldersUpward(c)
	if level == sdk.ReadOnly {
		hookFolders = append(hookFolders, c.Env["HOME"])
	}
	for _, folder := range hookFolders {
		for _, name := range hookFiles {
			if err := refuseHooks(filepath.Join(folder, name), level); err != nil {
				return err
			}
		}
	}
	for _, folder := range settings.FoldersUpward(c) {
		if err := refuseAllowRules(filepath.Join(folder, ".cursor", "cli.json"), level); err != nil {
			return err
		}
	}
	return nil
}

// The two checks decode into maps, because a struct would let a later "HOOKS": null hide what cursor-agent reads.

func refuseHooks(file string, level sdk.Permission) error {
	var found map[string]any
	if err := settings.ReadJSON(file, &found); err != nil {
		return err
	}
	if !isEmpty(found["hooks"]) {
		return alwaysObeys("the hooks in "+file, level)
	}
	return nil
}

func refuseAllowRules(file string, level sdk.Permission) error {
	var found map[string]any
	if err := settings.ReadJSON(file, &found); err != nil {
		return err
	}
	permissions, _ := found["permissions"].(map[string]any)
	if !isEmpty(permissions["allow"]) {
		return alwaysObeys(file, level)
	}
	return nil
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil
}

func alwaysObeys(what string, level sdk.Permission) error {
	return fmt.Errorf("cursor-agent always obeys %s, so it cannot keep to %s; use another --runtime, or --permission full", what, level)
}
