package acp

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/scripted"
)

func (copilot) Redirect(_ context.Context, c sdk.Context, m sdk.ScriptedModel) (sdk.Redirection, error) {
	return sdk.Redirection{
		Env: map[string]string{
			"COPILOT_OFFLINE":           "true",
			"COPILOT_AUTO_UPDATE":       "false",
			"COPILOT_PROVIDER_BASE_URL": m.URL + scripted.BriefWaits + "/v1",
			"COPILOT_PROVIDER_API_KEY":  scripted.Key,
			"COPILOT_MODEL":             "scripted",
		},
		Writes: []sdk.Answer{
			scripted.Call("create", "path", filepath.Join(c.Dir, m.File), "file_text", m.Text),
			scripted.Call("bash", "command", scripted.WriteCommand(m), "description", "Write a file"),
		},
	}, nil
}

func (cline) Redirect(_ context.Context, _ sdk.Context, m sdk.ScriptedModel) (sdk.Redirection, error) {
	const provider = "openai-compatible"
	providers := object{"version": 1, "lastUsedProvider": provider, "providers": object{provider: object{
		"settings":    object{"provider": provider, "apiKey": scripted.Key, "baseUrl": m.URL + scripted.BriefWaits + "/v1"},
		"updatedAt":   "2026-01-01T00:00:00.000Z",
		"tokenSource": "manual",
	}}}
	return sdk.Redirection{
		Env:   map[string]string{"CLINE_NO_AUTO_UPDATE": "1", "CLINE_PROVIDER": provider, "CLINE_API_KEY": scripted.Key},
		Files: map[string][]byte{".cline/data/settings/providers.json": encode(providers)},
		Writes: []sdk.Answer{
			scripted.Call("apply_patch", "input", "*** Begin Patch\n*** Add File: "+m.File+"\n+"+m.Text+"\n*** End Patch"),
			{Tool: "run_commands", Arguments: string(encode(object{"commands": []string{scripted.WriteCommand(m)}}))},
		},
	}, nil
}

func (kilo) Redirect(_ context.Context, c sdk.Context, m sdk.ScriptedModel) (sdk.Redirection, error) {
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

func (pi) Redirect(_ context.Context, c sdk.Context, m sdk.ScriptedModel) (sdk.Redirection, error) {
	models := fmt.Sprintf(`{"providers": {"scripted": {"baseUrl": %q, "api": "openai-completions", "apiKey": %q, "models": [
		{"id": "scripted", "input": ["text", "image"], "cost": {"input": 2, "output": 10, "cacheRead": 1, "cacheWrite": 0}}
	]}}}`, m.URL+"/v1", scripted.Key)
	return sdk.Redirection{
		// The adapter asks npm for the newest pi in each new session.
		Env: map[string]string{"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "npm_config_offline": "true", "npm_config_registry": m.URL},
		Files: map[string][]byte{
			".pi/agent/models.json":   []byte(models),
			".pi/agent/settings.json": []byte(`{"defaultProvider": "scripted", "defaultModel": "scripted"}`),
		},
		Writes: []sdk.Answer{
			scripted.Call("write", "path", filepath.Join(c.Dir, m.File), "content", m.Text),
			scripted.Call("bash", "command", scripted.WriteCommand(m)),
		},
	}, nil
}
