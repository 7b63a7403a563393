package qwencode

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const (
	// identityVariable names a file that takes the place of the first sentence of qwen's own system prompt.
	identityVariable = "QWEN_SYSTEM_IDENTITY_MD"
	identityFile     = "apx-qwen-identity.md"
	identity         = "You are Qwen Code, a command-line agent for software engineering.\n\n"
)

// addSystemPrompt gives qwen the system prompt in a file, on every turn, since qwen does not store it. Where the file could be
// lost, it tells that the text has to go in front of the prompt. qwen's flag for it would show it to every user of the machine.
func addSystemPrompt(command *sdk.Command, c sdk.Context, r sdk.Request) (isPlaced bool) {
	if inheritedIdentity(c) {
		command.SetEnv[identityVariable] = ""
	}
	if r.SystemPrompt == "" {
		return true
	}
	if mayLoseIdentity(c, r) {
		return false
	}
	command.Files[identityFile] = []byte(identity + r.SystemPrompt)
	command.SetEnv[identityVariable] = filepath.Join(c.RunDir, identityFile)
	return true
}

// historyHasSystemPrompt tells whether an earlier turn had it in front of the prompt.
func historyHasSystemPrompt(ctx context.Context, c sdk.Context, r sdk.Request) (found bool) {
	start, _, _ := strings.Cut(r.SystemPrompt, "@") // qwen changes the text around each of these.
	// If the transcript cannot be read, the system prompt is only sent once more.
	_ = Runtime{}.ReadTranscript(ctx, c, transcriptPath(c, r.SessionID), func(m sdk.Message) {
		found = found || m.Role == sdk.RoleUser && strings.Contains(m.Text, strings.TrimSpace(start))
	})
	return found
}

// inheritedIdentity tells that this run is inside another, whose system prompt is not for it.
func inheritedIdentity(c sdk.Context) bool {
	return filepath.Base(c.Env[identityVariable]) == identityFile
}

// mayLoseIdentity looks for what may keep the file from the model: a system prompt of the user's own, or a container that lacks the file.
// A mere mention counts, since a wrong guess the other way would lose the system prompt in silence.
func mayLoseIdentity(c sdk.Context, r sdk.Request) bool {
	for _, arg := range r.ExtraArgs {
		flag, _, _ := strings.Cut(arg, "=")
		if slices.Contains([]string{"--system-prompt", "--sandbox", "-s"}, flag) {
			return true
		}
	}
	variables := []string{"QWEN_SYSTEM_MD", "QWEN_SANDBOX", identityVariable}
	for _, name := range variables {
		if c.Env[name] != "" && (name != identityVariable || !inheritedIdentity(c)) {
			return true
		}
	}
	for _, path := range settingsFiles(c, r) {
		content, _ := settings.Read(path) // what apx cannot read, qwen cannot either
		for _, word := range append(variables, `"sandbox"`) {
			if bytes.Contains(content, []byte(word)) {
				return true
			}
		}
	}
	return false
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
