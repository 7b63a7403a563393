package copilot

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// SandboxNeeds leaves out GH_TOKEN and GITHUB_TOKEN, which are for much more than a model.
func (Runtime) SandboxNeeds(_ context.Context, c sdk.Context, r sdk.NeedsRequest) (sdk.Needs, error) {
	home := homeFolder(c)
	list := needs.New(c)
	list.AddHome(home, "copilot-instructions.md", "instructions", "agents", "skills", "hooks", "extensions", "installed-plugins",
		"mcp-config.json", "lsp-config.json", "permissions-config.json")
	list.Copy = needs.Paths(home, "config.json", "settings.json")
	list.WriteDirs = needs.Paths(home, "session-state")
	// The program that it has unpacked there, which otherwise takes seconds at each start.
	list.AddHome(filepath.Join(settings.Home(c, "XDG_CACHE_HOME", ".cache"), "copilot"), "pkg")
	if r.GuardsPaths {
		list.Guard = slices.Concat(list.Guard, protected, []string{".github/copilot"})
	} else {
		list.Guard = append(list.Guard, ".github")
	}
	list.AddVariables("COPILOT_*", "GH_HOST")
	if !list.AddURLVariables("COPILOT_PROVIDER_BASE_URL") {
		list.AddHosts("api.github.com", "*.githubcopilot.com")
	} else if list.AddKeyVariables(c.Env["COPILOT_PROVIDER_BASE_URL"], "COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN") {
		var config struct{ CopilotTokens map[string]string }
		_ = settings.ReadJSON(filepath.Join(home, "config.json"), &config) // Copilot reports a damaged one itself.
		list.HideKeys(append(slices.Collect(maps.Values(config.CopilotTokens)), c.Env["COPILOT_GITHUB_TOKEN"])...)
	}
	var servers any
	if err := settings.ReadJSON(filepath.Join(home, "mcp-config.json"), &servers); err != nil {
		return sdk.Needs{}, err
	}
	list.AddServers(servers, "url")
	return list.Needs, nil
}
