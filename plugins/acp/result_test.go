package acp

import (
	"os"
	"testing"

	"github.com/apx-runtimes/apx/plugins/acp/cline"
	"github.com/apx-runtimes/apx/plugins/acp/copilot"
	"github.com/apx-runtimes/apx/plugins/acp/kilo"
	"github.com/apx-runtimes/apx/plugins/acp/pi"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

var ranACommand = updateOf("tool_call", `"toolCallId":"a","title":"ls","kind":"execute","status":"completed"`)

func TestErrorsHaveTheirKind(t *testing.T) {
	for failure, kind := range map[string]sdk.FailureKind{
		`{"code":-32000,"message":"Log in first"}`:                                          sdk.KindAuth,
		`{"code":401,"message":"No"}`:                                                       sdk.KindAuth,
		`{"code":-32603,"message":"Internal error","data":{"details":"401 No"}}`:            sdk.KindAuth,
		`{"code":-32603,"message":"No","data":{"errorName":"ProviderAuthError"}}`:           sdk.KindAuth,
		`{"code":-32603,"message":"Internal error: failure 429"}`:                           sdk.KindRateLimit,
		`{"code":-32603,"message":"Internal error","data":{"errorKind":"rate_limit"}}`:      sdk.KindRateLimit,
		`{"code":-32000,"message":"You have hit your usage limit"}`:                         sdk.KindRateLimit,
		`{"code":-32603,"message":"Internal error: Overloaded"}`:                            sdk.KindUnavailable,
		`{"code":-32603,"message":"Internal error","data":"a.js:401:7 has a syntax error"}`: sdk.KindRuntime,
	} {
		t.Run(failure, func(t *testing.T) {
			e := prompted(t, Runtime{}, sdktest.Context(t), fullRequest())
			e.says(refusal(stepPrompt, failure))
			e.wantFailure(kind, "")
		})
	}
}

func TestNoLoginIsNotMistakenForALostSession(t *testing.T) {
	e := begin(t, copilot.New(), sdktest.Context(t), followUp(sdk.Full))

	e.says(answer(stepInitialize, ableAgent), refusal(stepOpen, `{"code":-32000,"message":"Authentication required"}`))

	e.wantFailure(sdk.KindAuth, "Authentication required")
	wantIn(t, e.result().Failure.Hint, "copilot login")
}

func TestTheEndOfATurnIsNotSuccess(t *testing.T) {
	ended := answer(stepPrompt, endTurn)
	for want, c := range map[string]struct {
		runtime twoWay
		lines   []string
		kind    sdk.FailureKind
	}{
		"no answer":      {Runtime{}, []string{ended}, sdk.KindRuntime},
		"max_tokens":     {Runtime{}, []string{chunk("Hel"), answer(stepPrompt, `{"stopReason":"max_tokens"}`)}, sdk.KindRuntime},
		"refused":        {Runtime{}, []string{answer(stepPrompt, `{"stopReason":"refusal"}`)}, sdk.KindInvalidRequest},
		"":               {Runtime{}, []string{chunk("Hello.")}, sdk.KindRuntime},
		"(HTTP 401). Ch": {copilot.New(), []string{chunk("Error: It failed (HTTP 401).\n  Check the key."), ended}, sdk.KindAuth},
		"429 slow down":  {copilot.New(), []string{ranACommand, chunk("Error: Last error: 429 slow down"), ended}, sdk.KindRateLimit},
		"Retrying":       {pi.New(), []string{ranACommand, chunk("Retrying..."), chunk("Retry finished, resuming."), ended}, sdk.KindUnavailable},
	} {
		t.Run(want, func(t *testing.T) {
			e := prompted(t, c.runtime, sdktest.Context(t), fullRequest())
			e.says(c.lines...)
			e.wantFailure(c.kind, want)
		})
	}
}

func TestCopilotsFileTellsTheModelsWordsFromItsOwn(t *testing.T) {
	said := func(text string) string { return `{"type":"assistant.message","data":{"content":"` + text + `"}}` }
	play := func(log string, lines ...string) *exchange {
		c := sdktest.Context(t)
		sdktest.WriteFile(t, c.Env["HOME"], ".copilot/session-state/s1/events.jsonl", log)
		e := prompted(t, copilot.New(), c, fullRequest())
		e.says(append(lines, answer(stepPrompt, endTurn))...)
		return e
	}

	play(said("Error: 401 is what it gives."), chunk("Error: 401 is what it gives.")).wantReply("Error: 401 is what it gives.")
	play(said("Built. Warning: slow."), chunk("Built. "), chunk("Warning: slow."), chunk("Info: bye")).wantReply("Built. Warning: slow.")
	play(said("Error: 401")+`{"type":"session.error"}`, chunk("Error: 401")).wantFailure(sdk.KindAuth, "401")
}

func TestKilosLogTellsOfItsRetries(t *testing.T) {
	e := prompted(t, kilo.New(), sdktest.Context(t), fullRequest())

	e.logs(`level=ERROR message="stream error" small=true agent=title error.error="AI_APICallError: Overloaded"`)
	e.logs(`level=ERROR message="stream error" small=false agent=code error.error="AI_APICallError: Too Many Requests"`)

	sdktest.Equal(t, e.events(), "retry rate_limit AI_APICallError: Too Many Requests")
	e.says(ranACommand, answer(stepPrompt, endTurn)) // as after a cancel
	e.wantFailure(sdk.KindRateLimit, "Too Many Requests")
}

func TestTokensIncludeTheCachedOnesOnce(t *testing.T) {
	for usage, want := range map[string]string{
		`{"inputTokens":100,"outputTokens":10,"totalTokens":110,"cachedReadTokens":20}`:                        "100/10/?",
		`{"inputTokens":100,"outputTokens":20,"totalTokens":165,"cachedReadTokens":30,"cachedWriteTokens":10}`: "140/25/?",
		`null`: "?/?/?",
	} {
		e := prompted(t, Runtime{}, sdktest.Context(t), fullRequest())
		e.says(ranACommand, answer(stepPrompt, `{"stopReason":"end_turn","usage":`+usage+`}`))
		sdktest.Equal(t, sdktest.Usage(e.wantReply("")), want)
	}
}

func TestCostIsTheRunsOwnAndTokensOfOneRequestAreLeftOut(t *testing.T) {
	c := sdktest.Context(t)
	for _, run := range []struct{ total, want string }{{"0.5", "?/?/0.5"}, {"0.75", "?/?/0.25"}} {
		e := begin(t, Runtime{}, c, followUp(sdk.Full))
		e.says(answer(stepInitialize, `{"protocolVersion":1,"agentInfo":{"name":"Kilo"},"agentCapabilities":{"loadSession":true}}`),
			answer(stepOpen, `{}`), answer(stepSettle, `{}`), ranACommand, updateOf("usage_update", `"cost":{"currency":"USD","amount":`+run.total+`}`),
			answer(stepPrompt, `{"stopReason":"end_turn","usage":{"inputTokens":1,"outputTokens":1}}`))

		e.c.State = e.result().State // which may be asked for twice
		sdktest.Equal(t, sdktest.Usage(e.result()), run.want)
		c.State = e.result().State
	}
}

func TestPisFileHasItsUsageAndItsErrors(t *testing.T) {
	const (
		file     = ".pi/agent/sessions/--project--/today_s1.jsonl"
		answered = `{"message":{"role":"assistant","usage":{"input":80,"cacheRead":20,"output":10,"cost":{"total":0.5}}}}` + "\n"
		failed   = `{"message":{"role":"assistant","stopReason":"error","errorMessage":"401: no"}}` + "\n"
	)
	c := sdktest.Context(t)
	sdktest.WriteFile(t, c.Env["HOME"], file, failed+answered)
	first := prompted(t, pi.New(), c, fullRequest())
	first.says(chunk("Hello."), answer(stepPrompt, endTurn))
	result := first.wantReply("Hello.")
	sdktest.Equal(t, sdktest.Usage(result), "100/10/0.5")

	c.State = result.State
	sdktest.WriteFile(t, c.Env["HOME"], file, failed+answered+answered+failed)
	second := prompted(t, pi.New(), c, followUp(sdk.Full))
	second.says(ranACommand, answer(stepPrompt, endTurn))

	second.wantFailure(sdk.KindAuth, "401: no")
	sdktest.Equal(t, sdktest.Usage(second.result()), "100/10/0.5")
}

func TestClinesFilesHaveItsTokens(t *testing.T) {
	c := sdktest.Context(t)
	for _, name := range []string{"s1", "helper"} {
		sdktest.WriteFile(t, c.Env["HOME"], ".cline/data/sessions/s1/"+name+".messages.json",
			`{"messages": [{"role": "user"}, {"metrics": {"inputTokens": 100, "outputTokens": 10}}]}`)
	}
	e := prompted(t, cline.New(), c, fullRequest())

	e.says(chunk("Hello."), answer(stepPrompt, endTurn))

	sdktest.Equal(t, sdktest.Usage(e.result()), "200/20/?")
}

func TestAProgramThatIsNoAgentIsSaidToBeNone(t *testing.T) {
	for _, line := range []string{
		refusal(stepInitialize, `{"code":-32601,"message":"Method not found"}`),
		`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}`,
	} {
		e := begin(t, Runtime{}, sdktest.Context(t), fullRequest())
		e.says(line)
		e.wantFailure(sdk.KindInvalidRequest, "does not speak ACP")
	}

	silent := sdk.Outcome{End: sdk.EndTimeout, StdoutFile: os.DevNull, StderrFile: os.DevNull}
	result, err := Runtime{}.ParseResult(t.Context(), sdktest.Context(t), silent)
	sdktest.Must(t, err)
	wantIn(t, result.Failure.Hint, "binary and args")
}
