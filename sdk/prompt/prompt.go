// Package prompt prepares the text that a plugin sends to its CLI.
package prompt

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// CloseCommand is the shell command by which a model ends its session. It is the one apx command that a level below full may allow.
const CloseCommand = "apx session close"

// Instructions returns a project's instruction files as text to add to the system prompt, for a CLI that skips them along
// with the project's settings. They are those of [settings.RepositoryFolders], the root's first.
func Instructions(c sdk.Context, names ...string) (string, error) {
	var text strings.Builder
	for _, folder := range settings.RepositoryFolders(c) {
		for _, name := range names {
			section, err := InstructionFile(c, filepath.Join(folder, name))
			if err != nil {
				return "", err
			}
			text.WriteString(section)
		}
	}
	return text.String(), nil
}

// InstructionFile returns one file's part of [Instructions], or "" if there is no such file. It skips a link, which could lead anywhere.
func InstructionFile(c sdk.Context, path string) (string, error) {
	if !settings.IsPlainFile(path) {
		return "", nil
	}
	content, err := settings.Read(path)
	if err != nil {
		return "", err
	}
	name, err := filepath.Rel(settings.RealPath(c.Dir), path)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("\n\n# %s\n\n%s", name, content), nil
}

// SlashCommand is the name of the CLI's command that a raw prompt starts with, or "".
func SlashCommand(r sdk.Request) string {
	rest, found := strings.CutPrefix(strings.TrimSpace(r.Prompt), "/")
	if !r.Options.RawPrompt || !found {
		return ""
	}
	for word := range strings.FieldsSeq(rest) { // Qwen Code allows a space after the slash
		return word
	}
	return ""
}

// Inline is [sdk.Request.InlinePrompt], but with Options.RawPrompt a /command stays at the very start, where alone it counts.
// The system prompt then has to follow it, and so reaches the model with the command's arguments.
func Inline(r sdk.Request) string {
	command := strings.TrimSpace(r.Prompt)
	if !r.Options.RawPrompt || !strings.HasPrefix(command, "/") {
		return r.InlinePrompt()
	}
	if r.Mode == sdk.ModeNew && r.SystemPrompt != "" {
		return command + " \n\n---\n\n" + r.SystemPrompt
	}
	return command
}
