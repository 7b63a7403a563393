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
	sdktest.WriteFile(t, c.Env["HOME"], ".copilot/permissions-config.json",
		`{"locations": {"`+c.Dir+`": {"tool_approvals": [{"kind": "write"}], "allowed_directories": ["/other"]}}}`)
	refuses(func(*sdk.Request) {})
	refuses(func(r *sdk.Request) { r.Permission = sdk.Edit })

	c.Dir = t.TempDir()
	sdktest.Build(t, New(), c, sdktest.Request(sdk.Edit))
}

func TestAServerCannotHaveTheNameOfCopilotsShell(t *testing.T) {
	r := sdktest.Request(sdk.Edit)
	r.Options.MCPServers = []sdk.MCPServer{{Name: "shell", Command: "a"}}

	if _, err := New().BuildArgs(t.Context(), sdktest.Context(t), r); err == nil {
		t.Error("it was not refused")
	}
}
