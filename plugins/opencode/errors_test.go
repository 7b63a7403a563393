package opencode

import (
	"fmt"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

const (
	stepStart  = `{"type":"step_start","sessionID":"ses_1"}` + "\n"
	stepFinish = `{"type":"step_finish","sessionID":"ses_1","part":{"reason":"stop","cost":1,"tokens":{"input":10,"output":1}}}` + "\n"
)

var failedAt = time.UnixMilli(1_800_000_000_000)

func errorEvent(name, data string) string {
	return fmt.Sprintf(`{"type":"error","sessionID":"ses_1","timestamp":%d,"error":{"name":%q,"data":{%s}}}`+"\n", failedAt.UnixMilli(), name, data)
}

func wantFailure(t *testing.T, o sdktest.Output, kind sdk.FailureKind, wait time.Duration) {
	t.Helper()
	var resetsAt time.Time
	if wait != 0 {
		resetsAt = failedAt.Add(wait)
	}
	f := sdktest.Parse(t, Runtime{}, sdktest.Context(t), o).Failure
	if f == nil || f.Kind != kind || !f.ResetsAt.Equal(resetsAt) {
		t.Errorf("%s%s: got %+v, want %s until %s", o.Stdout, o.Stderr, f, kind, resetsAt)
	}
}

func TestEveryNamedError(t *testing.T) {
	for name, kind := range map[string]sdk.FailureKind{
		"ProviderAuthError": sdk.KindAuth, "ContextOverflowError": sdk.KindInvalidRequest, "ContentFilterError": sdk.KindInvalidRequest,
		"MessageOutputLengthError": sdk.KindRuntime, "MessageAbortedError": sdk.KindRuntime, "StructuredOutputError": sdk.KindRuntime,
	} {
		wantFailure(t, sdktest.Output{Stdout: errorEvent(name, `"message":"the name outranks a quota"`)}, kind, 0)
	}
}

func TestEveryCodeOfAService(t *testing.T) {
	for kind, codes := range map[sdk.FailureKind][]string{
		sdk.KindRateLimit:      {"insufficient_quota", "usage_not_included", "FreeUsageLimitError", "GoUsageLimitError"},
		sdk.KindUnavailable:    {"server_is_overloaded", "server_error"},
		sdk.KindInvalidRequest: {"invalid_prompt", "context_length_exceeded"},
	} {
		for _, code := range codes {
			for _, field := range []string{"code", "type"} {
				body := fmt.Sprintf(`{"error":{%q:%q}}`, field, code)
				wantFailure(t, sdktest.Output{Stdout: errorEvent("APIError", fmt.Sprintf(`"message":"No.","responseBody":%q`, body))}, kind, 0)
			}
		}
	}
}

func TestErrorsWithOnlyWords(t *testing.T) {
	for kind, messages := range map[sdk.FailureKind][]string{
		sdk.KindRuntime:        {"Unexpected server error. Check server logs for details.", "Configuration is invalid at /quota/opencode.json", `MCP server "a" failed. No authentication.`},
		sdk.KindInvalidRequest: {"Model not found: a/b"},
		sdk.KindAuth:           {`Failed to initialize provider "a".`, "the server returned a login page instead of JSON.", "Token refresh failed: 400"},
		sdk.KindRateLimit:      {"Request rate increased too quickly", "too_many_requests", "Monthly usage limit reached", "RESOURCE_EXHAUSTED"},
		sdk.KindUnavailable:    {"Provider returned error", "terminated", "socket hang up", "Response decompression failed", "currently at capacity", "getaddrinfo failed"},
	} {
		for _, message := range messages {
			wantFailure(t, sdktest.Output{Stdout: errorEvent("UnknownError", fmt.Sprintf(`"message":%q`, message))}, kind, 0)
			wantFailure(t, sdktest.Output{Stderr: "\x1b[91mError: \x1b[0m" + message, Exit: 1}, kind, 0)
		}
	}
	wantFailure(t, sdktest.Output{Stdout: errorEvent("APIError", `"message":"No.","isRetryable":true`)}, sdk.KindUnavailable, 0)
	wantFailure(t, sdktest.Output{Stderr: "opencode run [message..]\n  --password  basic authentication", Exit: 1}, sdk.KindInvalidRequest, 0)
}

func TestResetTimes(t *testing.T) {
	for data, wait := range map[string]time.Duration{
		`"responseHeaders":{"retry-after":"90"}`:                            90 * time.Second,
		`"responseHeaders":{"retry-after":"2","retry-after-ms":"1500"}`:     1500 * time.Millisecond,
		`"responseHeaders":{"retry-after":"Fri, 15 Jan 2027 09:00:00 GMT"}`: time.Hour,
		`"message":"Please try again in 6m0s."`:                             6 * time.Minute,
		`"responseHeaders":{"retry-after":"soon"}`:                          0,
	} {
		wantFailure(t, sdktest.Output{Stdout: errorEvent("APIError", `"statusCode":429,`+data)}, sdk.KindRateLimit, wait)
	}
}

func TestARetryExplainsAStoppedRun(t *testing.T) {
	for _, test := range []struct {
		fields        string
		wait, resetIn time.Duration
		kind          sdk.FailureKind
	}{
		{`"message":"Monthly usage limit reached"`, 6 * time.Hour, 6 * time.Hour, sdk.KindRateLimit},
		{`"message":"Not now"`, time.Hour, time.Hour, sdk.KindRateLimit},
		{`"message":"scripted failure 429"`, 2 * time.Second, 0, sdk.KindRateLimit},
		{`"message":"Subscribe","reason":"free_tier_limit"`, 2 * time.Second, 0, sdk.KindRateLimit},
		{`"message":"Provider is overloaded"`, time.Hour, 0, sdk.KindUnavailable},
		{`"message":"Token refresh failed: 503"`, 2 * time.Second, 0, sdk.KindUnavailable},
	} {
		line := fmt.Sprintf(`{"type":"apx_retry","sessionID":"ses_1","retry":{%s,"next":%d,"waitMs":%d}}`, test.fields, failedAt.Add(test.wait).UnixMilli(), test.wait.Milliseconds())
		wantFailure(t, sdktest.Output{Stdout: line, End: sdk.EndDone}, test.kind, test.resetIn)
	}
}

func TestASubAgentsRetryEndsWhenItsModelAnswers(t *testing.T) {
	stdout := stepStart + `{"type":"apx_retry","sessionID":"ses_2","retry":{"message":"rate limit"}}` + "\n" + `{"type":"apx_answering","sessionID":"ses_2"}`
	sdktest.CheckOutput(t, Runtime{}, sdktest.Context(t), sdktest.Output{Stdout: stdout, End: sdk.EndTimeout},
		sdktest.Want{Kind: sdk.KindRuntime, Events: "session retry:rate_limit text"})
}

func TestOnlyAMendedOverflowExcusesTheExitStatus(t *testing.T) {
	overflow := errorEvent("ContextOverflowError", `"message":"prompt is too long"`)
	for stdout, want := range map[string]bool{overflow + stepStart + stepFinish: true, overflow: false, stepStart + stepFinish: false} {
		sdktest.Equal(t, sdktest.Parse(t, Runtime{}, sdktest.Context(t), sdktest.Output{Stdout: stdout, Exit: 1}).IgnoreExitCode, want)
	}
}

func TestSubAgentsCountOnceAndTalkOfLimitsIsAnAnswer(t *testing.T) {
	usage := func(session string) string {
		return `{"type":"apx_usage","sessionID":"` + session + `","part":{"cost":1,"tokens":{"input":10,"output":1}}}` + "\n"
	}
	const answer = "Error: 429 usage limit reached"
	stdout := usage("ses_copied") + stepStart + usage("ses_2") + `{"type":"text","part":{"text":"` + answer + `"}}` + "\n" + usage("ses_1") + stepFinish
	sdktest.CheckOutput(t, Runtime{}, sdktest.Context(t), sdktest.Output{Stdout: stdout}, sdktest.Want{Reply: answer, Usage: "20/2/2", Events: "session cost text cost"})
}
