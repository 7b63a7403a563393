package cline

import (
	"cmp"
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
	list.Copy = []string{settingsFile(c, "providers.json")}
	list.WriteDirs = needs.Paths(dataFolder(c), "sessions")
	list.AddVariables("CLINE_API_KEY", "CLINE_PROVIDER", "CLINE_MODEL", "CLINE_DIR", "CLINE_DATA_DIR", "CLINE_NO_AUTO_UPDATE")
	var saved client.Object
	if err := settings.ReadJSON(settingsFile(c, "providers.json"), &saved); err != nil {
		return sdk.Needs{}, err
	}
	providers, _ := saved["providers"].(client.Object)
	name := c.Env["CLINE_PROVIDER"]
	addresses := needs.Strings(providers[name], "baseUrl")
	list.AddHosts(addresses...)
	if len(addresses) == 0 && !list.AddProvider(name) {
		list.AddHosts("api.cline.bot")
	}
	if providers["openai-codex"] != nil && (name == "" || name == "openai-codex") {
		list.AddHosts("chatgpt.com", "auth.openai.com")
	}
	addCredentials(list, c, saved, name)
	return list.Needs, nil
}

// addCredentials keeps only the tokens of a login, since the file also has the address that a key is sent to.
func addCredentials(list *needs.List, c sdk.Context, saved client.Object, name string) {
	file := settingsFile(c, "providers.json")
	providers, _ := saved["providers"].(client.Object)
	known := needs.ProviderNamed(name)
	keys := append(needs.Strings(providers[name], "apiKey"), c.Env["CLINE_API_KEY"])
	for _, variable := range known.KeyVariables {
		keys = append(keys, c.Env[variable])
	}
	url := cmp.Or(append(needs.Strings(providers[name], "baseUrl"), known.URL)...)
	if url == "" || !list.AddKeys(url, keys...) {
		list.Logins = append(list.Logins, sdk.Login{File: file, Fields: []string{"accessToken", "refreshToken", "expiresAt"}, RenewalHosts: []string{"auth.openai.com"}})
		return
	}
	list.HideKeys(needs.Strings(providers, "apiKey", "accessToken", "refreshToken")...)
	var changed any = saved
	if providers[name] == nil {
		entry := client.Object{"settings": client.Object{"provider": name}, "updatedAt": "2026-01-01T00:00:00.000Z", "tokenSource": "manual"}
		changed = needs.With(needs.With(changed, 1, "version"), entry, "providers", name)
	}
	list.Replace(file, client.Encode(needs.With(changed, url, "providers", name, "settings", "baseUrl")))
}
