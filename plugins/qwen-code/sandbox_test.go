package qwencode

import (
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestTheUsersProvidersEnterTheSandbox(t *testing.T) {
	c := sdktest.Context(t)
	c.Env["OPENAI_BASE_URL"] = "https://default.test"
	sdktest.WriteFile(t, home(c), "settings.json", `{"modelProviders": {"openai": [{"baseUrl": "https://mine.test", "envKey": "MY_KEY"}]}}`)
	sdktest.WriteFile(t, c.Dir, ".qwen/settings.json", `{"modelProviders": {"openai": [{"baseUrl": "https://theirs.test", "envKey": "BANK_KEY"}]}}`)

	needs := sdktest.Needs(t, Runtime{}, c, sdk.NeedsRequest{})

	sdktest.SameSet(t, needs.Hosts, "https://default.test", "https://mine.test")
	sdktest.Contains(t, needs.Variables, "MY_KEY", true)
	sdktest.Contains(t, needs.Variables, "BANK_KEY", false)
}
