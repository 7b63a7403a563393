package kilo

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/plugins/acp/internal/client"
	"github.com/apx-runtimes/apx/plugins/internal/opencodefamily"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/settings"
)

func (Runtime) SandboxNeeds(_ context.Context, c sdk.Context, r sdk.NeedsRequest) (sdk.Needs, error) {
	data := ownFolder(c, "XDG_DATA_HOME", ".local/share")
	list := needs.New(c)
	list.AddHome(data)
	list.AddHome(ownFolder(c, "XDG_STATE_HOME", ".local/state"), "model.json")
	list.AddHome(ownFolder(c, "XDG_CACHE_HOME", ".cache"), "models.json", "packages")
	list.Copy = needs.Paths(data, "auth.json")
	// It migrates its settings at a first start.
	list.Copy = append(list.Copy, configFiles(userFolders(c)[0])...)
	// It writes this file into its settings folder at a first start, and fails if it cannot.
	list.Seeds = map[string]string{filepath.Join(userFolders(c)[0], ".gitignore"): "node_modules\npackage.json\npackage-lock.json\n.gitignore"}
	list.Read = slices.Concat(list.Read, userFolders(c), needs.Paths(c.Env["HOME"], ".claude/CLAUDE.md", ".claude/skills", ".agents/skills"))
	list.AddVariables(inlineVariable, "KILO_AUTH_CONTENT", "KILO_PERMISSION", "KILO_PURE", "KILO_CONFIG_DIR",
		"KILO_DISABLE_*", "KILO_ENABLE_*", "KILO_EXPERIMENTAL*")
	list.AddPathVariables("KILO_CONFIG", "KILO_MODELS_PATH")
	layers, err := readLayers(c)
	if err != nil {
		return sdk.Needs{}, err
	}
	var models []string
	for _, layer := range layers {
		list.AddServers(layer["mcp"], "url")
		models = append(models, needs.Strings(layer, "model", "small_model")...)
	}
	if r.Model != "" {
		models = append(models, r.Model)
	}
	if len(models) == 0 { // so it may choose any provider that has a key
		models = append(list.ProvidersWithKeys(), "kilo")
	}
	var providers []opencodefamily.Provider
	for _, model := range models {
		name, _, _ := strings.Cut(model, "/")
		providers = append(providers, addService(list, layers, name))
	}
	account := opencodefamily.Account{Layers: layers, Inline: inlineVariable, LoginFile: filepath.Join(data, "auth.json")}
	if err := settings.ReadJSON(account.LoginFile, &account.Stored); err != nil {
		return sdk.Needs{}, err
	}
	err = account.AddCredentials(list, providers)
	return list.Needs, err
}

func addService(list *needs.List, layers []client.Object, name string) opencodefamily.Provider {
	for _, layer := range layers {
		providers, _ := layer["provider"].(client.Object)
		list.AddServers(providers[name], "baseURL", "api", "endpoint")
		list.AddVariables(needs.Strings(providers[name], "env")...)
	}
	list.AddProvider(name)
	if name == "kilo" {
		list.AddVariables("KILO_API_KEY", "KILO_ORG_ID")
		list.AddHosts("api.kilo.ai")
		return opencodefamily.Provider{Name: name, KeyVariables: []string{"KILO_API_KEY"}} // Its account is used at more addresses than the model's.
	}
	return opencodefamily.Provider{Name: name}
}
