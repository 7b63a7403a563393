package kilo

// The settings that apx adds for one run, in a variable that Kilo reads after the user's files.

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/apx-runtimes/apx/plugins/acp/internal/client"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const inlineVariable = "KILO_CONFIG_CONTENT"

// rawConfig keeps values raw, because decoding would reorder the user's rules.
type rawConfig = map[string]json.RawMessage

func addSettings(command *sdk.Command, c sdk.Context, r sdk.Request) error {
	models := client.ImageModelsOf(*command)
	if r.Permission == sdk.Full && len(models) == 0 {
		return nil
	}
	inline := rawConfig{}
	if err := settings.DecodeJSON(inlineVariable, []byte(c.Env[inlineVariable]), &inline); err != nil {
		return err
	}
	declareImages(inline, models)
	if r.Permission != sdk.Full {
		if err := confine(command, inline, c, r); err != nil {
			return err
		}
	}
	command.SetEnv[inlineVariable] = strings.TrimSpace(string(client.Encode(inline)))
	return nil
}

// putEntry sets a value, which is JSON, in tables that it makes as it needs them.
func putEntry(config rawConfig, value string, keys ...string) {
	if len(keys) == 1 {
		config[keys[0]] = json.RawMessage(value)
		return
	}
	table := rawConfig{}
	maps.Copy(table, client.Decode[rawConfig](config[keys[0]]))
	putEntry(table, value, keys[1:]...)
	config[keys[0]] = client.Encode(table)
}
