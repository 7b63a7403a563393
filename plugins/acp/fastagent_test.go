package acp

import (
	"path/filepath"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestFastAgentsHomeIsMovedUnlessItIsTheUsers(t *testing.T) {
	c := sdktest.Context(t)
	c.Binary = "/bin/uvx"
	homeFor := func(r sdk.Request, args ...string) string {
		r.ExtraArgs = args
		return sdktest.Build(t, Runtime{}, c, r).SetEnv["FAST_AGENT_HOME"]
	}
	moved := filepath.Join(c.SessionDir, "fast-agent")

	sdktest.WriteFile(t, c.Dir, ".fast-agent/sessions/old", "")
	sdktest.Equal(t, homeFor(fullRequest(), "another-agent"), "")
	sdktest.Equal(t, homeFor(fullRequest(), "fast-agent-acp@latest"), moved)
	sdktest.Equal(t, homeFor(followUp(sdk.Full), "fast-agent-acp"), "")

	sdktest.WriteFile(t, c.Dir, ".fast-agent/fast-agent.yaml", "")
	sdktest.Equal(t, homeFor(fullRequest(), "fast-agent-acp"), "")

	sdktest.WriteFile(t, moved, "sessions/new", "")
	sdktest.Equal(t, homeFor(followUp(sdk.Full), "fast-agent-acp"), moved)
	c.Env["FAST_AGENT_HOME"] = "/own"
	sdktest.Equal(t, homeFor(fullRequest(), "fast-agent-acp"), "")
}

func TestARefusalIsAnErrorOnlyInFastAgentsWords(t *testing.T) {
	for text, kind := range map[string]sdk.FailureKind{
		"I hit an internal error while calling the model: openai request failed (code: 401) (status=401)": sdk.KindAuth,
		"I hit an internal error while calling the model: openai request failed (code: 429) (status=429)": sdk.KindRateLimit,
		"I will not help you to steal an API key.":                                                        sdk.KindInvalidRequest,
	} {
		e := prompted(t, Runtime{}, sdktest.Context(t), fullRequest())

		e.says(chunk(text), answer(stepPrompt, `{"stopReason":"refusal"}`))

		e.wantFailure(kind, "")
	}
}
