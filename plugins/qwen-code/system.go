package qwencode

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const (
	maxArgument = 128<<10 - 1
	// identityVariable names a file that takes the place of the first sentence of qwen's own system prompt.
	identityVariable = "QWEN_SYSTEM_IDENTITY_MD"
	identityFile     = "apx-qwen-identity.md"
	identity         = "You are Qwen Code, a command-line agent for software engineering.\n\n"
)

// addSystemPrompt returns the text that it could not place, which has to go in front of the first prompt.
// Qwen stores neither the file nor the flag, so every turn repeats them.
func addSystemPrompt(command *sdk.Command, c sdk.Context, r sdk.Request) (left string) {
	if inheritedIdentity(c) {
		command.SetEnv[identityVariable] = ""
	}
	if r.SystemPrompt == "" {
		return ""
	}
	obstacle := identityObstacle(c, r)
	if obstacle == "" {
		command.Files[identityFile] = []byte(identity + r.SystemPrompt)
		command.SetEnv[identityVariable] = filepath.Join(c.RunDir, identityFile)
		return ""
	}
	flag := "--append-system-prompt=" + r.SystemPrompt
	if len(flag) > maxArgument || strings.Contains(flag, "\x00") {
		return r.SystemPrompt
	}
	command.Args = append(command.Args, flag)
	command.Warnings = append(command.Warnings, "because of "+obstacle+", qwen gets the system prompt as an argument, which other users of this machine can see")
	return ""
}

// inheritedIdentity tells that this run is inside another, whose system prompt is not for it.
func inheritedIdentity(c sdk.Context) bool {
	return filepath.Base(c.Env[identityVariable]) == identityFile
}

// identityObstacle names what may keep the file from the model: a system prompt of the user's own, or a container that lacks the file.
// A mere mention counts, since a wrong guess the other way would lose the system prompt in silence.
func identityObstacle(c sdk.Context, r sdk.Request) string {
	for _, arg := range r.ExtraArgs {
		flag, _, _ := strings.Cut(arg, "=")
		if slices.Contains([]string{"--system-prompt", "--sandbox", "-s"}, flag) {
			return flag
		}
	}
	variables := []string{"QWEN_SYSTEM_MD", "QWEN_SANDBOX", identityVariable}
	for _, name := range variables {
		if c.Env[name] != "" && (name != identityVariable || !inheritedIdentity(c)) {
			return name
		}
	}
	for _, path := range settingsFiles(c, r) {
		content, _ := settings.Read(path) // what apx cannot read, qwen cannot either
		for _, word := range append(variables, `"sandbox"`) {
			if bytes.Contains(content, []byte(word)) {
				return word + " in " + path
			}
		}
	}
	return ""
}

// settingsFiles lists where qwen takes settings and variables from.
func settingsFiles(c sdk.Context, r sdk.Request) []string {
	files := []string{systemSettings(c), systemDefaults(c), filepath.Join(home(c), "settings.json"), filepath.Join(home(c), ".env"), filepath.Join(c.Env["HOME"], ".env")}
	if confined(r) {
		return files
	}
	project := []string{filepath.Join(c.Dir, ".qwen", "settings.json")}
	for _, folder := range settings.FoldersUpward(c) {
		project = append(project, filepath.Join(folder, ".qwen", ".env"), filepath.Join(folder, ".env"))
	}
	return append(files, slices.DeleteFunc(project, func(path string) bool { return settings.OutsideSandbox(c, path) })...)
}
