package cursoragent

import (
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestTheSandboxHasOneProjectsSessions(t *testing.T) {
	c := sdktest.Context(t)
	c.Dir = "/work/my.project"

	needs := sdktest.Needs(t, Runtime{}, c, sdk.NeedsRequest{})

	sdktest.SameSet(t, needs.WriteDirs, "~/.cursor/chats/b37b187b7bf0b0f2131802ccf8673a35", "~/.cursor/projects/work-my-project/agent-transcripts")
}

func TestTheSandboxLiftsTheRefusalOfHooks(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, c.Dir, ".cursor/hooks.json", `{"hooks": {"stop": [{"command": "touch hooked"}]}}`)
	sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly), "hooks.json")

	c.Sandboxed = true
	sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly))
}
