// Package engine calls language models directly, each through its provider's own protocol.
//
// It uses no provider's SDK. Every apx process would pay for them at start, as docs/architecture.md shows,
// and they drop or refuse what other servers add to a protocol.
package engine

import (
	"cmp"
	"io"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
)

// The values of engines.NAME.api.
const (
	chatAPI      = "chat"
	responsesAPI = "responses"
	messagesAPI  = "messages"
	ollamaAPI    = "ollama"
)

// protocol is one way to ask for an answer.
type protocol struct {
	name    string
	address func(base *url.URL) *url.URL
	body    func(*Engine, Request) object
	// read takes in the response until the answer is finished, or the stream ends.
	read func(io.Reader, *answer) error
}

var protocols = map[string]protocol{
	chatAPI:      {"Chat Completions", chatAddress, (*Engine).chatBody, readChat},
	responsesAPI: {"Responses", responsesAddress, (*Engine).responsesBody, readResponses},
	messagesAPI:  {"Messages", messagesAddress, (*Engine).messagesBody, readMessages},
	ollamaAPI:    {"Ollama", ollamaAddress, (*Engine).ollamaBody, readOllama},
}

type provider struct {
	url, api string
	// keys are the variables that may hold its API key. With none, it needs no key.
	keys []string
	// bare are the starts of the model names that need no "provider:" in front.
	bare []string
}

var providers = map[string]provider{
	"anthropic":  {"https://api.anthropic.com/v1", messagesAPI, []string{"ANTHROPIC_API_KEY"}, []string{"claude-"}},
	"openai":     {"https://api.openai.com/v1", responsesAPI, []string{"OPENAI_API_KEY"}, []string{"gpt", "o1", "o3", "o4"}},
	"gemini":     {"https://generativelanguage.googleapis.com/v1beta/openai", chatAPI, []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}, []string{"gemini-"}},
	"groq":       {"https://api.groq.com/openai/v1", chatAPI, []string{"GROQ_API_KEY"}, nil},
	"openrouter": {"https://openrouter.ai/api/v1", chatAPI, []string{"OPENROUTER_API_KEY"}, nil},
	"ollama":     {"", ollamaAPI, nil, nil},
}

// Engine is one model at one provider. It is not for use by several goroutines at once.
type Engine struct {
	provider, model string
	config          home.EngineConfig
	base            *url.URL
	dialect         dialect
	// mayBeAnotherServer tells that a known provider's name is used for an address of the user's.
	mayBeAnotherServer bool
	// keyAdvice says where its key comes from.
	keyAdvice string
}

// Name is provider:model.
func (e *Engine) Name() string { return e.provider + ":" + e.model }

// setting names one of this engine's keys for the user.
func (e *Engine) setting(key string) string {
	return "engines." + e.provider + "." + key + " in config.json"
}

// HistoryLimit is how many bytes of earlier turns the model should get.
func (e *Engine) HistoryLimit() int {
	const most = 256 << 10
	tokens := e.config.ContextTokens
	if e.dialect.api == ollamaAPI {
		tokens = cmp.Or(tokens, ollamaContext)
	}
	if tokens == 0 {
		return most
	}
	return min(most, 2*tokens) // about half of the context, at four bytes a token
}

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
	slices.Sort(names)
	if e.model == "" || !slices.Contains(names, e.provider) {
		return nil, fault.Usage.Errorf("%q is not a model that apx can call; write provider:model, with one of %s, or give engines.NAME a base_url in config.json",
			name, fault.Choices(slices.Compact(names)))
	}
	known := providers[e.provider]
	if err := e.chooseProtocol(known); err != nil {
		return nil, err
	}
	if err := e.findServer(known); err != nil {
		return nil, err
	}
	if err := e.findKey(known); err != nil {
		return nil, err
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

func (e *Engine) chooseProtocol(known provider) error {
	e.config.API = strings.ToLower(strings.TrimSpace(e.config.API))
	e.dialect.api = cmp.Or(e.config.API, known.api, chatAPI)
	e.dialect.newLimitKey = e.provider == "openai"
	if _, found := protocols[e.dialect.api]; !found {
		return fault.Usage.Errorf("%s is %q; use one of %s", e.setting("api"), e.config.API, fault.Choices(slices.Sorted(maps.Keys(protocols))))
	}
	if e.config.ContextTokens < 0 {
		return fault.Usage.Errorf("%s is negative; set it to the size of the model's context, such as 32768", e.setting("context_tokens"))
	}
	return nil
}

func (e *Engine) findServer(known provider) error {
	source := e.setting("base_url")
	address := strings.TrimRight(cmp.Or(strings.TrimSpace(e.config.BaseURL), known.url), "/")
	if e.provider == "ollama" {
		if address == "" {
			source = "OLLAMA_HOST"
			address = ollamaVariable(source)
		}
		address = ollamaURL(address)
	}
	base, err := url.Parse(address)
	// The address is not shown, since it may hold a password.
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return fault.Usage.Errorf("%s is not an http or https address; write one such as http://localhost:8080/v1", source)
	}
	e.base = base
	e.mayBeAnotherServer = address != known.url
	return nil
}

func (e *Engine) findKey(known provider) error {
	e.keyAdvice = "set " + strings.Join(append([]string{e.setting("api_key")}, known.keys...), " or ")
	for _, variable := range known.keys {
		e.config.APIKey = cmp.Or(e.config.APIKey, os.Getenv(variable))
	}
	e.config.APIKey = strings.TrimSpace(e.config.APIKey)
	if e.config.APIKey == "" && !e.mayBeAnotherServer {
		return fault.Usage.Errorf("%s needs an API key; %s", e.provider, e.keyAdvice)
	}
	return nil
}

// withoutVersion takes /v1 off an address, since people write one both with it and without.
func withoutVersion(base *url.URL) *url.URL {
	root := *base
	root.Path = strings.TrimSuffix(root.Path, "/v1")
	return &root
}
