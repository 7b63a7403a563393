//go:build real

package real

import (
	"maps"
	"strings"

	"github.com/apx-runtimes/apx/internal/modelserver"
	aiderplugin "github.com/apx-runtimes/apx/plugins/aider"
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
	// noTools tells that the model edits in the text of its one answer, which is then the reply. It can run no command,
	// so the CLI has no level full.
	noTools bool
	// estimatesTokens tells that it counts tokens itself, whatever the model reports.
	estimatesTokens bool
	// dropsCarriageReturns tells that it reads the prompt as a text file.
	dropsCarriageReturns bool
	// env is added to what the plugin's redirection sets.
	env    map[string]string
	plugin sdk.Redirector
}

var (
	claudeCode = cli{id: "claude-code", protocol: modelserver.Anthropic, transcriptFile: true, cost: true, closesUnderEdit: true, plugin: claudeplugin.Runtime{}}
	codex      = cli{id: "codex", protocol: modelserver.Responses, transcriptFile: true, closesUnderEdit: true, plugin: codexplugin.Runtime{}}
	openCode   = cli{id: "opencode", protocol: modelserver.Anthropic, cost: true, plugin: opencodeplugin.Runtime{}}
	geminiCLI  = cli{id: "gemini-cli", protocol: modelserver.Gemini, transcriptFile: true, closesUnderEdit: true, plugin: geminiplugin.Runtime{}}
	qwenCode   = cli{id: "qwen-code", protocol: modelserver.Chat, transcriptFile: true, plugin: qwenplugin.Runtime{}}
	aider      = cli{
		id: "aider", protocol: modelserver.Chat, transcriptFile: true, cost: true, noTools: true, estimatesTokens: true,
		dropsCarriageReturns: true, plugin: aiderplugin.Runtime{},
		env: map[string]string{"AIDER_EDIT_FORMAT": "diff"}, // as with most models, and as the scripted one writes
	}

	clis = []cli{claudeCode, codex, openCode, geminiCLI, qwenCode, aider}
)

// isReply tells whether got is the scripted answer want, which follows the edits if the CLI has no tools.
func (c cli) isReply(got, want string) bool {
	return got == want || c.noTools && strings.HasSuffix(got, "```\n\n"+want)
}

// hasTokensOf tells whether a run has the tokens of so many requests.
func (c cli) hasTokensOf(r record, requests int) bool {
	if c.estimatesTokens {
		return r.InputTokens > 0 && r.OutputTokens > 0
	}
	return r.InputTokens == requests*modelserver.InputTokens && r.OutputTokens == requests*modelserver.OutputTokens
}

// redirect points a CLI at the scripted model as `apx doctor` does.
func (w *world) redirect(c cli) {
	setting := sdk.Context{Dir: w.project, Env: w.env}
	redirection, err := c.plugin.Redirect(w.t.Context(), setting, sdk.ScriptedModel{URL: w.url, Home: w.home})
	must(w.t, err)
	maps.Copy(w.env, redirection.Env)
	maps.Copy(w.env, c.env)
	for name, content := range redirection.Files {
		w.write("~/"+name, string(content))
	}
}
