package codex

import (
	"strings"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestOnlyTheProviderInUseEntersTheSandbox(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, c.Env["HOME"], ".codex/config.toml", `model_provider = "one"
model_providers.one = { base_url = "https://one.test", env_key = "ONE_KEY", env_http_headers = { Team = "ONE_TEAM" } }
model_providers.two = { base_url = "https://two.test", env_key = "TWO_KEY" }`)
	sdktest.WriteFile(t, c.Env["HOME"], ".codex/work.config.toml", `model_provider = "two"`)
	sdktest.WriteFile(t, c.Dir, ".codex/config.toml", `mcp_servers.theirs.url = "https://theirs.test"`)
	for args, host := range map[string]string{
		"": "https://one.test", "-p work": "https://two.test", "-c model_provider=two": "https://two.test", "--oss": "localhost:11434",
	} {
		needs := sdktest.Needs(t, Runtime{}, c, sdk.NeedsRequest{ExtraArgs: strings.Fields(args)})

		sdktest.SameSet(t, needs.Hosts, host)
		sdktest.Contains(t, needs.Variables, "ONE_KEY", args == "")
		sdktest.Contains(t, needs.Variables, "ONE_TEAM", args == "")
	}
}

func TestTheSandboxHasOnlyTheDaysThatASessionCanBeIn(t *testing.T) {
	c := sdktest.Context(t)
	c.Env["CODEX_HOME"] = t.TempDir()
	c.Env["TZ"] = "Asia/Tokyo"
	sessions := c.Env["CODEX_HOME"] + "/sessions/"
	sdktest.WriteFile(t, sessions, "2025/03/04/rollout-x-"+sdktest.UUID+".jsonl", "")
	now := time.Date(2026, 12, 30, 20, 0, 0, 0, time.UTC)

	sdktest.SameSet(t, sessionFolders(c, "", now), sessions+"2026/12/31", sessions+"2027/01/01")
	sdktest.SameSet(t, sessionFolders(c, sdktest.UUID, now), sessions+"2025/03/04")
}
