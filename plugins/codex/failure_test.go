package codex

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

const threadStarted = `{"type":"thread.started","thread_id":"` + thread + `"}` + "\n"

func failedTurn(message string) sdktest.Output {
	return sdktest.Output{Stdout: threadStarted + fmt.Sprintf(`{"type":"turn.failed","error":{"message":%q}}`, message), Exit: 1}
}

func recordedFailure(message, code string) string {
	return fmt.Sprintf(`{"payload":{"type":"task_complete","error":{"message":%q,"codex_error_info":%s}}}`+"\n", message, code)
}

func TestEveryErrorCode(t *testing.T) {
	for kind, codes := range map[sdk.FailureKind][]string{
		sdk.KindAuth: {`"unauthorized"`, `{"http_connection_failed":{"http_status_code":401}}`},
		sdk.KindRateLimit: {
			`"usage_limit_exceeded"`, `"rate_limit_exceeded"`, `"api_key_spend_limit_exceeded"`, `"project_spend_limit_exceeded"`,
			`"organization_spend_limit_exceeded"`, `{"response_too_many_failed_attempts":{"http_status_code":429}}`,
		},
		sdk.KindUnavailable: {
			`"server_overloaded"`, `"policy_capacity_unavailable"`, `"internal_server_error"`,
			`{"http_connection_failed":{"http_status_code":null}}`, `{"response_stream_connection_failed":{"http_status_code":502}}`,
			`{"response_stream_disconnected":{"http_status_code":null}}`,
		},
		sdk.KindInvalidRequest: {
			`"context_window_exceeded"`, `"model_not_found"`, `"bad_request"`, `"invalid_prompt"`, `"inference_hook_denied"`,
			`"cyber_policy"`, `"bio_policy"`, `"misalignment_policy_violation"`,
		},
		sdk.KindRuntime: {
			`"session_budget_exceeded"`, `"sandbox_error"`, `{"active_turn_not_steerable":{"turn_kind":"review"}}`,
			`"thread_rollback_failed"`, `"other"`, `"from_a_later_release"`, `null`,
		},
	} {
		for _, code := range codes {
			t.Run(code, func(t *testing.T) {
				c := sdktest.Context(t)
				sdktest.WriteFile(t, c.Env["HOME"], rollout, recordedFailure("No.", code))
				sdktest.CheckOutput(t, Runtime{}, c, failedTurn("No."), sdktest.Want{Kind: kind, Message: "No.", Events: "session done"})
			})
		}
	}
}

func TestAnEarlierTurnsCodeDoesNotCount(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, c.Env["HOME"], rollout, recordedFailure("No.", `"unauthorized"`)+`{"payload":{"type":"task_started"}}`)
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, c, failedTurn("No.")).Failure.Kind, sdk.KindRuntime)
}

func TestEveryErrorMessage(t *testing.T) {
	for kind, messages := range map[sdk.FailureKind][]string{
		sdk.KindAuth: {
			"Your access token could not be refreshed. Please log out and sign in again.",
			"Your access token could not be refreshed because you have since logged out or signed in to another account.",
			"Missing environment variable: `MY_TOKEN`.", "Token data is not available.", "Not logged in",
			"unexpected status 401 Unauthorized: No.", "unexpected status 403 Forbidden: No.",
		},
		sdk.KindRateLimit: {
			"You’ve hit your usage limit. Try again later.", "You've hit your usage limit for a-model.",
			"Your workspace is out of credits. Add credits to continue.", "You hit your spend cap set in your workspace.",
			"You hit your spend cap set by the owner of your workspace.", "Your API project has reached its spend limit.",
			"Quota exceeded. Check your plan and billing details.", "To use Codex with your ChatGPT plan, upgrade to Plus.",
			"rate limit exceeded: No.", "exceeded retry limit, last status: 429 Too Many Requests",
			"stream disconnected before completion: Rate limit reached", "unexpected status 402 Payment Required: No.",
		},
		sdk.KindUnavailable: {
			"Selected model is at capacity. Please try a different model.", "Policy-restricted capacity is unavailable.",
			"We’re currently experiencing high demand, which may cause temporary errors.", "request timed out",
			"stream disconnected before completion: closed", "Connection failed: no route",
			"Error while reading the server response: closed", "unexpected status 502 Bad Gateway: No.",
		},
		sdk.KindInvalidRequest: {
			"Codex ran out of room in the model's context window.", "Incomplete response returned, reason: content_filter",
			"Image poisoning", "unsupported operation: x", "duplicate tool: x", "no thread with id: x", "agent thread limit reached",
			`{"error":{"message":"No."}}`,
		},
		sdk.KindRuntime: {
			"turn aborted.", "interrupted (Ctrl-C).", "budget reached", "timeout waiting for child process to exit",
			"spawn failed: child stdout/stderr not captured", "session configured event was not the first event in the stream",
			"internal error; agent loop died unexpectedly", "codex-linux-sandbox was required but not provided",
			"sandbox error: command timed out", "sandbox error: sandbox denied exec error, stdout: Quota exceeded", "Fatal error: no api key tool",
		},
	} {
		for _, message := range messages {
			sdktest.CheckOutput(t, Runtime{}, sdktest.Context(t), failedTurn(message), sdktest.Want{Kind: kind, Message: message, Events: "session done"})
		}
	}
}

