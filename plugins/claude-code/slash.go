package claudecode

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/prompt"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// harmlessCommands are the built-in ones that keep to a level. Others, such as /config, change settings in any mode.
var harmlessCommands = []string{"code-review", "compact", "context", "init", "review", "security-review", "simplify", "usage", "verify"}

// checkSlashCommand lets a confined run start only with a harmless command, or with one of the user's own.
func checkSlashCommand(c sdk.Context, r sdk.Request) error {
	name := prompt.SlashCommand(r)
	if name == "" || r.Permission == sdk.Full || slices.Contains(harmlessCommands, name) {
		return nil
	}
	if strings.Contains(name, ":") { // a plugin's, or one in a sub-folder
		return nil
	}
	for _, folder := range commandFolders(c, r) {
		if settings.Exists(filepath.Join(folder, "commands", name+".md")) || settings.Exists(filepath.Join(folder, "skills", name, "SKILL.md")) {
			return nil
		}
	}
	return fmt.Errorf("/%s is not a command of your own, and claude's built-in ones can do more than %s allows; "+
		"a project's commands count at edit once you trust it in claude; otherwise use --permission full", name, r.Permission)
}

// commandFolders are those that Claude Code takes commands and skills from at the run's level.
func commandFolders(c sdk.Context, r sdk.Request) []string {
	folders := []string{home(c)}
	if r.Permission != sdk.Edit || !trusted(c) {
		return folders
	}
	for _, folder := range settings.RepositoryFolders(c) {
		folders = append(folders, filepath.Join(folder, ".claude"))
	}
	return folders
}
