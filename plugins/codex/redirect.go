package codex

import (
	"context"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/scripted"
)

func (Runtime) Redirect(_ context.Context, _ sdk.Context, m sdk.ScriptedModel) (sdk.Redirection, error) {
	config := `model = "scripted"
model_provider = "scripted"
model_providers.scripted = { name = "scripted", base_url = "` + m.URL + `/v1", env_key = "SCRIPTED_API_KEY", wire_api = "responses" }
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
features = { apps = false, plugins = false }
`
	// Codex takes this command for a call of its patch tool, whichever model is in use.
	patch := "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: " + m.File + "\n+" + m.Text + "\n*** End Patch\nEOF\n"
	return sdk.Redirection{
		Env:   map[string]string{"SCRIPTED_API_KEY": scripted.Key},
		Files: map[string][]byte{".codex/config.toml": []byte(config)},
		Writes: []sdk.Answer{
			scripted.Call("exec_command", "cmd", patch),
			scripted.Call("exec_command", "cmd", scripted.WriteCommand(m)),
		},
	}, nil
}
