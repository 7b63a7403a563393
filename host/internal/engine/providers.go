// Package engine calls language models directly, through the Chat Completions protocol that they all offer.
package engine

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
)

type provider struct {
	url string
	// keys are the variables that may hold its API key. With none, it needs no key.
	keys []string
	// bare are the starts of the model names that need no "provider:" in front.
	bare []string
}

var providers = map[string]provider{
	"anthropic":  {"https://api.anthropic.com/v1", []string{"ANTHROPIC_API_KEY"}, []string{"claude-"}},
	"openai":     {"https://api.openai.com/v1", []string{"OPENAI_API_KEY"}, []string{"gpt", "o1", "o3", "o4"}},
	"gemini":     {"https://generativelanguage.googleapis.com/v1beta/openai", []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}, []string{"gemini-"}},
	"groq":       {"https://api.groq.com/openai/v1", []string{"GROQ_API_KEY"}, nil},
	"openrouter": {"https://openrouter.ai/api/v1", []string{"OPENROUTER_API_KEY"}, nil},
	"ollama":     {"http://localhost:11434", nil, nil},
}

// Engine is one model at one provider.
type Engine struct {
	provider, model string
	config          home.EngineConfig
	// keyAdvice says where its key comes from.
	keyAdvice string
}

// Name is provider:model.
func (e *Engine) Name() string { return e.provider + ":" + e.model }

// Open resolves provider:model against the configured engines. It calls nothing.
func Open(engines map[string]home.EngineConfig, name string) (*Engine, error) {
	e := &Engine{}
	e.provider, e.model = split(strings.TrimSpace(name))
	names := slices.Collect(maps.Keys(providers))
	for configured, config := range engines {
		if config.BaseURL != "" {
			names = append(names, strings.ToLower(configured))
		}
		if strings.EqualFold(configured, e.provider) {
			e.config = config
		}
	}
	known := providers[e.provider]
	if slices.Sort(names); e.model == "" || !slices.Contains(names, e.provider) {
		return nil, fault.Usage.Errorf("%q is not a model that apx can call; write provider:model, with one of %s, or give engines.NAME a base_url in config.json",
			name, fault.Choices(slices.Compact(names)))
	}
	e.keyAdvice = "set " + strings.Join(append([]string{"engines." + e.provider + ".api_key in config.json"}, known.keys...), " or ")
	for _, variable := range known.keys {
		e.config.APIKey = cmp.Or(e.config.APIKey, os.Getenv(variable))
	}
	e.config.APIKey = strings.TrimSpace(e.config.APIKey)
	if e.provider == "ollama" {
		e.config.BaseURL = ollamaURL(cmp.Or(e.config.BaseURL, os.Getenv("OLLAMA_HOST"), known.url))
	}
	e.config.BaseURL = strings.TrimRight(cmp.Or(e.config.BaseURL, known.url), "/")
	if e.config.APIKey == "" && e.config.BaseURL == known.url {
		return nil, fault.Usage.Errorf("%s needs an API key; %s", e.provider, e.keyAdvice)
	}
	return e, nil
}

func split(name string) (providerName, model string) {
	if providerName, model, found := strings.Cut(name, ":"); found {
		return strings.ToLower(providerName), model
	}
	for providerName, known := range providers {
		if slices.ContainsFunc(known.bare, func(start string) bool { return strings.HasPrefix(name, start) }) {
			return providerName, name
		}
	}
	return "", name
}

// ollamaURL takes the address as Ollama's own tools do: the scheme and the port can be left out.
func ollamaURL(address string) string {
	if !strings.Contains(address, "://") {
		address = "http://" + address
		if strings.Count(address, ":") == 1 {
			address += ":11434"
		}
	}
	return strings.TrimSuffix(strings.TrimRight(address, "/"), "/v1") + "/v1"
}