func TestResetTimes(t *testing.T) {
	printed := time.Date(2027, 1, 1, 20, 0, 0, 0, time.UTC) // already the 2nd in Tokyo
	for _, test := range []struct{ zone, message, want string }{
		{"", "Try again at 11:05 PM.", "2027-01-01T23:05:00Z"},
		{"Asia/Tokyo", "Buy more or try again at 9:30 AM.", "2027-01-02T00:30:00Z"},
		{":Asia/Tokyo", "Try again at Feb 3rd, 2027 12:00 PM.", "2027-02-03T03:00:00Z"},
		{"America/New_York", "Try again at Jul 21st, 2027 12:01 AM.", "2027-07-21T04:01:00Z"},
		{"UTC", "Please try again in 1m30s.", "2027-01-01T20:01:30Z"},
		{"UTC", "Try again in 35 seconds.", "2027-01-01T20:00:35Z"},
		{"UTC", "Try again later.", "0001-01-01T00:00:00Z"},
		{"Nowhere", "Try again at 11:05 PM.", "0001-01-01T00:00:00Z"},
	} {
		reset := resetsAt(test.message, printed, map[string]string{"TZ": test.zone})
		sdktest.Equal(t, reset.UTC().Format(time.RFC3339), test.want)
	}

	c := sdktest.Context(t)
	c.Env["TZ"] = "UTC"
	failure := sdktest.Parse(t, Runtime{}, c, failedTurn("You’ve hit your usage limit. Try again at Jan 1st, 2027 8:00 PM.")).Failure
	sdktest.Equal(t, failure.ResetsAt, printed)
}

func TestAnAnswerAboutLimitsStaysAnAnswer(t *testing.T) {
	const answer = "You hit your spend cap. Try again at 9:30 AM."
	o := sdktest.Output{Stderr: "error: from a tool", Stdout: threadStarted +
		`{"type":"item.completed","item":{"type":"agent_message","text":"` + answer + `"}}` + "\n" + `{"type":"turn.completed"}`}
	sdktest.CheckOutput(t, Runtime{}, sdktest.Context(t), o, sdktest.Want{Reply: answer, Events: "session text done"})
}

func TestErrorsAtStart(t *testing.T) {
	c := sdktest.Context(t)
	o := sdktest.Output{Exit: 2, Stderr: "error: unexpected argument '--api-key' found\n\nUsage: codex exec\n"}
	sdktest.CheckOutput(t, Runtime{}, c, o, sdktest.Want{Kind: sdk.KindInvalidRequest, Message: "'--api-key'"})
	o = sdktest.Output{Exit: 1, Stderr: "Error loading config.toml:\nconfig.toml:2:5: unclosed table\n  |\n2 | [api_key\n"}
	sdktest.CheckOutput(t, Runtime{}, c, o, sdktest.Want{Kind: sdk.KindRuntime, Message: "config.toml: config.toml:2:5: unclosed table"})
}

func TestAHugeProjectConfigIsRefusedUnread(t *testing.T) {
	c := sdktest.Context(t)
	huge := strings.Repeat("#\n", maxProjectConfig)
	sdktest.WriteFile(t, c.Env["HOME"], ".codex/config.toml", huge) // the user's own grows with each trusted project
	sdktest.Build(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly))
	sdktest.WriteFile(t, c.Dir, ".codex/config.toml", "[broken\n"+huge)
	sdktest.CheckRefused(t, Runtime{}, c, sdktest.Request(sdk.ReadOnly), "over 64 KiB")
}
