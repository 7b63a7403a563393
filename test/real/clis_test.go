//go:build real

package real

import (
	"maps"

	"github.com/apx-runtimes/apx/internal/modelserver"
	claudeplugin "github.com/apx-runtimes/apx/plugins/claude-code"
	codexplugin "github.com/apx-runtimes/apx/plugins/codex"
	geminiplugin "github.com/apx-runtimes/apx/plugins/gemini-cli"
	opencodeplugin "github.com/apx-runtimes/apx/plugins/opencode"
	qwenplugin "github.com/apx-runtimes/apx/plugins/qwen-code"
	"github.com/apx-runtimes/apx/sdk"
)

// cli is a real CLI.
type cli struct {
	id                   string
	protocol             modelserver.Protocol
	transcriptFile, cost bool
	// closesUnderEdit tells that it can be allowed apx session close and no other command.
	closesUnderEdit bool
	plugin          sdk.Redirector
}

var (
	claudeCode = cli{id: "claude-code", protocol: modelserver.Anthropic, transcriptFile: true, cost: true, closesUnderEdit: true, plugin: claudeplugin.Runtime{}}
	codex      = cli{id: "codex", protocol: modelserver.Responses, transcriptFile: true, closesUnderEdit: true, plugin: codexplugin.Runtime{}}
	openCode   = cli{id: "opencode", protocol: modelserver.Anthropic, cost: true, plugin: opencodeplugin.Runtime{}}
	geminiCLI  = cli{id: "gemini-cli", protocol: modelserver.Gemini, transcriptFile: true, closesUnderEdit: true, plugin: geminiplugin.Runtime{}}
	qwenCode   = cli{id: "qwen-code", protocol: modelserver.Chat, transcriptFile: true, plugin: qwenplugin.Runtime{}}

	clis = []cli{claudeCode, codex, openCode, geminiCLI, qwenCode}
)

// redirect points a CLI at the scripted model as `apx doctor` does.
func (w *world) redirect(c cli) {
	setting := sdk.Context{Dir: w.project, Env: w.env}
	redirection, err := c.plugin.Redirect(w.t.Context(), setting, sdk.ScriptedModel{URL: w.url, Home: w.home})
	must(w.t, err)
	maps.Copy(w.env, redirection.Env)
	for name, content := range redirection.Files {
		w.write("~/"+name, string(content))
	}
}
