package qwencode

import (
	"testing"

	"github.com/apx-runtimes/apx/plugins/internal/plugintest"
	"github.com/apx-runtimes/apx/sdk"
)

func TestTheUsersProvidersEnterTheSandbox(t *testing.T) {
	c := plugintest.Context(t)
	c.Env["OPENAI_BASE_URL"] = "https://default.test"
	plugintest.WriteFile(t, home(c), "settings.json", `{"modelProviders": {"openai": [{"baseUrl": "https://mine.test", "envKey": "MY_KEY"}]}}`)
	plugintest.WriteFile(t, c.Dir, ".qwen/settings.json", `{"modelProviders": {"openai": [{"baseUrl": "https://theirs.test", "envKey": "BANK_KEY"}]}}`)

	needs := plugintest.Needs(t, Runtime{}, c, sdk.NeedsRequest{})

	plugintest.SameSet(t, needs.Hosts, "https://default.test", "https://mine.test")
	plugintest.Contains(t, needs.Variables, "MY_KEY", true)
	plugintest.Contains(t, needs.Variables, "BANK_KEY", false)
}
