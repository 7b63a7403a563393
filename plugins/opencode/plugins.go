package opencode

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// refuseCode looks for plugins and custom tools. OpenCode imports them at start-up whatever it is
// told, --pure included, and they can do anything. The user's own stand in the way of read-only alone.
func refuseCode(c sdk.Context, level sdk.Permission) error {
	if c.Sandboxed { // where they can change no more than the level allows
		return nil
	}
	var files, code []string
	for _, folder := range settings.FoldersUpward(c) {
		own := filepath.Join(folder, ".opencode")
		files = slices.Concat(files, configFiles(folder), configFiles(own))
		code = append(code, scripts(own, "plugin", "plugins")...)
	}
	if level == sdk.ReadOnly {
		files = append(files, userFiles(c)...)
		for _, folder := range userFolders(c) {
			code = append(code, scripts(folder, "plugin", "plugins", "tool", "tools")...)
		}
	}
	for _, file := range files {
		var listed struct{ Plugin, Plugins []any }
		if err := settings.ReadJSON(file, &listed); err != nil {
			return err
		}
		if len(listed.Plugin)+len(listed.Plugins) > 0 {
			code = append(code, "the plugins listed in "+file)
		}
	}
	if len(code) > 0 {
		return fmt.Errorf("opencode always runs %s, so it cannot keep to %s; use another --runtime, or --permission full", code[0], level)
	}
	return nil
}

func scripts(folder string, subfolders ...string) (found []string) {
	for _, subfolder := range subfolders {
		found = append(found, sdk.FindFiles(folder, subfolder+"/*.[jt]s")...)
	}
	return found
}

func configFiles(folder string) []string {
	return []string{filepath.Join(folder, "opencode.json"), filepath.Join(folder, "opencode.jsonc")}
}

func userFolders(c sdk.Context) []string {
	folders := []string{xdgFolder(c, "XDG_CONFIG_HOME", ".config"), filepath.Join(c.Env["HOME"], ".opencode")}
	if extra := c.Env["OPENCODE_CONFIG_DIR"]; extra != "" {
		folders = append(folders, extra)
	}
	return folders
}

func userFiles(c sdk.Context) []string {
	files := []string{c.Env["OPENCODE_CONFIG"]}
	for _, folder := range userFolders(c) {
		files = append(append(files, filepath.Join(folder, "config.json")), configFiles(folder)...)
	}
	return files
}
