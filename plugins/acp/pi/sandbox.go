package pi

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/plugins/acp/internal/client"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/settings"
)

func (Runtime) SandboxNeeds(_ context.Context, c sdk.Context, r sdk.NeedsRequest) (sdk.Needs, error) {
	home := homeFolder(c)
	list := needs.New(c)
	list.AddHome(home, "models.json", "trust.json", "AGENTS.md", "SYSTEM.md", "APPEND_SYSTEM.md",
		"extensions", "skills", "prompts", "npm", "git", "bin")
	list.Read = append(list.Read, needs.Paths(c.Env["HOME"], ".agents/skills")...)
	list.Copy = needs.Paths(home, "settings.json", "auth.json")
	project := strings.NewReplacer("/", "-", `\`, "-", ":", "-").Replace(strings.TrimPrefix(settings.RealPath(c.Dir), "/"))
	list.WriteDirs = []string{filepath.Join(home, "sessions", "--"+project+"--")}
	if path := settings.FindSession(filepath.Join(home, "sessions"), r.SessionID, "*/*_%s.jsonl"); path != "" {
		list.WriteDirs = append(list.WriteDirs, filepath.Dir(path))
	}
	list.AddVariables("PI_CODING_AGENT_DIR", "PI_ACP_*", "PI_TELEMETRY")
	var chosen struct{ DefaultProvider string }
	if err := settings.ReadJSON(filepath.Join(home, "settings.json"), &chosen); err != nil {
		return sdk.Needs{}, err
	}
	var own client.Object
	if err := settings.ReadJSON(filepath.Join(home, "models.json"), &own); err != nil {
		return sdk.Needs{}, err
	}
	name := chosen.DefaultProvider
	if provider, _, found := strings.Cut(r.Model, "/"); found {
		name = provider
	}
	names := []string{name}
	if name == "" {
		names = list.ProvidersWithKeys()
	}
	err := addProviders(list, home, own, names)
	return list.Needs, err
}

// usualURLs are those in which pi differs from others.
var usualURLs = map[string]string{"anthropic": "https://api.anthropic.com", "mistral": "https://api.mistral.ai"}

// addProviders takes the text of models.json, in which it spells out the base URL of each provider that has a key.
func addProviders(list *needs.List, home string, models client.Object, names []string) error {
	file := filepath.Join(home, "auth.json")
	var stored map[string]struct{ Type, Key string }
	if err := settings.ReadJSON(file, &stored); err != nil {
		return err
	}
	configured, _ := models["providers"].(client.Object)
	var changed any = models
	for _, name := range names {
		list.AddServers(configured[name], "baseUrl")
		list.AddProvider(name)
		known := needs.ProviderNamed(name)
		var keys []string
		for _, typed := range append(needs.Strings(configured[name], "apiKey"), stored[name].Key) {
			keys = append(keys, cmp.Or(list.Env[typed], list.Expand(typed)))
		}
		for _, variable := range known.KeyVariables {
			keys = append(keys, list.Env[variable])
		}
		url := cmp.Or(append(needs.Strings(configured[name], "baseUrl"), usualURLs[name], known.URL)...)
		isCommand := slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(key, "!") })
		if stored[name].Type == "oauth" || isCommand || url == "" || !list.AddKeys(url, keys...) {
			// Only the tokens last, since a key there can be a command.
			list.Logins = append(list.Logins, sdk.Login{File: file, Fields: []string{"access", "refresh", "expires"}, RenewalHosts: []string{"auth.openai.com", "platform.claude.com"}})
			continue
		}
		changed = needs.With(changed, url, "providers", name, "baseUrl")
		list.Replace(filepath.Join(home, "models.json"), client.Encode(changed))
	}
	for name, credential := range stored {
		if !slices.Contains(names, name) {
			list.HideKeys(credential.Key)
		}
	}
	for name, provider := range configured {
		if !slices.Contains(names, name) {
			list.HideKeys(needs.Strings(provider, "apiKey")...)
		}
	}
	return nil
}
