package qwencode

import (
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// overrideSetting sets the value under the keys for one run, in a copy of the system settings: only they outrank the user's.
func overrideSetting(command *sdk.Command, c sdk.Context, value any, keys ...string) error {
	system, err := systemSoFar(command, c)
	if err != nil {
		return err
	}
	table := system
	for _, key := range keys[:len(keys)-1] {
		inner, _ := table[key].(map[string]any)
		if inner == nil {
			inner = map[string]any{}
		}
		table[key] = inner
		table = inner
	}
	table[keys[len(keys)-1]] = value
	encoded, err := json.Marshal(system)
	if err != nil {
		return fmt.Errorf("encode qwen's system settings: %w", err)
	}
	command.Files[systemFile] = encoded
	command.SetEnv["QWEN_CODE_SYSTEM_SETTINGS_PATH"] = filepath.Join(c.RunDir, systemFile)
	command.SetEnv["QWEN_CODE_SYSTEM_DEFAULTS_PATH"] = systemDefaults(c)
	return nil
}

func systemSoFar(command *sdk.Command, c sdk.Context) (system map[string]any, err error) {
	if copied := command.Files[systemFile]; copied != nil {
		err = json.Unmarshal(copied, &system)
	} else {
		err = settings.ReadJSON(systemSettings(c), &system)
	}
	if system == nil {
		system = map[string]any{"$version": settingsVersion}
	}
	return system, err
}
