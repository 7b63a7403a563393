package claudecode

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/apx-runtimes/apx/plugins/internal/prompt"
	"github.com/apx-runtimes/apx/plugins/internal/settings"
	"github.com/apx-runtimes/apx/sdk"
)

const systemFile = "claude-system.md"

func confine(command *sdk.Command, c sdk.Context, r sdk.Request) error {
	switch r.Permission {
	case sdk.Full:
		if os.Geteuid() == 0 && c.Env["IS_SANDBOX"] != "1" {
			return errors.New("claude refuses full permission as root; use --permission edit, or set IS_SANDBOX=1 in a throwaway container")
		}
		command.Args = append(command.Args, "--permission-mode", "bypassPermissions")
		return nil
	case sdk.Edit:
		command.Args = append(command.Args, "--permission-mode", "acceptEdits", "--allowedTools", "Bash("+prompt.CloseCommand+" *)")
		if trusted(c) {
			return nil
		}
	default:
		// An allow rule beats dontAsk, so the other tools must not exist.
		command.Args = append(command.Args, "--permission-mode", "dontAsk", "--tools", "Read,Glob,Grep",
			"--strict-mcp-config", "--settings", `{"disableAllHooks":true,"autoMemoryEnabled":false}`)
	}
	return skipProjectSettings(command, c, r)
}

// trusted tells whether the user has accepted Claude Code's own trust dialog in this folder.
func trusted(c sdk.Context) bool {
	var config struct {
		Projects map[string]struct{ HasTrustDialogAccepted bool }
	}
	err := settings.ReadJSON(filepath.Join(settings.Home(c, "CLAUDE_CONFIG_DIR", ""), ".claude.json"), &config)
	return err == nil && config.Projects[settings.RealPath(c.Dir)].HasTrustDialogAccepted
}

// skipProjectSettings keeps out a repository's hooks, MCP servers and apiKeyHelper, which -p runs
// without asking. That also drops its instructions, so they are put back.
func skipProjectSettings(command *sdk.Command, c sdk.Context, r sdk.Request) error {
	command.Args = append(command.Args, "--setting-sources", "user", "--add-dir", c.Dir)
	command.SetEnv = map[string]string{"CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1"}
	if settings.Exists(filepath.Join(c.Dir, "CLAUDE.md")) {
		return nil
	}
	instructions, err := prompt.Instructions(c, "AGENTS.md")
	if instructions != "" {
		command.Files = map[string][]byte{systemFile: []byte(r.SystemPrompt + instructions)}
	}
	return err
}
