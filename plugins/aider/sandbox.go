package aider

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const (
	modelSettings = ".aider.model.settings.yml"
	modelMetadata = ".aider.model.metadata.json"
)

// SandboxNeeds keeps none of aider's caches, since the repository map's holds pickles. A session's history is in Context.SessionDir.
func (Runtime) SandboxNeeds(_ context.Context, c sdk.Context, r sdk.NeedsRequest) (sdk.Needs, error) {
	home := c.Env["HOME"]
	list := needs.New(c)
	list.Read = needs.Paths(home, ".aider.conf.yml", modelSettings, modelMetadata)
	list.Copy = needs.Paths(home, ".aider/installs.json", ".aider/caches/model_prices_and_context_window.json")
	list.Guard = append(list.Guard, ".env", modelSettings, modelMetadata, ".aider.tags.cache.v4")
	list.AddVariables("AIDER_*", "LITELLM_*", "PYTHONPATH", "PYTHONUSERBASE")
	list.Read = append(list.Read, filepath.SplitList(c.Env["PYTHONPATH"])...)
	options, err := userOptions(list, home, r)
	if err != nil {
		return sdk.Needs{}, err
	}
	for _, name := range []string{"read", "model-settings-file", "model-metadata-file"} {
		list.Read = append(list.Read, options[name]...)
	}
	list.Read = slices.DeleteFunc(list.Read, func(path string) bool { return !filepath.IsAbs(path) })
	addServices(list, options)
	list.HideOtherProviders()
	return list.Needs, nil
}

// userOptions returns what the user's own files, variables and arguments set, and notes the variables that those set in turn.
func userOptions(list *needs.List, home string, r sdk.NeedsRequest) (map[string][]string, error) {
	file := filepath.Join(home, ".aider.conf.yml")
	data, err := settings.Read(file)
	if err != nil {
		return nil, err
	}
	fromFile, err := parseOptions(data)
	if err != nil {
		return nil, fmt.Errorf("cannot tell which servers %s names; fix it: %w", file, err)
	}
	options := map[string][]string{}
	maps.Copy(options, fromFile)
	override := func(name string) {
		if value := list.Env["AIDER_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))]; value != "" {
			options[name] = []string{value}
		}
		if values := settings.FlagValues(r.ExtraArgs, "--"+name); len(values) > 0 {
			options[name] = values
		}
	}
	override("env-file")
	for _, path := range slices.Concat(options["env-file"], needs.Paths(home, ".env", ".aider/oauth-keys.env")) {
		if !filepath.IsAbs(path) { // which is the repository's
			continue
		}
		if err := list.AddDotEnv(path, append(needs.ProviderVariables(), "AIDER_")...); err != nil {
			return nil, err
		}
	}
	for _, name := range []string{
		"model", "weak-model", "editor-model", "openai-api-base", "openai-api-key", "anthropic-api-key", "api-key", "set-env",
		"read", "model-settings-file", "model-metadata-file",
	} {
		override(name)
	}
	if r.Model != "" {
		options["model"] = []string{r.Model}
	}
	return options, nil
}

// addServices adds the providers that the models name. For a model such as "sonnet", or for none, it adds each that has a key.
func addServices(list *needs.List, options map[string][]string) {
	for _, name := range []string{"openai-api-base", "openai-api-key", "anthropic-api-key"} {
		for _, value := range options[name] {
			list.Env[strings.ToUpper(strings.ReplaceAll(name, "-", "_"))] = value
		}
	}
	for _, assignment := range options["api-key"] {
		provider, key, _ := strings.Cut(assignment, "=")
		list.Env[strings.ToUpper(provider)+"_API_KEY"] = key
	}
	for _, assignment := range options["set-env"] {
		name, value, _ := strings.Cut(assignment, "=")
		list.Env[name] = value
	}
	isKnown := len(options["model"]) > 0
	for _, model := range slices.Concat(options["model"], options["weak-model"], options["editor-model"]) {
		provider, _, _ := strings.Cut(model, "/")
		isKnown = list.AddProvider(provider) && isKnown
		addKey(list, provider)
	}
	if !isKnown {
		for _, provider := range list.ProvidersWithKeys() {
			list.AddProvider(provider)
			addKey(list, provider)
		}
	}
}

// addresses has the variables from which aider's model library takes a provider's base URL, where that is not NAME_API_BASE. The first that is set wins.
var addresses = map[string][]string{
	"anthropic": {"ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"}, "openai": {"OPENAI_BASE_URL", "OPENAI_API_BASE"}, "google": {"GEMINI_API_BASE"},
	"mistral": {"MISTRAL_AZURE_API_BASE", "MISTRAL_API_BASE"}, "togetherai": {"TOGETHER_AI_API_BASE"},
}

// usualURLs are those in which that library differs from others.
var usualURLs = map[string]string{"anthropic": "https://api.anthropic.com", "deepseek": "https://api.deepseek.com/beta"}

func addKey(list *needs.List, name string) {
	provider := needs.ProviderNamed(name)
	variables, found := addresses[provider.Name]
	if !found {
		variables = []string{strings.ToUpper(provider.Name) + "_API_BASE"}
	}
	url := cmp.Or(usualURLs[provider.Name], provider.URL)
	for _, variable := range slices.Backward(variables) {
		url = cmp.Or(list.Env[variable], url)
	}
	if url != "" && list.AddKeyVariables(url, provider.KeyVariables...) {
		for _, variable := range variables {
			list.Set(variable, url)
		}
	}
}
