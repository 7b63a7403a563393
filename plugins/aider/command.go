package aider

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/plugins/internal/prompt"
	"github.com/apx-runtimes/apx/plugins/internal/settings"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	messageFile  = "aider-message.md"
	exchangeFile = "aider-exchanges.log"
)

// BuildArgs names the session itself, since aider has no ids: the id is kept as the state, and names the history file.
func (Runtime) BuildArgs(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	id := r.UUID
	args := []string{"--no-auto-commits", "--no-dirty-commits"}
	if r.Mode != sdk.ModeNew {
		id = r.SessionID
		if transcriptPath(c, id) == "" { // aider would start afresh and say nothing
			return sdk.Command{}, fmt.Errorf("the chat history of session %s is gone; start a new session with apx run", id)
		}
		args = append(args, "--restore-chat-history")
	}
	args = append(args, "--chat-history-file", filepath.Join(c.SessionDir, fmt.Sprintf(historyFile, id)))
	if r.Mode == sdk.ModeInteractive {
		return sdk.Command{Args: append(args, r.ExtraArgs...)}, nil
	}
	if err := errors.Join(prompt.Check(r), refuseOneShotSettings(c)); err != nil {
		return sdk.Command{}, err
	}
	args = append(args,
		"--message-file", filepath.Join(c.RunDir, messageFile), "--llm-history-file", filepath.Join(c.RunDir, exchangeFile),
		"--input-history-file", os.DevNull, "--no-pretty", "--no-fancy-input",
		// --yes-always would agree to each of these.
		"--yes-always", "--no-gitignore", "--no-check-update", "--no-analytics", "--no-show-release-notes",
		"--no-show-model-warnings", "--no-detect-urls", "--no-suggest-shell-commands",
		// A repository's settings could name a command for each of these.
		"--no-auto-lint", "--no-auto-test", "--no-notifications", "--load", os.DevNull,
	)
	if !slices.ContainsFunc(append(settings.Folders(c), c.Env["HOME"]), isRepository) {
		args = append(args, "--no-git") // or it runs git init
	}
	env := map[string]string{"COLUMNS": "10000", "BROWSER": "true", "PYTHONUNBUFFERED": "1"}
	if r.Permission == sdk.ReadOnly {
		// The repository map keeps a cache in the project, and with no git identity aider writes one to .git/config.
		args = append(args, "--chat-mode", "ask", "--dry-run", "--map-tokens", "0")
		env["GIT_CONFIG_PARAMETERS"] = strings.TrimSpace(c.Env["GIT_CONFIG_PARAMETERS"] + " 'user.name=apx' 'user.email=apx@localhost'")
	}
	return sdk.Command{
		Args: append(args, r.ExtraArgs...), SetEnv: env, State: []byte(id),
		Files: map[string][]byte{messageFile: []byte(strings.ToValidUTF8(r.InlinePrompt(), "\uFFFD"))},
	}, nil
}

// isRepository wants more than a .git folder, since a sandbox can leave an empty one. In a worktree .git is a file.
func isRepository(folder string) bool {
	git := filepath.Join(folder, ".git")
	return settings.PlainFile(git) || settings.Exists(filepath.Join(git, "HEAD"))
}

// refuseOneShotSettings looks for the settings that make aider run a command or commit, and that no flag undoes.
func refuseOneShotSettings(c sdk.Context) error {
	for _, folder := range append(settings.Folders(c), c.Env["HOME"]) {
		for _, name := range []string{".aider.conf.yml", ".env"} {
			file := filepath.Join(folder, name)
			keys, err := settings.Keys(file)
			if err != nil {
				return err
			}
			for _, key := range keys {
				if slices.Contains([]string{"lint", "test", "commit", "AIDER_LINT", "AIDER_TEST", "AIDER_COMMIT"}, key) {
					return fmt.Errorf("%s sets %s, which aider obeys at any permission level; remove it", file, key)
				}
			}
		}
	}
	return nil
}
