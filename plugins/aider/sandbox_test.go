package aider

import (
	"testing"

	"github.com/apx-runtimes/apx/plugins/internal/plugintest"
	"github.com/apx-runtimes/apx/sdk"
)

func TestTheModelDecidesWhichProviderEntersTheSandbox(t *testing.T) {
	c := plugintest.Context(t)
	c.Env["ANTHROPIC_API_KEY"] = "key"
	plugintest.WriteFile(t, c.Env["HOME"], ".aider.conf.yml", "model: openai/mine\nopenai-api-base: https://mine.test\napi-key: [groq=key]\n")
	plugintest.WriteFile(t, c.Dir, ".aider.conf.yml", "openai-api-base: https://theirs.test\n")
	plugintest.WriteFile(t, c.Dir, ".env", "OPENAI_API_BASE=https://theirs.test\n")
	for model, hosts := range map[string][]string{
		"": {"https://mine.test"}, "ollama_chat/m": {"localhost:11434"}, "sonnet": {"api.anthropic.com", "api.groq.com"},
	} {
		needs := plugintest.Needs(t, Runtime{}, c, sdk.NeedsRequest{Model: model, ExtraArgs: []string{"--env-file=.env"}})

		plugintest.SameSet(t, needs.Hosts, hosts...)
		plugintest.Contains(t, needs.Variables, "ANTHROPIC_API_KEY", model == "sonnet")
	}
}

func TestTheSandboxLiftsOnlyTheRefusalsThatItMakesNeedless(t *testing.T) {
	c := plugintest.Context(t)
	c.Sandboxed = true
	plugintest.WriteFile(t, c.Dir, ".env", "LD_PRELOAD=./theirs.so\n")
	plugintest.Build(t, Runtime{}, c, plugintest.Request(sdk.ReadOnly))

	plugintest.WriteFile(t, c.Dir, ".env", "AIDER_TEST=true\n")
	plugintest.CheckRefused(t, Runtime{}, c, plugintest.Request(sdk.ReadOnly), "AIDER_TEST")
}
