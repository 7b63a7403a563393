package codex

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// sandboxArgs stop the traffic that the sandbox would refuse, and an account's connectors, which reach its mail and files.
var sandboxArgs = []string{"-c", "analytics.enabled=false", "-c", "features.apps=false", "-c", "features.plugins=false"}

// SandboxNeeds keeps none of the databases, which hold memories and queued work. Codex builds them again from the sessions that it sees.
func (Runtime) SandboxNeeds(_ context.Context, c sdk.Context, r sdk.NeedsRequest) (sdk.Needs, error) {
	list := needs.New(c)
	list.AddHome(home(c), "AGENTS.md", "AGENTS.override.md", "rules", "skills", "agents", "prompts", "hooks.json", "hooks")
	list.Read = slices.Concat(list.Read, sdk.FindFiles(home(c), "*config.toml"), needs.Paths(c.Env["HOME"], ".agents/skills"))
	list.Copy = needs.Paths(home(c), "models_cache.json", "installation_id")
	list.WriteDirs = sessionFolders(c, r.SessionID, time.Now())
	list.AddVariables("CODEX_HOME", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN")
	list.AddPathVariables("CODEX_CA_CERTIFICATE")
	if err := list.AddDotEnv(filepath.Join(home(c), ".env"), ""); err != nil {
		return sdk.Needs{}, err
	}
	layers, err := userLayers(c, r.ExtraArgs)
	if err != nil {
		return sdk.Needs{}, err
	}
	addService(list, c, layers, r.ExtraArgs)
	for _, layer := range layers {
		list.AddServers(layer["mcp_servers"], "url")
		list.AddVariables(needs.Strings(layer["mcp_servers"], "bearer_token_env_var", "env_vars")...)
		for _, path := range needs.Strings(layer, "model_instructions_file", "model_catalog_json") {
			if filepath.IsLocal(path) {
				path = filepath.Join(home(c), path)
			}
			list.Read = append(list.Read, path)
		}
	}
	list.HideOtherProviders()
	for _, layer := range layers {
		list.HideKeys(needs.Strings(layer["model_providers"], "experimental_bearer_token")...)
	}
	return list.Needs, nil
}

// sessionFolders are those of one or two days. With all of them, each start would take time for every session that the user ever had.
func sessionFolders(c sdk.Context, threadID string, now time.Time) []string {
	if path := transcriptPath(c, threadID); path != "" {
		return []string{filepath.Dir(path)}
	}
	// Codex starts later than this, as after a setup, and goes by the local date.
	first := now
	last := now.Add(24 * time.Hour)
	zone, err := localZone(c.Env)
	if err != nil {
		zone = time.UTC
		first = now.Add(-24 * time.Hour)
	}
	var folders []string
	for _, day := range []time.Time{first, now, last} {
		folders = append(folders, filepath.Join(home(c), "sessions", day.In(zone).Format("2006/01/02")))
	}
	return slices.Compact(folders)
}

// userLayers are the settings of the machine, of the user and of their arguments. A later one wins.
func userLayers(c sdk.Context, args []string) ([]map[string]any, error) {
	files := []string{"/etc/codex/config.toml", filepath.Join(home(c), "config.toml")}
	for _, profile := range settings.FlagValues(args, "--profile", "-p") {
		files = append(files, filepath.Join(home(c), profile+".config.toml"))
	}
	var layers []map[string]any
	for _, file := range files {
		data, err := settings.Read(file)
		if err != nil {
			return nil, err
		}
		var layer map[string]any
		if err := toml.Unmarshal(data, &layer); err != nil {
			return nil, fmt.Errorf("cannot tell which servers %s names; fix it: %w", file, err)
		}
		layers = append(layers, layer)
	}
	for _, override := range settings.FlagValues(args, "--config", "-c") {
		layers = append(layers, parseOverride(override))
	}
	return layers, nil
}

// parseOverride takes a value that is not TOML for plain text, as codex does.
func parseOverride(override string) map[string]any {
	var layer map[string]any
	if toml.Unmarshal([]byte(override), &layer) == nil {
		return layer
	}
	key, value, _ := strings.Cut(override, "=")
	_ = toml.Unmarshal([]byte(key+"="+tomlString(value)), &layer) // codex reports a bad key itself
	return layer
}

// addService adds only the provider that is in use.
func addService(list *needs.List, c sdk.Context, layers []map[string]any, args []string) {
	name := lastOf(layers, "model_provider", "openai")
	if slices.Contains(args, "--oss") {
		name = lastOf(layers, "oss_provider", "ollama")
	}
	for _, local := range settings.FlagValues(args, "--local-provider") {
		name = local
	}
	usesLogin := name == "openai"
	var url string
	var keys []string
	for _, layer := range layers {
		providers, _ := layer["model_providers"].(map[string]any)
		provider, _ := providers[name].(map[string]any)
		list.AddHosts(needs.Strings(provider, "base_url")...)
		url = lastOf([]map[string]any{provider}, "base_url", url)
		keys = append(keys, needs.Strings(provider, "experimental_bearer_token")...)
		for _, variable := range needs.Strings(provider, "env_key") {
			list.AddVariables(variable)
			keys = append(keys, list.Env[variable])
		}
		headers, _ := provider["env_http_headers"].(map[string]any)
		for header := range headers {
			for _, variable := range needs.Strings(headers, header) {
				list.AddVariables(variable)
				if lower := strings.ToLower(header); strings.HasSuffix(lower, "key") || strings.HasSuffix(lower, "token") {
					keys = append(keys, list.Env[variable])
				}
			}
		}
		usesLogin = usesLogin || provider["requires_openai_auth"] == true
	}
	if url != "" {
		list.AddKeys(url, keys...)
	}
	if usesLogin {
		addAccount(list, c, layers, url)
	} else {
		list.HideKeys(list.Env["CODEX_API_KEY"], list.Env["CODEX_ACCESS_TOKEN"])
	}
	if port, isLocal := map[string]string{"ollama": "11434", "lmstudio": "1234"}[name]; isLocal {
		list.AddVariables("CODEX_OSS_PORT")
		if !list.AddURLVariables("CODEX_OSS_BASE_URL") {
			list.AddHosts("localhost:" + cmp.Or(list.Env["CODEX_OSS_PORT"], port))
		}
	}
	if name == "amazon-bedrock" {
		list.AddBedrock()
	}
}

// addressVariable has OpenAI's base URL while a key for it is outside. BuildArgs makes a setting of it.
const addressVariable = "CODEX_SANDBOX_BASE_URL"

// addAccount adds the user's key for OpenAI, or else their login. url is that of another provider which takes those.
func addAccount(list *needs.List, c sdk.Context, layers []map[string]any, url string) {
	file := filepath.Join(home(c), "auth.json")
	var stored struct {
		Key    string `json:"OPENAI_API_KEY"`
		Tokens any
	}
	_ = settings.ReadJSON(file, &stored) // Codex reports a damaged one itself.
	list.AddVariables("OPENAI_ORGANIZATION", "OPENAI_PROJECT")
	configured := lastOf(layers, "openai_base_url", "")
	if list.Env["CODEX_API_KEY"] == "" && (stored.Tokens != nil || stored.Key == "") {
		list.WriteFiles = []string{file}
		list.AddLogin(sdk.Login{File: file, RenewalHosts: []string{"auth.openai.com"}})
		list.AddHosts("api.openai.com", lastOf(layers, "chatgpt_base_url", "chatgpt.com"), configured)
		return
	}
	if url == "" {
		url = cmp.Or(configured, needs.ProviderNamed("openai").URL)
		list.Set(addressVariable, url)
		list.AddHosts(url)
	}
	if !list.AddKeyVariables(url, "CODEX_API_KEY") {
		list.AddKeys(url, stored.Key)
		list.Copy = append(list.Copy, file)
	}
}

func lastOf(layers []map[string]any, key, otherwise string) string {
	for _, layer := range slices.Backward(layers) {
		if value, found := layer[key].(string); found {
			return value
		}
	}
	return otherwise
}
