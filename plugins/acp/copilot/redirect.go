package copilot

import (
	"context"
	"path/filepath"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/scripted"
)

func (Runtime) Redirect(_ context.Context, c sdk.Context, m sdk.ScriptedModel) (sdk.Redirection, error) {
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
