package opencode

import (
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestTheModelDecidesWhichProviderEntersTheSandbox(t *testing.T) {
	c := sdktest.Context(t)
	c.Env["GROQ_API_KEY"] = "key"
	sdktest.WriteFile(t, c.Env["HOME"], ".config/opencode/opencode.jsonc",
		`{"provider": {"mine": {"options": {"baseURL": "https://mine.test", "apiKey": "{env:MY_KEY}", "headers": {"A": "{file:~/team}"}}}}}`)
	sdktest.WriteFile(t, c.Env["HOME"], ".cache/opencode/models.json", `{"rare": {"api": "https://rare.test", "env": ["RARE_KEY"]}}`)
	sdktest.WriteFile(t, c.Dir, "opencode.json", `{"model": "theirs/m", "provider": {"theirs": {"options": {"baseURL": "https://theirs.test"}}}}`)
	for model, hosts := range map[string][]string{
		"mine/m": {"https://mine.test"}, "rare/m": {"https://rare.test"}, "": {"https://mine.test", "api.groq.com", "opencode.ai"},
	} {
		needs := sdktest.Needs(t, Runtime{}, c, sdk.NeedsRequest{Model: model})

		sdktest.SameSet(t, needs.Hosts, hosts...)
		sdktest.Contains(t, needs.Variables, "GROQ_API_KEY", model == "")
		sdktest.Contains(t, needs.Variables, "MY_KEY", model != "rare/m")
		sdktest.Contains(t, needs.Read, "~/team", true)
	}
}

func TestASessionFromOutsideCannotGoOnInTheSandbox(t *testing.T) {
	c := sdktest.Context(t)
	c.Sandboxed = true
	sdktest.CheckRefused(t, Runtime{}, c, sdktest.Resume(sdk.ModeFollowUp), "--no-sandbox")

	database := sdktest.WriteFile(t, c.SessionDir, "opencode.db", "")
	sdktest.Build(t, Runtime{}, c, sdktest.Resume(sdk.ModeFollowUp))
	c.Sandboxed = false
	sdktest.Equal(t, sdktest.Build(t, Runtime{}, c, sdktest.Resume(sdk.ModeInteractive)).SetEnv[databaseVariable], database)
}
