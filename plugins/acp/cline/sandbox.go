package cline

import (
	"context"

	"github.com/apx-runtimes/apx/plugins/acp/internal/client"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/settings"
)

func (Runtime) SandboxNeeds(_ context.Context, c sdk.Context, _ sdk.NeedsRequest) (sdk.Needs, error) {
	list := needs.New(c)
	list.AddHome(homeFolder(c), "rules", "skills", "workflows", "agents", "hooks", "plugins")
	list.AddHome(dataFolder(c), "settings/cline_mcp_settings.json")
	list.Read = append(list.Read, needs.Paths(c.Env["HOME"], "Documents/Cline", ".agents/skills", ".agents/AGENTS.md")...)
	// Not the file itself, which also has the address that the key is sent to.
	list.Copy = []string{settingsFile(c, "providers.json")}
	list.WriteDirs = needs.Paths(dataFolder(c), "sessions")
	list.AddVariables("CLINE_API_KEY", "CLINE_PROVIDER", "CLINE_MODEL", "CLINE_DIR", "CLINE_DATA_DIR", "CLINE_NO_AUTO_UPDATE")
	var saved struct{ Providers client.Object }
	if err := settings.ReadJSON(settingsFile(c, "providers.json"), &saved); err != nil {
		return sdk.Needs{}, err
	}
	name := c.Env["CLINE_PROVIDER"]
	addresses := needs.Strings(saved.Providers[name], "baseUrl")
	list.AddHosts(addresses...)
	if len(addresses) == 0 && !list.AddProvider(name) {
		list.AddHosts("api.cline.bot")
	}
	if saved.Providers["openai-codex"] != nil && (name == "" || name == "openai-codex") {
		list.AddHosts("chatgpt.com", "auth.openai.com")
	}
	return list.Needs, nil
}
