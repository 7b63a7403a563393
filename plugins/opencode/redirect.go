package opencode

import (
	"context"
	"path/filepath"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/scripted"
)

func (Runtime) Redirect(_ context.Context, c sdk.Context, m sdk.ScriptedModel) (sdk.Redirection, error) {
	config := `{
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
	return sdk.Redirection{
		Env: map[string]string{
			"ANTHROPIC_API_KEY":                scripted.Key,
			"OPENCODE_DISABLE_AUTOUPDATE":      "1",
			"OPENCODE_DISABLE_MODELS_FETCH":    "1",
			"OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
			"OPENCODE_DISABLE_LSP_DOWNLOAD":    "1",
			// It installs a package of its own on a first start, and goes on without it.
			"npm_config_offline":  "true",
			"npm_config_registry": m.URL,
		},
		Files: map[string][]byte{".config/opencode/opencode.json": []byte(config)},
		Writes: []sdk.Answer{
			scripted.Call("write", "filePath", filepath.Join(c.Dir, m.File), "content", m.Text),
			scripted.Call("bash", "command", scripted.WriteCommand(m), "description", "Write a file"),
		},
	}, nil
}
