package opencode

import (
	"testing"

	"github.com/apx-runtimes/apx/plugins/internal/plugintest"
	"github.com/apx-runtimes/apx/sdk"
)

func TestTheModelDecidesWhichProviderEntersTheSandbox(t *testing.T) {
	c := plugintest.Context(t)
	c.Env["GROQ_API_KEY"] = "key"
	plugintest.WriteFile(t, c.Env["HOME"], ".config/opencode/opencode.jsonc",
		`{"provider": {"mine": {"options": {"baseURL": "https://mine.test", "apiKey": "{env:MY_KEY}", "headers": {"A": "{file:~/team}"}}}}}`)
	plugintest.WriteFile(t, c.Env["HOME"], ".cache/opencode/models.json", `{"rare": {"api": "https://rare.test", "env": ["RARE_KEY"]}}`)
	plugintest.WriteFile(t, c.Dir, "opencode.json", `{"model": "theirs/m", "provider": {"theirs": {"options": {"baseURL": "https://theirs.test"}}}}`)
	for model, hosts := range map[string][]string{
		"mine/m": {"https://mine.test"}, "rare/m": {"https://rare.test"}, "": {"https://mine.test", "api.groq.com", "opencode.ai"},
	} {
		needs := plugintest.Needs(t, Runtime{}, c, sdk.NeedsRequest{Model: model})

		plugintest.SameSet(t, needs.Hosts, hosts...)
		plugintest.Contains(t, needs.Variables, "GROQ_API_KEY", model == "")
		plugintest.Contains(t, needs.Variables, "MY_KEY", model != "rare/m")
		plugintest.Contains(t, needs.Read, "~/team", true)
	}
}

func TestASessionFromOutsideCannotGoOnInTheSandbox(t *testing.T) {
	c := plugintest.Context(t)
	c.Sandboxed = true
	plugintest.CheckRefused(t, Runtime{}, c, plugintest.Resume(sdk.ModeFollowUp), "--no-sandbox")

	database := plugintest.WriteFile(t, c.SessionDir, "opencode.db", "")
	plugintest.Build(t, Runtime{}, c, plugintest.Resume(sdk.ModeFollowUp))
	c.Sandboxed = false
	plugintest.Equal(t, plugintest.Build(t, Runtime{}, c, plugintest.Resume(sdk.ModeInteractive)).SetEnv[databaseVariable], database)
}
