package claudecode

import (
	"context"
	"path/filepath"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/scripted"
)

func (Runtime) Redirect(_ context.Context, c sdk.Context, m sdk.ScriptedModel) (sdk.Redirection, error) {
	return sdk.Redirection{
		Env: map[string]string{
			"ANTHROPIC_BASE_URL":                       m.URL,
			"ANTHROPIC_API_KEY":                        scripted.Key,
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
			"CLAUDE_CODE_TMPDIR":                       m.Home,
			"XDG_RUNTIME_DIR":                          m.Home,
		},
		Files: map[string][]byte{".claude.json": []byte(`{"hasCompletedOnboarding": true}`)},
		Writes: []sdk.Answer{
			scripted.Call("Write", "file_path", filepath.Join(c.Dir, m.File), "content", m.Text),
			scripted.Call("Bash", "command", scripted.WriteCommand(m)),
		},
	}, nil
}
