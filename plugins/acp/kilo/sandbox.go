package kilo

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/plugins/acp/internal/client"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
)

func (Runtime) SandboxNeeds(_ context.Context, c sdk.Context, r sdk.NeedsRequest) (sdk.Needs, error) {
	data := ownFolder(c, "XDG_DATA_HOME", ".local/share")
	list := needs.New(c)
	list.AddHome(data)
	list.AddHome(ownFolder(c, "XDG_STATE_HOME", ".local/state"), "model.json")
	list.AddHome(ownFolder(c, "XDG_CACHE_HOME", ".cache"), "models.json", "packages")
	// Not the file itself: an entry there can name a server, whose settings and plugins Kilo then loads at every start.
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
		list.AddProvidersWithKeys()
		models = []string{"kilo"}
	}
	for _, model := range models {
		name, _, _ := strings.Cut(model, "/")
		addService(list, layers, name)
	}
	return list.Needs, nil
}

func addService(list *needs.List, layers []client.Object, name string) {
	for _, layer := range layers {
		providers, _ := layer["provider"].(client.Object)
		list.AddServers(providers[name], "baseURL", "api", "endpoint")
		list.AddVariables(needs.Strings(providers[name], "env")...)
	}
	list.AddProvider(name)
	if name == "kilo" {
		list.AddVariables("KILO_API_KEY", "KILO_ORG_ID")
		list.AddHosts("api.kilo.ai")
	}
}
