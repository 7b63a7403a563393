package qwencode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/plugins/internal/geminifamily"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const (
	systemFile    = "qwen-system-settings.json"
	trustFile     = "qwen-trusted-folders.json"
	trustVariable = "QWEN_CODE_TRUSTED_FOLDERS_PATH"
	// settingsVersion is the format that qwen converts older settings files to, in place.
	settingsVersion = 4
	// unasked are the tools that write, or start something that can, without asking in any mode.
	unasked = "agent,enter_worktree,exit_worktree,save_memory,record_artifact,cron_create,cron_delete,loop_wakeup"
)

func confine(command *sdk.Command, c sdk.Context, r sdk.Request) error {
	// An untrusted folder is held to the default mode, so edit is granted by rules.
	command.Args = append(command.Args, "--approval-mode", "default", "--exclude-tools="+unasked)
	if r.Permission == sdk.Edit {
		// No rule for apx session close: qwen would let it carry $(any command), and redirect to any file.
		command.Args = append(command.Args, "--allowed-tools=edit(./**),write_file(./**)")
	} else {
		if err := refuseOldSettings(c); err != nil {
			return err
		}
		command.Args = append(command.Args, "--safe-mode") // drops the user's allow rules, hooks, extensions and MCP servers
		if err := keepDenyRules(command, c); err != nil {
			return err
		}
	}
	if err := openFolders(command, r.ReadDirs); err != nil {
		return err
	}
	return distrustFolder(command, c)
}

// openFolders lets the model read the folders. Writing there still needs an approval, which a headless run never gets.
func openFolders(command *sdk.Command, dirs []string) error {
	for _, dir := range dirs {
		if strings.Contains(dir, ",") || dir != strings.TrimSpace(dir) {
			return fmt.Errorf("qwen cannot read %q, since it splits a folder's name at commas and trims it; rename it", dir)
		}
		command.Args = append(command.Args, "--include-directories="+dir)
	}
	return nil
}

// keepDenyRules repeats the user's limits as arguments, since safe mode drops them along with what the user allows.
// A rule that asks is a denial too in a headless run.
func keepDenyRules(command *sdk.Command, c sdk.Context) error {
	for _, file := range []string{systemDefaults(c), filepath.Join(home(c), "settings.json"), systemSettings(c)} {
		var own struct {
			Permissions struct{ Deny, Ask []string }
			Tools       struct{ Exclude, Disabled []string }
		}
		if err := settings.ReadJSON(file, &own); err != nil {
			return err
		}
		for _, rule := range slices.Concat(own.Permissions.Deny, own.Permissions.Ask, own.Tools.Exclude, own.Tools.Disabled) {
			tool, _, _ := strings.Cut(rule, "(")
			switch {
			case slices.Contains([]string{"Bash", "Shell", "run_shell_command", "Edit", "edit", "Write", "write_file"}, tool): // The level denies all of these.
			case strings.Contains(rule, ","):
				return fmt.Errorf("qwen would drop the rule %q of %s at read-only, where apx cannot pass on one with a comma; split it into several", rule, file)
			default:
				command.Args = append(command.Args, "--exclude-tools="+rule)
			}
		}
	}
	return nil
}

// trustAsCheckout is for a user who has turned folder trust on: qwen does not allow yolo in a folder that it has not been told to trust.
func trustAsCheckout(command *sdk.Command, c sdk.Context) error {
	if c.CheckoutDir == "" {
		return nil
	}
	rules, err := geminifamily.WorktreeTrust(c, cmp.Or(c.Env[trustVariable], filepath.Join(home(c), "trustedFolders.json")))
	if err != nil {
		return err
	}
	command.Files[trustFile] = rules
	command.SetEnv[trustVariable] = filepath.Join(c.RunDir, trustFile)
	return nil
}

// distrustFolder keeps out the repository's settings and .env files, some of which count even in
// safe mode. Folder trust is off by default.
func distrustFolder(command *sdk.Command, c sdk.Context) error {
	if err := overrideSetting(command, c, map[string]bool{"enabled": true}, "security", "folderTrust"); err != nil {
		return err
	}
	trustJSON, err := json.Marshal(map[string]string{settings.RealPath(c.Dir): "DO_NOT_TRUST"})
	if err != nil {
		return fmt.Errorf("encode qwen's trusted folders: %w", err)
	}
	command.Files[trustFile] = trustJSON
	command.SetEnv[trustVariable] = filepath.Join(c.RunDir, trustFile)
	return nil
}

func systemSettings(c sdk.Context) string {
	return cmp.Or(c.Env["QWEN_CODE_SYSTEM_SETTINGS_PATH"], filepath.Join(systemFolder(), "settings.json"))
}

func systemDefaults(c sdk.Context) string {
	return cmp.Or(c.Env["QWEN_CODE_SYSTEM_DEFAULTS_PATH"], filepath.Join(filepath.Dir(systemSettings(c)), "system-defaults.json"))
}

func systemFolder() string {
	if runtime.GOOS == "darwin" {
		return "/Library/Application Support/QwenCode"
	}
	return "/etc/qwen-code"
}

// refuseOldSettings looks for the one file that qwen rewrites even in a folder that it does not trust.
func refuseOldSettings(c sdk.Context) error {
	if c.Sandboxed { // where it cannot
		return nil
	}
	path := filepath.Join(c.Dir, ".qwen", "settings.json")
	var project map[string]any
	if err := settings.ReadJSON(path, &project); err != nil || !settings.Exists(path) {
		return err
	}
	if version, _ := project["$version"].(float64); version < settingsVersion {
		return fmt.Errorf(`qwen would rewrite %s, so it cannot keep to read-only; add "$version": %d to it, or use another --runtime`, path, settingsVersion)
	}
	return nil
}
