package aider

import (
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestTheModelDecidesWhichProviderEntersTheSandbox(t *testing.T) {
	c := sdktest.Context(t)
	c.Env["ANTHROPIC_API_KEY"] = "key"
	sdktest.WriteFile(t, c.Env["HOME"], ".aider.conf.yml", "model: openai/mine\nopenai-api-base: https://mine.test\napi-key: [groq=key]\n")
	sdktest.WriteFile(t, c.Dir, ".aider.conf.yml", "openai-api-base: https://theirs.test\n")
	sdktest.WriteFile(t, c.Dir, ".env", "OPENAI_API_BASE=https://theirs.test\n")
	for model, hosts := range map[string][]string{
		"": {"https://mine.test"}, "ollama_chat/m": {"localhost:11434"}, "sonnet": {"api.anthropic.com", "api.groq.com"},
	} {
		needs := sdktest.Needs(t, Runtime{}, c, sdk.NeedsRequest{Model: model, ExtraArgs: []string{"--env-file=.env"}})

		sdktest.SameSet(t, needs.Hosts, hosts...)
		sdktest.Contains(t, needs.Variables, "ANTHROPIC_API_KEY", model == "sonnet")
	}
}

func TestTheSandboxLiftsOnlyTheRefusalsThatItMakesNeedless(t *testing.T) {
	c := sdktest.Context(t)
	c.Sandboxed = true
	sdktest.WriteFile(t, c.Dir, ".env", "LD_PRELOAD=./theirs.so\n")
	sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly))

	sdktest.WriteFile(t, c.Dir, ".env", "AIDER_TEST=true\n")
	sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly), "AIDER_TEST")
}
