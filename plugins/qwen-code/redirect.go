package qwencode

import (
	"context"
	"path/filepath"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/scripted"
)

func (Runtime) Redirect(_ context.Context, c sdk.Context, m sdk.ScriptedModel) (sdk.Redirection, error) {
	const settings = `{
		"security": {"auth": {"selectedType": "openai"}},
		"general": {"enableAutoUpdate": false},
		"memory": {"enableManagedAutoMemory": false, "enableManagedAutoDream": false},
		"privacy": {"usageStatisticsEnabled": false}
	}`
	return sdk.Redirection{
		Env: map[string]string{
			"OPENAI_BASE_URL":           m.URL + "/v1",
			"OPENAI_MODEL":              "qwen3-coder-plus", // a model that it does not know gets a small context window
			"METADATA_SERVER_DETECTION": "none",
		},
		Files: map[string][]byte{
			".qwen/.env":          []byte("OPENAI_API_KEY=" + scripted.Key + "\n"),
			".qwen/settings.json": []byte(settings),
		},
		Writes: []sdk.Answer{
			scripted.Call("write_file", "file_path", filepath.Join(c.Dir, m.File), "content", m.Text),
			scripted.Call("run_shell_command", "command", scripted.WriteCommand(m), "description", "Write a file"),
		},
	}, nil
}
