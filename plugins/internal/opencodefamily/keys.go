package opencodefamily

// The keys and logins of the providers, in the sandbox.

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// Credential is an entry of auth.json.
type Credential struct{ Type, Key string }

// Account is all that the user has set up for the providers.
type Account struct {
	// Layers are their settings, of which a later one wins. The last is that of the variable Inline.
	Layers []map[string]any
	Inline string
	// Stored is what LoginFile has.
	LoginFile string
	Stored    map[string]Credential
}

// Provider is one that the run may use.
type Provider struct {
	Name string
	// URL and KeyVariables are its usual ones, where package needs does not know them.
	URL          string
	KeyVariables []string
}

// renewalHosts are where a provider's login is renewed.
var renewalHosts = map[string][]string{"openai": {"auth.openai.com"}, "anthropic": {"console.anthropic.com", "platform.claude.com"}}

// AddCredentials keeps the keys of these providers outside, and hides those of all others.
func (a Account) AddCredentials(list *needs.List, providers []Provider) error {
	addresses := map[string]string{}
	for _, p := range providers {
		keys, url := a.keysOf(list, p)
		switch {
		case a.Stored[p.Name].Type == "oauth":
			// Only the tokens last. An entry can also name a server, whose settings and plugins are then loaded at every start.
			list.AddLogin(sdk.Login{File: a.LoginFile, Fields: []string{"access", "refresh", "expires"}, RenewalHosts: renewalHosts[p.Name]})
		case len(keys) == 0:
		case url == "" || strings.Contains(url, "${"):
			list.AddLogin(sdk.Login{})
		default:
			list.AddKeys(url, keys...)
			addresses[p.Name] = url
		}
	}
	isUsed := func(name string) bool {
		return slices.ContainsFunc(providers, func(p Provider) bool { return p.Name == name })
	}
	for name, credential := range a.Stored {
		if !isUsed(name) {
			list.HideKeys(credential.Key)
		}
	}
	for _, layer := range a.Layers {
		configured, _ := layer["provider"].(map[string]any)
		for name, provider := range configured {
			for _, typed := range needs.Strings(provider, "apiKey") {
				if !isUsed(name) {
					list.HideKeys(expand(list, typed))
				}
			}
		}
	}
	return a.setAddresses(list, addresses)
}

func (a Account) keysOf(list *needs.List, p Provider) (keys []string, url string) {
	known := needs.ProviderNamed(p.Name)
	url = cmp.Or(known.URL, p.URL)
	if p.Name == "anthropic" || p.Name == "openai" {
		url = cmp.Or(list.Env[strings.ToUpper(p.Name)+"_BASE_URL"], url)
	}
	variables := slices.Concat(known.KeyVariables, p.KeyVariables)
	keys = []string{a.Stored[p.Name].Key}
	for _, layer := range a.Layers {
		configured, _ := layer["provider"].(map[string]any)
		variables = append(variables, needs.Strings(configured[p.Name], "env")...)
		for _, typed := range needs.Strings(configured[p.Name], "apiKey") {
			keys = append(keys, expand(list, typed))
		}
		for _, typed := range slices.Concat(needs.Strings(configured[p.Name], "api"), needs.Strings(configured[p.Name], "baseURL")) {
			url = expand(list, typed)
		}
	}
	for _, name := range variables {
		keys = append(keys, list.Env[name])
	}
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" }), url
}

// expand also reads a value that is all in a file.
func expand(list *needs.List, typed string) string {
	path, isInFile := strings.CutPrefix(strings.TrimSuffix(typed, "}"), "{file:")
	if !isInFile {
		return list.Expand(typed)
	}
	if rest, isInHome := strings.CutPrefix(path, "~/"); isInHome {
		path = filepath.Join(list.Env["HOME"], rest)
	}
	if !filepath.IsAbs(path) {
		return ""
	}
	text, _ := settings.Read(path) // The CLI reports one that it cannot read.
	return strings.TrimSpace(string(text))
}

// setAddresses spells out each provider's base URL in the inline settings. It keeps the order of all else there, which counts for rules.
func (a Account) setAddresses(list *needs.List, addresses map[string]string) error {
	if len(addresses) == 0 {
		return nil
	}
	var inline map[string]json.RawMessage
	if err := settings.DecodeJSON(a.Inline, []byte(cmp.Or(list.Env[a.Inline], "{}")), &inline); err != nil {
		return err
	}
	providers := a.Layers[len(a.Layers)-1]["provider"]
	for name, url := range addresses {
		providers = needs.With(providers, url, name, "options", "baseURL")
	}
	if inline == nil {
		inline = map[string]json.RawMessage{}
	}
	inline["provider"], _ = json.Marshal(providers) // It has come from JSON.
	text, err := json.Marshal(inline)
	list.Set(a.Inline, string(text))
	return err
}
