package opencode

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const inlineConfig = "OPENCODE_CONFIG_CONTENT"

// config keeps values raw, because decoding would reorder the user's rules.
type config map[string]json.RawMessage

// readInline returns the settings that the user has in the variable, for apx to add to.
func readInline(c sdk.Context) (config, error) {
	var inline config
	if err := settings.DecodeJSON(inlineConfig, []byte(c.Env[inlineConfig]), &inline); err != nil {
		return nil, err
	}
	if inline == nil {
		inline = config{}
	}
	return inline, nil
}

func (cfg config) set(name string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("set %s in %s: %w", name, inlineConfig, err)
	}
	cfg[name] = encoded
	return nil
}

// put sets one entry of a table.
func (cfg config) put(table, name, value string) error {
	var entries config
	if err := settings.DecodeJSON(inlineConfig, cfg[table], &entries); err != nil {
		return err
	}
	if entries == nil {
		entries = config{}
	}
	entries[name] = json.RawMessage(value)
	return cfg.set(table, entries)
}

func (cfg config) list(name string) ([]json.RawMessage, error) {
	var entries []json.RawMessage
	err := settings.DecodeJSON(inlineConfig, cfg[name], &entries)
	return entries, err
}

// literal encodes a value that holds paths. OpenCode would replace {env:NAME} and {file:PATH} in them, and a repository names its own folders.
func literal(value any) (json.RawMessage, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("add to %s: %w", inlineConfig, err)
	}
	escape := strings.NewReplacer("{env:", `\u007benv:`, "{file:", `\u007bfile:`)
	return json.RawMessage(escape.Replace(string(encoded))), nil
}

// isOn reads one of OpenCode's switches in the environment.
func isOn(value string) bool { return value == "1" || strings.EqualFold(value, "true") }
