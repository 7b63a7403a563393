package kilo

import (
	"context"
	"path/filepath"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/scripted"
)

func (Runtime) Redirect(_ context.Context, c sdk.Context, m sdk.ScriptedModel) (sdk.Redirection, error) {
	config := `{
		"model": "anthropic/scripted",
		"small_model": "anthropic/scripted",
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
	return sdk.Redirection{
		Env: map[string]string{
			"ANTHROPIC_API_KEY":            scripted.Key,
			"KILO_DISABLE_AUTOUPDATE":      "1",
			"KILO_DISABLE_MODELS_FETCH":    "1",
			"KILO_DISABLE_DEFAULT_PLUGINS": "1",
			"KILO_DISABLE_LSP_DOWNLOAD":    "1",
			"KILO_TELEMETRY_LEVEL":         "off",
			// It installs a package of its own on a first start, and goes on without it.
			"npm_config_offline":  "true",
			"npm_config_registry": m.URL,
		},
		Files: map[string][]byte{".config/kilo/kilo.json": []byte(config)},
		Writes: []sdk.Answer{
			scripted.Call("write", "filePath", filepath.Join(c.Dir, m.File), "content", m.Text),
			scripted.Call("bash", "command", scripted.WriteCommand(m), "description", "Write a file"),
		},
	}, nil
}
