package aider

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/prompt"
	"github.com/apx-runtimes/apx/sdk/runoption"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const (
	messageFile  = "aider-message.md"
	exchangeFile = "aider-exchanges.log"
	// schemaFile tells ParseResult that the run has a schema. aider does not read it.
	schemaFile = "aider-schema.json"
)

// headlessFlags are the same in every run. A flag beats every settings file.
var headlessFlags = []string{
	"--input-history-file=" + os.DevNull, "--no-pretty", "--no-fancy-input",
	// --yes-always would agree to each of these.
	"--yes-always", "--no-gitignore", "--no-check-update", "--no-analytics", "--no-show-release-notes",
	"--no-show-model-warnings", "--no-detect-urls", "--no-suggest-shell-commands",
	// With each of these a repository's settings could run a command or write a file.
	"--no-auto-lint", "--no-auto-test", "--no-notifications", "--no-gui", "--no-copy-paste", "--no-watch-files",
	"--load=", "--message=", "--apply=", "--analytics-log=", "--list-models=",
}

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
	history := filepath.Join(c.SessionDir, fmt.Sprintf(historyFile, id))
	args = append(args, "--chat-history-file", history)
	if r.Mode == sdk.ModeInteractive {
		return sdk.Command{Args: append(args, r.ExtraArgs...)}, nil
	}

	config, err := readConfig(c)
	if err != nil {
		return sdk.Command{}, err
	}
	command := headless(c, r, config)
	err = addGuard(&command, c, r, history, config.addresses)
	if err != nil {
		return sdk.Command{}, err
	}
	if len(r.Options.Schema) > 0 {
		command.Files[schemaFile] = r.Options.Schema
	}
	command.Args = slices.Concat(args, command.Args, runoption.ModelAndExtraArgs(r))
	command.State = []byte(id)
	return command, nil
}

// headless is the part of a command that sends one message at one level.
func headless(c sdk.Context, r sdk.Request, config config) sdk.Command {
	args := slices.Concat(headlessFlags, []string{
		"--message-file", filepath.Join(c.RunDir, messageFile),
		"--llm-history-file", filepath.Join(c.RunDir, exchangeFile),
		"--env-file=" + config.envFile,
	})
	if !isRepository(settings.RepositoryFolders(c)[0]) {
		args = append(args, "--no-git") // or it runs git init
	}
	if config.setsBrowser { // only then, since this flag hides the set-env of the user's own settings
		args = append(args, "--set-env=BROWSER=true")
	}
	files, warnings := prompt.TextFiles("aider", r.ReadDirs)
	for _, image := range r.Options.Images {
		files = append(files, image.Path)
	}
	if config.readsByEnv && len(files) == 0 {
		config.read = nil
	} else if config.readsByEnv {
		warnings = append(warnings, "AIDER_READ in .env is ignored when apx adds files to the chat; set read in .aider.conf.yml instead")
	}
	for _, file := range slices.Concat(config.read, files) { // one --read hides those of the settings, so they are repeated
		args = append(args, "--read="+file)
	}
	env := map[string]string{"COLUMNS": "10000", "BROWSER": "true", "PYTHONUNBUFFERED": "1"}
	if c.Sandboxed { // its model library would download a list of prices
		env["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
	}
	if r.Permission == sdk.ReadOnly {
		args = append(args, "--chat-mode", "ask", "--dry-run")
	}
	return sdk.Command{
		Args:     args,
		SetEnv:   env,
		Files:    map[string][]byte{messageFile: []byte(strings.ToValidUTF8(r.InlinePrompt(), "\uFFFD"))},
		Warnings: slices.Concat(config.warnings, warnings),
	}
}

// isRepository wants more than a .git folder, since a sandbox can leave an empty one. In a worktree .git is a file.
func isRepository(folder string) bool {
	git := filepath.Join(folder, ".git")
	return settings.IsPlainFile(git) || settings.Exists(filepath.Join(git, "HEAD"))
}
