package cursoragent

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// hookFiles are where cursor-agent finds hooks, in a project or in the user's home. It runs Claude Code's as its own.
var hookFiles = []string{".cursor/hooks.json", ".claude/settings.json", ".claude/settings.local.json"}

// refuseWiderSettings looks for hooks and approval settings, which no flag turns off.
// In the sandbox they can change no more than the level allows.
func refuseWiderSettings(c sdk.Context, r sdk.Request) error {
	level := r.Permission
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
		for _, name := range []string{"cli.json", "permissions.json"} {
			if err := refuseProjectApprovals(filepath.Join(folder, ".cursor", name), level); err != nil {
				return err
			}
		}
	}
	if level == sdk.Edit {
		return refuseRunEverything(c, r.ExtraArgs)
	}
	return nil
}

// The checks decode into maps, because a struct would let a later "HOOKS": null hide what cursor-agent reads.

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

// approvals are what a settings file lets run without asking.
type approvals map[string]any

// widerMode is the file's approvalMode, unless that keeps to the allow rules. Run Everything is "unrestricted",
// and in Auto-review a model can let any command out of the sandbox.
func (a approvals) widerMode() string {
	if mode, _ := a["approvalMode"].(string); mode != "allowlist" {
		return mode
	}
	return ""
}

func (a approvals) allowRules() any {
	permissions, _ := a["permissions"].(map[string]any)
	return permissions["allow"]
}

func refuseProjectApprovals(file string, level sdk.Permission) error {
	var found approvals
	if err := settings.ReadJSON(file, &found); err != nil {
		return err
	}
	if found.widerMode() != "" || !isEmpty(found.allowRules()) || !isEmpty(found["terminalAllowlist"]) || !isEmpty(found["mcpAllowlist"]) {
		return alwaysObeys(file, level)
	}
	return nil
}

// anyCommand matches a rule for every command: a bare wildcard, or a program whose job is to run another, with any arguments.
var anyCommand = sync.OnceValue(func() *regexp.Regexp {
	const command = `\s*([*/]*|(\S*/)?((ba|da|z|k|fi)?sh|env|eval|exec|sudo|xargs)(\s+-c)?)[\s:*]*`
	return regexp.MustCompile(`^((Shell|Bash)(\(` + command + `\))?|` + command + `)$`)
})

// refuseRunEverything looks for what the user has set that would make edit the same as full. Their rules for single commands may stand.
func refuseRunEverything(c sdk.Context, args []string) error {
	refusal := func(cause, cure string) error {
		return fmt.Errorf("%s lets cursor-agent run any command, so it cannot keep to edit; %s, or use --sandbox or --permission full", cause, cure)
	}
	for _, arg := range args {
		if slices.Contains([]string{"--force", "-f", "--yolo"}, arg) {
			return refusal("the argument "+arg, "drop it")
		}
	}
	for _, file := range userApprovalFiles(c) {
		var found approvals
		if err := settings.ReadJSON(file, &found); err != nil {
			return err
		}
		if mode := found.widerMode(); mode != "" {
			return refusal(fmt.Sprintf("approvalMode %q in %s", mode, file), `set it to "allowlist"`)
		}
		rules, _ := found.allowRules().([]any)
		commands, _ := found["terminalAllowlist"].([]any)
		for _, entry := range slices.Concat(rules, commands) {
			if rule, _ := entry.(string); rule != "" && anyCommand().MatchString(rule) {
				return refusal(fmt.Sprintf("the rule %q in %s", rule, file), "remove it")
			}
		}
	}
	return nil
}

// userApprovalFiles has ~/.cursor even beside XDG_CONFIG_HOME, which not every system and build obeys.
func userApprovalFiles(c sdk.Context) []string {
	own := filepath.Join(c.Env["HOME"], ".cursor")
	folder := absolute(c.Dir, configFolder(c))
	files := []string{filepath.Join(folder, "cli-config.json"), filepath.Join(folder, "permissions.json"), filepath.Join(own, "permissions.json")}
	if c.Env["CURSOR_CONFIG_DIR"] == "" {
		files = append(files, filepath.Join(own, "cli-config.json"))
	}
	return files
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
