package opencode

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/plugins/internal/opencodefamily"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// ownHosts are those of the providers that only OpenCode has, or has a login for.
var ownHosts = map[string][]string{
	"opencode":       {"opencode.ai"},
	"opencode-go":    {"opencode.ai"},
	"github-copilot": {"api.githubcopilot.com", "api.github.com"},
}

// ownURLs are those of the first two, which take a key.
var ownURLs = map[string]string{"opencode": "https://opencode.ai/zen/v1", "opencode-go": "https://opencode.ai/zen/go/v1"}

func (Runtime) SandboxNeeds(_ context.Context, c sdk.Context, r sdk.NeedsRequest) (sdk.Needs, error) {
	list := needs.New(c)
	list.AddHome(xdgFolder(c, "XDG_DATA_HOME", ".local/share"))
	list.AddHome(xdgFolder(c, "XDG_STATE_HOME", ".local/state"), "model.json")
	list.AddHome(cacheFolder(c), "models.json", "packages")
	list.Copy = []string{loginFile(c)}
	list.Read = append(list.Read, needs.Paths(c.Env["HOME"], ".claude/CLAUDE.md", ".claude/skills", ".agents/skills")...)
	for _, folder := range settingsFolders(c) {
		addSettingsFolder(list, folder)
	}
	list.AddVariables(inlineConfig, "OPENCODE_AUTH_CONTENT", "OPENCODE_PERMISSION", "OPENCODE_PURE", "OPENCODE_CONFIG_DIR",
		"OPENCODE_DISABLE_*", "OPENCODE_ENABLE_*", "OPENCODE_EXPERIMENTAL*")
	list.AddPathVariables("OPENCODE_CONFIG", "OPENCODE_MODELS_PATH")
	layers, err := userLayers(c)
	if err != nil {
		return sdk.Needs{}, err
	}
	for _, layer := range layers {
		list.AddServers(layer["mcp"], "url")
		list.Read = append(list.Read, includedFiles(c, layer)...)
	}
	if err := addServices(list, c, layers, r); err != nil {
		return sdk.Needs{}, err
	}
	return list.Needs, nil
}

// settingsFolders are those that OpenCode will find or make.
func settingsFolders(c sdk.Context) []string {
	folders := slices.DeleteFunc(userFolders(c), func(folder string) bool {
		return folder == filepath.Join(c.Env["HOME"], ".opencode") && !settings.Exists(folder)
	})
	for _, folder := range settings.RepositoryFolders(c) {
		own := filepath.Join(folder, ".opencode")
		if info, err := os.Lstat(own); err == nil && info.IsDir() {
			folders = append(folders, own)
		}
	}
	return folders
}

// addSettingsFolder leaves room for a .gitignore, since OpenCode does not start where it can neither find one nor write one.
func addSettingsFolder(list *needs.List, folder string) {
	if settings.IsPlainFile(filepath.Join(folder, ".gitignore")) {
		list.Read = append(list.Read, folder)
		return
	}
	list.AddHome(folder)
	list.Read = append(list.Read, sdk.FindFiles(folder, "*")...)
}

func xdgFolder(c sdk.Context, variable, underHome string) string {
	return filepath.Join(settings.Home(c, variable, underHome), "opencode")
}

func cacheFolder(c sdk.Context) string { return xdgFolder(c, "XDG_CACHE_HOME", ".cache") }

func loginFile(c sdk.Context) string {
	return filepath.Join(xdgFolder(c, "XDG_DATA_HOME", ".local/share"), "auth.json")
}

func userLayers(c sdk.Context) ([]map[string]any, error) {
	var layers []map[string]any
	for _, file := range userFiles(c) {
		var layer map[string]any
		if err := settings.ReadJSON(file, &layer); err != nil {
			return nil, err
		}
		layers = append(layers, layer)
	}
	var inline map[string]any
	if err := settings.DecodeJSON(inlineConfig, []byte(c.Env[inlineConfig]), &inline); err != nil {
		return nil, err
	}
	return append(layers, inline), nil
}

