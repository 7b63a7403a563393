package copilot

import (
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestWhatWouldSkipTheQuestionIsRefused(t *testing.T) {
	c := sdktest.Context(t)
	refuses := func(change func(*sdk.Request)) {
		t.Helper()
		r := sdktest.Request(sdk.ReadOnly)
		r.Options.Ask = true
		change(&r)
		if _, err := New().BuildArgs(t.Context(), c, r); err == nil || !strings.Contains(err.Error(), "cannot keep to "+string(r.Permission)) {
			t.Errorf("got the error %v", err)
		}
	}

	refuses(func(r *sdk.Request) { r.ExtraArgs = []string{"--allow-tool=write"} })
	refuses(func(r *sdk.Request) { r.Prompt, r.Options.RawPrompt = "/allow-all", true })
	for _, args := range []string{"--yolo", "--allow-all-tools", "--allow-tool=url,write", "--allow-tool url write(a)"} {
		refuses(func(r *sdk.Request) { r.Permission, r.ExtraArgs = sdk.Edit, strings.Fields(args) })
	}
	ownRules := sdktest.Request(sdk.Edit)
	ownRules.ExtraArgs = []string{"--allow-tool", "shell(make)", "--deny-tool", "write(.env)"}
	sdktest.Build(t, New(), c, ownRules)
	sdktest.WriteFile(t, c.Env["HOME"], ".copilot/permissions-config.json", `{"locations": {"`+c.Dir+`": {"tool_approvals": [{"kind": "write"}]}}}`)
	refuses(func(*sdk.Request) {})
	refuses(func(r *sdk.Request) { r.Permission = sdk.Edit })

	approved := c.Dir
	c.Dir = t.TempDir()
	sdktest.WriteFile(t, c.Dir, ".git", "gitdir: /elsewhere/.git/worktrees/a\n")
	sdktest.Build(t, New(), c, sdktest.Request(sdk.Edit))
	sdktest.WriteFile(t, c.Dir, ".git", "gitdir: "+approved+"/.git/worktrees/a\n")
	refuses(func(r *sdk.Request) { r.Permission = sdk.Edit })
}

func TestAServerCannotHaveTheNameOfCopilotsShell(t *testing.T) {
	r := sdktest.Request(sdk.Edit)
	r.Options.MCPServers = []sdk.MCPServer{{Name: "shell", Command: "a"}}

	if _, err := New().BuildArgs(t.Context(), sdktest.Context(t), r); err == nil {
		t.Error("it was not refused")
	}
}
