package cursoragent

import (
	"testing"

	"github.com/apx-runtimes/apx/plugins/internal/plugintest"
	"github.com/apx-runtimes/apx/sdk"
)

func TestTheSandboxHasOneProjectsSessions(t *testing.T) {
	c := plugintest.Context(t)
	c.Dir = "/work/my.project"

	needs := plugintest.Needs(t, Runtime{}, c, sdk.NeedsRequest{})

	plugintest.SameSet(t, needs.WriteDirs, "~/.cursor/chats/b37b187b7bf0b0f2131802ccf8673a35", "~/.cursor/projects/work-my-project/agent-transcripts")
}

func TestTheSandboxLiftsTheRefusalOfHooks(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.WriteFile(t, c.Dir, ".cursor/hooks.json", `{"hooks": {"stop": [{"command": "touch hooked"}]}}`)
	plugintest.CheckRefused(t, Runtime{}, c, plugintest.Request(sdk.ReadOnly), "hooks.json")

	c.Sandboxed = true
	plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.ReadOnly))
}
