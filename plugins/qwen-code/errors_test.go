package qwencode

import (
	"fmt"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func failure(t *testing.T, message string, exit int) sdk.Failure {
	t.Helper()
	stdout := fmt.Sprintf(`{"type":"result","is_error":true,"error":{"message":%q}}`, message)
	return *sdktest.Parse(t, Runtime{}, sdktest.Context(t), sdktest.Output{Stdout: stdout, Exit: exit}).Failure
}

func TestEveryError(t *testing.T) {
	for kind, messages := range map[sdk.FailureKind][]string{
		sdk.KindAuth: {
			"Qwen OAuth free tier has been discontinued as of 2026-04-15.", "Qwen OAuth credentials expired.", "No auth type is selected.",
			"Invalid auth method selected.", "Missing API key for OpenAI-compatible auth.", "Missing credentials for modelProviders model 'a'.",
			"Missing baseUrl for modelProviders model 'a'.", "Anthropic provider missing required baseUrl", "Missing model for openai auth.",
			"ANTHROPIC_BASE_URL environment variable not found.", "[API Error: 401 No.]", "[API Error: 403 No.]", "[API Error: 400 invalid_api_key]",
			"authentication_error", "permission_error", "Model.AccessDenied",
		},
		sdk.KindRateLimit: {
			"Quota exhausted: No.", "Qwen OAuth quota exceeded: No.", "[API Error: 429 No.]", "[API Error: 402 No.]", "[API Error: No.]\nPossible quota limitations in place",
			"[API Error: 400 Access denied, please make sure your account is in good standing.]", "[API Error: 400 Arrearage]",
			"Throttling.AllocationQuota", "insufficient_quota", "rate_limit_error", "billing_error",
		},
		sdk.KindUnavailable: {
			"[API Error: 503 No.]", "[API Error: 529 No.]", "overloaded_error", "[API Error: terminated]", "[API Error: Connection error.]",
			"[API Error: Request timeout after 120s.]", "socket hang up",
		},
		sdk.KindInvalidRequest: {
			"Context is too large to send safely", "context_length_exceeded", "request_too_large", "data_inspection_failed", "DataInspectionFailed",
			"content_filter", "invalid_parameter_error", "not_found_error", "[API Error: 404 No.]",
		},
		sdk.KindRuntime: {"Loop detected", "[API Error: An unknown error occurred.]"},
	} {
		for _, message := range messages {
			if got := failure(t, message, 1).Kind; got != kind {
				t.Errorf("%s: got %s, want %s", message, got, kind)
			}
		}
	}
	for exit, kind := range map[int]sdk.FailureKind{42: sdk.KindInvalidRequest, 44: sdk.KindRuntime, 52: sdk.KindRuntime, 53: sdk.KindRuntime, 55: sdk.KindRuntime} {
		sdktest.Equal(t, failure(t, "the exit status outranks a quota", exit).Kind, kind)
	}
}

func TestResetTimes(t *testing.T) {
	said := time.Date(2026, time.December, 25, 10, 0, 0, 0, time.UTC)
	for message, want := range map[string]string{
		"will reset at 12-27 09:25:00 UTC.":           "2026-12-27 09:25:00",
		"will reset at 01-02 09:25:00 UTC.":           "2027-01-02 09:25:00",
		"will reset at 2026-12-31 23:59:59 +0800 CST": "2026-12-31 15:59:59",
		"Please try again in 20s.":                    "2026-12-25 10:00:20",
		"will reset at 2026-12-31 23:59:59":           "0001-01-01 00:00:00",
		"will reset at 13-45 09:25:00 UTC":            "0001-01-01 00:00:00",
	} {
		sdktest.Equal(t, resetsAt(message, said).UTC().Format(time.DateTime), want)
	}
	sdktest.Equal(t, failure(t, "Quota exhausted: it will reset at 2030-01-01 00:00:00 UTC", 1).ResetsAt.Year(), 2030)
}

func TestTheRequestLogTellsOfRetriesButNotOfTheURL(t *testing.T) {
	const request = `[log_1a, retryOf: log_2b, x-request-id: "a"] post http://host/v1?key=SECRET `
	for stdout, want := range map[string]sdktest.Want{
		request + "failed with status 429 in 5ms - retrying":                                       {Kind: sdk.KindRateLimit, Events: "retry:rate_limit"},
		request + "failed with status 502 in 5ms - retrying":                                       {Kind: sdk.KindUnavailable, Events: "retry:unavailable"},
		"[log_1a] connection failed - retrying":                                                    {Kind: sdk.KindUnavailable, Events: "retry:unavailable"},
		request + "failed with status 401 in 5ms - error; not retryable":                           {Kind: sdk.KindRuntime},
		request + "failed with status 429 in 5ms\n" + request + "succeeded with status 200 in 5ms": {Kind: sdk.KindRuntime, Events: "retry:rate_limit text"},
	} {
		sdktest.CheckOutput(t, Runtime{}, sdktest.Context(t), sdktest.Output{Stdout: stdout, End: sdk.EndTimeout}, want)
	}
	o := sdktest.Output{Stdout: request + "failed with status 429 in 5ms", End: sdk.EndDone}
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, sdktest.Context(t), o).Failure.Message, "the model's service answered with status 429")
}

func TestTalkOfLimitsIsAnAnswer(t *testing.T) {
	const answer = "Quota exhausted: 429"
	stdout := `{"type":"system","subtype":"init","session_id":"s"}` + "\n" + `{"type":"result","result":"` + answer + `"}`
	sdktest.CheckOutput(t, Runtime{}, sdktest.Context(t), sdktest.Output{Stdout: stdout, Stderr: "a hook says\nUsage: hook"}, sdktest.Want{Reply: answer, Events: "session done"})
}

func TestABadArgumentIsNamed(t *testing.T) {
	sdktest.CheckOutput(t, Runtime{}, sdktest.Context(t), sdktest.Output{Stderr: "Unknown argument: x\nUsage: qwen\n--openai-api-key", Exit: 1},
		sdktest.Want{Kind: sdk.KindInvalidRequest, Message: "Unknown argument: x"})
}
