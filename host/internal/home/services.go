package home

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/secret"
)

// Services is the part of config.json about models, the daemon and Telegram. A run does not depend on it.
type Services struct {
	// Port is 7430 when nil; 0 takes any free one.
	Port       *int                    `json:"port"`
	Engines    map[string]EngineConfig `json:"engines"`
	SuperAgent SuperAgentConfig        `json:"super_agent"`
	Telegram   TelegramConfig          `json:"telegram"`
	Delivery   struct {
		IntervalSeconds float64 `json:"interval_s"`
	} `json:"delivery"`
}

// EngineConfig is one entry of engines.
type EngineConfig struct {
	APIKey    string `json:"api_key"`
	BaseURL   string `json:"base_url"`
	MaxTokens int    `json:"default_max_tokens"`
	// API names the protocol, if that is not the provider's usual one.
	API string `json:"api"`
	// ContextTokens is the size of the model's context.
	ContextTokens int `json:"context_tokens"`
}

// SuperAgentConfig is super_agent.
type SuperAgentConfig struct {
	Enabled        *bool    `json:"enabled"`
	Name           string   `json:"name"`
	Model          string   `json:"model"`
	System         string   `json:"system"`
	PermissionMode string   `json:"permission_mode"`
	AllowedTools   []string `json:"allowed_tools"`
	// Permission is the widest level of a run that a model asks for.
	Permission string `json:"permission"`
}

// TelegramConfig is telegram.
type TelegramConfig struct {
	Enabled  *bool           `json:"enabled"`
	APIURL   string          `json:"api_url"`
	Channels []ChannelConfig `json:"channels"`
}

// ChannelConfig is one bot.
type ChannelConfig struct {
	Name    string  `json:"name"`
	Token   string  `json:"bot_token"`
	Project Loose   `json:"project"`
	Owner   Loose   `json:"owner_user_id"`
	Allowed []Loose `json:"allowed_user_ids"`
}

// Loose is a JSON value that people write both as a number and as a string.
type Loose string

// UnmarshalJSON takes either, and null.
func (l *Loose) UnmarshalJSON(data []byte) error {
	text, err := strconv.Unquote(string(data))
	if err != nil && string(data) != "null" {
		text = string(data)
	}
	*l = Loose(strings.TrimSpace(text))
	return nil
}

// Services reads that part of config.json.
func (h Home) Services() (services Services, err error) {
	text, err := files.ReadTextFile(h.ConfigPath())
	if err == nil {
		err = files.DecodeJSON(h.ConfigPath(), text, &services)
	}
	return services, err
}

// Secrets returns those of env and of config.json.
func (h Home) Secrets(env map[string]string) *secret.Set { return h.AddSecrets(new(secret.Set), env) }

// AddSecrets adds them to a set.
func (h Home) AddSecrets(set *secret.Set, env map[string]string) *secret.Set {
	configured := map[string]string{}
	services, _ := h.Services() // whoever needs the rest of it reports a mistake
	// Named like the variables that hold such things.
	for name, engine := range services.Engines {
		configured["engines."+name+".api_key"] = engine.APIKey
	}
	for i, channel := range services.Telegram.Channels {
		configured[fmt.Sprintf("telegram.channels[%d].bot_token", i)] = channel.Token
	}
	return set.Add(secret.InVariables(env)).Add(secret.InVariables(configured))
}
