package claudecode

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

const started = `{"type":"system","subtype":"init","session_id":"id"}` + "\n"

// failedRequest is a run whose last request failed. fields are added to its result.
func failedRequest(category, fields string) sdktest.Output {
	return sdktest.Output{Exit: 1, Stdout: started +
		fmt.Sprintf(`{"type":"assistant","is_api_error_message":true,"error":%q}`+"\n", category) +
		`{"type":"result","is_error":true,"result":"No."` + fields + "}\n"}
}

func checkKinds(t *testing.T, output func(name string) sdktest.Output, kinds map[sdk.FailureKind]string) {
	t.Helper()
	for kind, names := range kinds {
		for name := range strings.FieldsSeq(names) {
			t.Run(name, func(t *testing.T) {
				sdktest.CheckOutput(t, Runtime{}, sdktest.Context(t), output(name), sdktest.Want{Kind: kind, Message: "No.", Events: "session done"})
			})
		}
	}
}

func TestEveryCategory(t *testing.T) {
	checkKinds(t, func(name string) sdktest.Output { return failedRequest(name, "") }, map[sdk.FailureKind]string{
		sdk.KindAuth:           "authentication_failed oauth_org_not_allowed account_on_hold verification_required cloud_credential_error",
		sdk.KindRateLimit:      "billing_error rate_limit",
		sdk.KindUnavailable:    "overloaded server_error",
		sdk.KindInvalidRequest: "invalid_request model_not_found",
		sdk.KindRuntime:        "max_output_tokens unknown",
	})
	failure := sdktest.Parse(t, Runtime{}, sdktest.Context(t), failedRequest("unknown", `,"api_error_status":402`)).Failure
	sdktest.Equal(t, failure.Kind, sdk.KindRateLimit)
}

func TestEveryCause(t *testing.T) {
	output := func(name string) sdktest.Output {
		return failedRequest("invalid_request", `,"api_error":"`+name+`"`)
	}
	checkKinds(t, output, map[sdk.FailureKind]string{
		sdk.KindAuth:           "org_disabled_credential invalid_credential_header provider_credentials gateway_signin_required gateway_session_expired",
		sdk.KindRateLimit:      "usage_limit_reached",
		sdk.KindUnavailable:    "connection_failed network_edge_blocked tls_cert_invalid tls_cert_signature_failure",
		sdk.KindInvalidRequest: "pdf_too_large tool_history_mismatch",
	})
}

func TestEveryTerminalReason(t *testing.T) {
	output := func(name string) sdktest.Output {
		return failedRequest("overloaded", `,"terminal_reason":"`+name+`"`)
	}
	checkKinds(t, output, map[sdk.FailureKind]string{
		sdk.KindRateLimit:      "five_hour_line_reached",
		sdk.KindInvalidRequest: "blocking_limit rapid_refill_breaker prompt_too_long image_error",
		sdk.KindRuntime: `max_turns budget_exhausted malformed_tool_use_exhausted structured_output_retry_exhausted
			stop_hook_prevented hook_stopped tool_deferred_unavailable`,
		// These leave the kind to the request that failed.
		sdk.KindUnavailable: `api_error model_error aborted_streaming aborted_tools tool_deferred background_requested
			conversation_ended completed turn_setup_failed`,
	})
}

func TestEveryStartupReason(t *testing.T) {
	output := func(name string) sdktest.Output { return failedRequest("", `,"startup_failure_reason":"`+name+`"`) }
	checkKinds(t, output, map[sdk.FailureKind]string{
		sdk.KindAuth: `org_pin_api_key_conflict org_pin_mismatch org_verify_failed org_config_refused org_signin_ended provider_not_allowed
			gateway_signin_required gateway_access_denied consumer_terms_review_in_terminal consumer_terms_accept_on_web`,
		sdk.KindUnavailable: "remote_settings_required_unavailable org_config_required_unavailable",
		sdk.KindRuntime: `managed_settings_invalid proxy_invalid temp_dir_unusable cwd_unavailable shell_tool_missing session_held_by_background
			worktree_resume_refused worktree_unverified cli_version_too_old bypass_root sandbox_required_unavailable initialize_not_first
			config_file_invalid managed_settings_not_delivered initialize_fields_not_delivered sideload_flags_disabled resume_target_not_found`,
	})
}

func TestResetTimes(t *testing.T) {
	for info, want := range map[string]time.Time{
		`"status":"rejected","resetsAt":2000`:                        time.Unix(2000, 0),
		`"status":"rejected","resetsAt":2000,"overageResetsAt":1000`: time.Unix(1000, 0),
		`"status":"rejected","resetsAt":2000,"overageResetsAt":3000`: time.Unix(2000, 0),
		`"status":"rejected","resetsAt":2000,"isUsingOverage":true`:  {},
		`"status":"allowed_warning","resetsAt":2000`:                 {},
		`"status":"rejected"`:                                        {},
	} {
		o := failedRequest("rate_limit", "")
		o.Stdout = `{"type":"rate_limit_event","rate_limit_info":{` + info + "}}\n" + o.Stdout
		sdktest.Equal(t, sdktest.Parse(t, Runtime{}, sdktest.Context(t), o).Failure.ResetsAt, want)
	}
}

func TestAnAPIKeysSpendLimitHasItsResetTime(t *testing.T) {
	const message = "API Error: 400 You have reached your specified API usage limits. You will regain access on 2027-01-01 at 00:00 UTC."
	o := sdktest.Output{Stdout: started + `{"type":"result","is_error":true,"result":"` + message + `"}`}
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, sdktest.Context(t), o).Failure.ResetsAt.Unix(), 1798761600)
}

func TestAnAnswerAboutLimitsStaysAnAnswer(t *testing.T) {
	const answer = "API Error: 429. You've hit your 5-hour limit"
	o := sdktest.Output{Stderr: "error: from a hook", Stdout: started + `{"type":"result","result":"` + answer + `"}`}
	sdktest.CheckOutput(t, Runtime{}, sdktest.Context(t), o, sdktest.Want{Reply: answer, Events: "session done"})
}

func TestASubAgentsErrorIsNotTheRuns(t *testing.T) {
	o := failedRequest("rate_limit", "")
	o.Stdout = strings.Replace(o.Stdout, `"error":`, `"parent_tool_use_id":"a","error":`, 1)
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, sdktest.Context(t), o).Failure.Kind, sdk.KindRuntime)
}

func TestABadArgumentIsAnInvalidRequest(t *testing.T) {
	o := sdktest.Output{Exit: 1, Stderr: "error: unknown option '--api-key'\nUsage: claude\n"}
	sdktest.CheckOutput(t, Runtime{}, sdktest.Context(t), o, sdktest.Want{Kind: sdk.KindInvalidRequest, Message: "'--api-key'"})
}
