package geminicli

import (
	"context"
	"path/filepath"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/scripted"
)

func (Runtime) Redirect(_ context.Context, c sdk.Context, m sdk.ScriptedModel) (sdk.Redirection, error) {
	const settings = `{
		"security": {"auth": {"selectedType": "gemini-api-key"}},
		"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
		"privacy": {"usageStatisticsEnabled": false}
	}`
	return sdk.Redirection{
		Env: map[string]string{
			"GOOGLE_GEMINI_BASE_URL":    m.URL,
			"GEMINI_MODEL":              "gemini-2.5-pro", // which spares the request that would choose one
			"METADATA_SERVER_DETECTION": "none",
		},
		Files: map[string][]byte{
			".gemini/.env":          []byte("GEMINI_API_KEY=" + scripted.Key + "\n"),
			".gemini/settings.json": []byte(settings),
		},
		Writes: []sdk.Answer{
			scripted.Call("write_file", "file_path", filepath.Join(c.Dir, m.File), "content", m.Text),
			scripted.Call("run_shell_command", "command", scripted.WriteCommand(m), "description", "Write a file"),
		},
	}, nil
}
