package claudecode

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"unicode/utf16"

	"github.com/apx-runtimes/apx/plugins/internal/claudefamily"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// variables leave out ANTHROPIC_ADMIN_KEY, and what a Claude Code around apx has set for its own commands.
var variables = []string{
	"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BETAS", "ANTHROPIC_CUSTOM_*", "ANTHROPIC_MODEL", "ANTHROPIC_DEFAULT_*",
	"ANTHROPIC_SMALL_FAST_*", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_*", "CLAUDE_CODE_SKIP_*", "CLAUDE_CODE_MAX_*",
	"CLAUDE_CODE_DISABLE_*", "CLAUDE_CODE_EFFORT_LEVEL", "CLAUDE_CODE_SUBAGENT_MODEL", "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE",
	"API_TIMEOUT_MS", "BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_*", "MAX_THINKING_TOKENS", "MAX_MCP_OUTPUT_TOKENS", "MCP_TIMEOUT", "MCP_TOOL_TIMEOUT",
	"DISABLE_PROMPT_CACHING*",
}

func (Runtime) SandboxNeeds(_ context.Context, c sdk.Context, r sdk.NeedsRequest) (sdk.Needs, error) {
	list := needs.New(c)
	list.AddHome(home(c), "settings.json", "CLAUDE.md", "rules", "agents", "commands", "skills", "hooks", "output-styles", "plugins")
	list.Copy = []string{configPath(c)}
	addSessions(list, c, r.SessionID)
	if err := addSettings(list, c); err != nil {
		return sdk.Needs{}, err
	}
	list.AddVariables(variables...)
	list.AddPathVariables("CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY")
	err := addCredentials(list, c)
	return list.Needs, err
}

// addCredentials leaves the login out where Claude Code would use a key, unless the logins of MCP servers are in the same file.
func addCredentials(list *needs.List, c sdk.Context) error {
	var config struct{ PrimaryAPIKey string }
	var stored struct{ MCPOAuth map[string]any }
	loginFile := filepath.Join(home(c), ".credentials.json")
	if err := settings.ReadJSON(configPath(c), &config); err != nil {
		return err
	}
	_ = settings.ReadJSON(loginFile, &stored) // Claude Code also does without a damaged one.
	keys := []string{list.Env["ANTHROPIC_API_KEY"], list.Env["ANTHROPIC_AUTH_TOKEN"]}
	if !subscribed(c) {
		keys = append(keys, config.PrimaryAPIKey)
	}
	url := cmp.Or(list.Env["ANTHROPIC_BASE_URL"], "https://api.anthropic.com")
	// Only the CLI itself can show a client's certificate.
	hasKey := cloudProvider(list.Env) == "" && list.Env["CLAUDE_CODE_CLIENT_CERT"] == "" && list.AddKeys(url, keys...)
	if hasKey {
		list.AddVariables("ANTHROPIC_BASE_URL")
		list.AddHosts(url)
		list.Set("ANTHROPIC_BASE_URL", url)
		list.HideKeys(config.PrimaryAPIKey, list.Env["CLAUDE_CODE_OAUTH_TOKEN"])
	} else {
		addService(list, c)
	}
	if !hasKey || len(stored.MCPOAuth) > 0 {
		list.WriteFiles = []string{loginFile}
		list.Logins = append(list.Logins, sdk.Login{File: loginFile, RenewalHosts: []string{"platform.claude.com"}})
	}
	return nil
}

// addSessions opens one project's sessions, but not the memory among them, which later sessions would obey.
func addSessions(list *needs.List, c sdk.Context, sessionID string) {
	folders := []string{sessionFolder(c, c.Dir)}
	if path := transcriptPath(c, sessionID); path != "" {
		folders = append(folders, filepath.Dir(path))
	}
	for _, folder := range folders {
		list.WriteDirs = append(list.WriteDirs, folder)
		list.AddReadOnlyFolder(filepath.Join(folder, "memory"))
	}
	checkout := claudesRoot(c)
	list.Read = append(list.Read, filepath.Join(sessionFolder(c, checkout), "memory"))
}

// sessionFolder has a hash in place of a long name's end, as Claude Code computes it.
func sessionFolder(c sdk.Context, dir string) string {
	const maxName = 200
	dir = settings.RealPath(dir)
	name := claudefamily.FolderName(dir)
	if len(name) > maxName {
		var hash int32
		for _, unit := range utf16.Encode([]rune(dir)) {
			hash = hash*31 + int32(unit)
		}
		name = name[:maxName] + "-" + strconv.FormatInt(max(int64(hash), -int64(hash)), 36)
	}
	return filepath.Join(home(c), "projects", name)
}

func addSettings(list *needs.List, c sdk.Context) error {
	for _, path := range []string{filepath.Join(home(c), "settings.json"), "/etc/claude-code/managed-settings.json"} {
		var found struct{ Env map[string]any }
		if err := settings.ReadJSON(path, &found); err != nil {
			return err
		}
		for name, value := range found.Env {
			list.Env[name] = fmt.Sprint(value)
		}
	}
	var config struct {
		MCPServers any
		Projects   map[string]struct{ MCPServers any }
	}
	if err := settings.ReadJSON(configPath(c), &config); err != nil {
		return err
	}
	list.AddServers(config.MCPServers, "url")
	list.AddServers(config.Projects[claudesRoot(c)].MCPServers, "url")
	return nil
}

func addService(list *needs.List, c sdk.Context) {
	switch cloudProvider(list.Env) {
	case "BEDROCK":
		list.AddBedrock()
		list.AddURLVariables("ANTHROPIC_BEDROCK_BASE_URL")
	case "VERTEX":
		list.AddVertex()
		list.AddVariables("ANTHROPIC_VERTEX_PROJECT_ID")
		list.AddURLVariables("ANTHROPIC_VERTEX_BASE_URL")
	case "FOUNDRY":
		list.AddVariables("ANTHROPIC_FOUNDRY_*")
		if !list.AddURLVariables("ANTHROPIC_FOUNDRY_BASE_URL") {
			list.AddHosts(list.Env["ANTHROPIC_FOUNDRY_RESOURCE"] + ".services.ai.azure.com")
		}
	default:
		if !list.AddURLVariables("ANTHROPIC_BASE_URL") || subscribed(c) {
			list.AddHosts("api.anthropic.com", "platform.claude.com") // the second renews a login
		}
	}
}

// fitSandbox tells Claude Code that it is confined, which lets root have full permission, and stops the traffic that would be refused.
func fitSandbox(command *sdk.Command, level sdk.Permission) {
	command.SetEnv["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
	command.SetEnv["ENABLE_CLAUDEAI_MCP_SERVERS"] = "false" // an account's connectors reach its mail and files
	if level == sdk.Full {
		command.SetEnv["IS_SANDBOX"] = "1"
	}
}
