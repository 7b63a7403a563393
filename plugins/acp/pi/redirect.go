package pi

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/scripted"
)

func (Runtime) Redirect(_ context.Context, c sdk.Context, m sdk.ScriptedModel) (sdk.Redirection, error) {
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
