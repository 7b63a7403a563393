package qwencode

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"

	"github.com/apx-runtimes/apx/plugins/internal/settings"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	systemFile = "qwen-system-settings.json"
	trustFile  = "qwen-trusted-folders.json"
	// settingsVersion is the format that qwen converts older settings files to, in place.
	settingsVersion = 4
	// unasked are the tools that write, or start something that can, without asking in any mode.
	unasked = "agent,enter_worktree,exit_worktree,save_memory,record_artifact,cron_create,cron_delete,loop_wakeup"
)

func confine(command *sdk.Command, c sdk.Context, level sdk.Permission) error {
	// An untrusted folder is held to the default mode, so edit is granted by rules.
	command.Args = append(command.Args, "--approval-mode", "default", "--exclude-tools="+unasked)
	if level == sdk.Edit {
		// No rule for apx session close: qwen would let it carry $(any command), and redirect to any file.
		command.Args = append(command.Args, "--allowed-tools=edit(./**),write_file(./**)")
	} else {
		if err := refuseOldSettings(c); err != nil {
			return err
		}
		command.Args = append(command.Args, "--safe-mode") // drops the user's allow rules, hooks, extensions and MCP servers
	}
	return distrustFolder(command, c)
}

// distrustFolder keeps out the repository's settings and .env files, some of which count even in
// safe mode. Folder trust is off by default, and only the system settings outrank the user's.
func distrustFolder(command *sdk.Command, c sdk.Context) error {
	original := cmp.Or(c.Env["QWEN_CODE_SYSTEM_SETTINGS_PATH"], filepath.Join(systemFolder(), "settings.json"))
	var system map[string]any
	if err := settings.ReadJSON(original, &system); err != nil {
		return err
	}
	if system == nil {
		system = map[string]any{"$version": settingsVersion}
	}
	security, _ := system["security"].(map[string]any)
	if security == nil {
		security = map[string]any{}
	}
	security["folderTrust"], system["security"] = map[string]bool{"enabled": true}, security
	systemJSON, systemErr := json.Marshal(system)
	trustJSON, trustErr := json.Marshal(map[string]string{settings.RealPath(c.Dir): "DO_NOT_TRUST"})
	command.Files = map[string][]byte{systemFile: systemJSON, trustFile: trustJSON}
	command.SetEnv = map[string]string{
		"QWEN_CODE_SYSTEM_SETTINGS_PATH": filepath.Join(c.RunDir, systemFile),
		"QWEN_CODE_TRUSTED_FOLDERS_PATH": filepath.Join(c.RunDir, trustFile),
		"QWEN_CODE_SYSTEM_DEFAULTS_PATH": cmp.Or(c.Env["QWEN_CODE_SYSTEM_DEFAULTS_PATH"], filepath.Join(filepath.Dir(original), "system-defaults.json")),
	}
	return errors.Join(systemErr, trustErr)
}

func systemFolder() string {
	if runtime.GOOS == "darwin" {
		return "/Library/Application Support/QwenCode"
	}
	return "/etc/qwen-code"
}

// refuseOldSettings looks for the one file that qwen rewrites even in a folder that it does not trust.
func refuseOldSettings(c sdk.Context) error {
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