// includedFiles are those that the settings name as {file:PATH}, without which OpenCode does not start.
func includedFiles(c sdk.Context, layer map[string]any) []string {
	var paths []string
	for _, match := range regexp.MustCompile(`\{file:(~?)(/[^}]+)\}`).FindAllStringSubmatch(fmt.Sprint(layer), -1) {
		if match[1] == "~" {
			paths = append(paths, filepath.Join(c.Env["HOME"], match[2]))
		} else {
			paths = append(paths, match[2])
		}
	}
	return paths
}

// addServices adds the providers of the models that the user names. If they name none, OpenCode may choose any that has a key.
func addServices(list *needs.List, c sdk.Context, layers []map[string]any, r sdk.NeedsRequest) error {
	var logins map[string]opencodefamily.Credential
	if err := settings.ReadJSON(loginFile(c), &logins); err != nil {
		return err
	}
	models := settings.FlagValues(r.ExtraArgs, "--model", "-m")
	if r.Model != "" {
		models = []string{r.Model}
	}
	isChosen := len(models) > 0
	var configured []string
	for _, layer := range layers {
		isChosen = isChosen || layer["model"] != nil
		models = append(models, needs.Strings(layer, "model", "small_model")...)
		providers, _ := layer["provider"].(map[string]any)
		configured = slices.AppendSeq(configured, maps.Keys(providers))
	}
	var names []string
	for _, model := range models {
		name, _, _ := strings.Cut(model, "/")
		names = append(names, name)
	}
	if !isChosen {
		names = slices.Concat(names, list.ProvidersWithKeys(), configured, slices.Collect(maps.Keys(logins)), []string{"opencode"})
	}
	slices.Sort(names)
	var providers []opencodefamily.Provider
	for _, name := range slices.Compact(names) {
		providers = append(providers, addService(list, c, layers, name))
		if name == "openai" && logins[name].Type == "oauth" {
			list.AddHosts("chatgpt.com")
		}
	}
	return opencodefamily.Account{Layers: layers, Inline: inlineConfig, LoginFile: loginFile(c), Stored: logins}.AddCredentials(list, providers)
}

func addService(list *needs.List, c sdk.Context, layers []map[string]any, name string) opencodefamily.Provider {
	for _, layer := range layers {
		providers, _ := layer["provider"].(map[string]any)
		list.AddServers(providers[name], "baseURL", "api", "endpoint")
		list.AddVariables(needs.Strings(providers[name], "env")...)
	}
	if hosts, found := ownHosts[name]; found {
		list.AddVariables("OPENCODE_API_KEY")
		list.AddHosts(hosts...)
		if url, hasKey := ownURLs[name]; hasKey {
			return opencodefamily.Provider{Name: name, URL: url, KeyVariables: []string{"OPENCODE_API_KEY"}}
		}
	} else if !list.AddProvider(name) {
		return addFromCatalog(list, c, name)
	}
	return opencodefamily.Provider{Name: name}
}

// addFromCatalog goes by the list of providers that OpenCode has downloaded. It is megabytes long, so it is the last resort.
func addFromCatalog(list *needs.List, c sdk.Context, name string) opencodefamily.Provider {
	var catalog map[string]struct {
		API string
		Env []string
	}
	// Without it, the run names the host that it was refused.
	_ = settings.ReadJSON(filepath.Join(cacheFolder(c), "models.json"), &catalog)
	list.AddVariables(catalog[name].Env...)
	list.AddServers(map[string]any{"api": catalog[name].API}, "api")
	return opencodefamily.Provider{Name: name, URL: catalog[name].API, KeyVariables: slices.DeleteFunc(catalog[name].Env, isNoKey)}
}

// isNoKey is for a variable of the catalog, which lists those of accounts and regions too.
func isNoKey(name string) bool {
	return !strings.HasSuffix(name, "KEY") && !strings.HasSuffix(name, "TOKEN")
}

// fitSandbox stops the downloads that the sandbox would refuse.
func fitSandbox(command *sdk.Command) {
	for _, name := range []string{"OPENCODE_DISABLE_AUTOUPDATE", "OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_LSP_DOWNLOAD"} {
		command.SetEnv[name] = "1"
	}
}
