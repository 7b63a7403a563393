// Package opencodefamily has what OpenCode shares with Kilo, which is built on it.
package opencodefamily

import (
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/scripted"
)

// Redirect points the program of this name at a scripted model. more is further keys of its configuration, each with a comma after it.
func Redirect(name, more string, c sdk.Context, m sdk.ScriptedModel) sdk.Redirection {
	config := `{` + more + `
		"model": "anthropic/scripted",
		"enabled_providers": ["anthropic"],
		"provider": {"anthropic": {
			"options": {"baseURL": "` + m.URL + `/v1"},
			"models": {"scripted": {
				"cost": {"input": 2, "output": 10},
				"limit": {"context": 1000000, "output": 8000},
				"modalities": {"input": ["text", "image"], "output": ["text"]}
			}}
		}}
	}`
	prefix := strings.ToUpper(name)
	return sdk.Redirection{
		Env: map[string]string{
			"ANTHROPIC_API_KEY":                 scripted.Key,
			prefix + "_DISABLE_AUTOUPDATE":      "1",
			prefix + "_DISABLE_MODELS_FETCH":    "1",
			prefix + "_DISABLE_DEFAULT_PLUGINS": "1",
			prefix + "_DISABLE_LSP_DOWNLOAD":    "1",
			// It installs a package of its own on a first start, and goes on without it.
			"npm_config_offline":  "true",
			"npm_config_registry": m.URL,
		},
		Files: map[string][]byte{".config/" + name + "/" + name + ".json": []byte(config)},
		Writes: []sdk.Answer{
			scripted.Call("write", "filePath", filepath.Join(c.Dir, m.File), "content", m.Text),
			scripted.Call("bash", "command", scripted.WriteCommand(m), "description", "Write a file"),
		},
	}
}
