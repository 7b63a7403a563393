package claudecode

import (
	"cmp"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/sdk"
)

// This file holds what is known of the errors of Claude Code 2.1.358. The lists are the types of the same release of its
// Agent SDK (sdk.d.ts in @anthropic-ai/claude-agent-sdk 0.3.358), but for causes, which only the program's strings show.

// categories is SDKAssistantMessageError, without "unknown".
var categories = map[string]sdk.FailureKind{
	"authentication_failed":  sdk.KindAuth,
	"oauth_org_not_allowed":  sdk.KindAuth,
	"account_on_hold":        sdk.KindAuth,
	"verification_required":  sdk.KindAuth,
	"cloud_credential_error": sdk.KindAuth,
	"billing_error":          sdk.KindRateLimit,
	"rate_limit":             sdk.KindRateLimit,
	"overloaded":             sdk.KindUnavailable,
	"server_error":           sdk.KindUnavailable,
	"invalid_request":        sdk.KindInvalidRequest,
	"model_not_found":        sdk.KindInvalidRequest,
	"max_output_tokens":      sdk.KindRuntime,
}

// causes are the values of api_error that another runtime could get past. They are more exact than a category.
var causes = map[string]sdk.FailureKind{
	"org_disabled_credential":    sdk.KindAuth,
	"invalid_credential_header":  sdk.KindAuth,
	"provider_credentials":       sdk.KindAuth,
	"gateway_signin_required":    sdk.KindAuth,
	"gateway_session_expired":    sdk.KindAuth,
	"usage_limit_reached":        sdk.KindRateLimit,
	"connection_failed":          sdk.KindUnavailable,
	"network_edge_blocked":       sdk.KindUnavailable,
	"tls_cert_invalid":           sdk.KindUnavailable,
	"tls_cert_signature_failure": sdk.KindUnavailable,
}

// terminalReasons is the part of TerminalReason that settles the kind. The others leave it to the error behind them.
var terminalReasons = map[string]sdk.FailureKind{
	"five_hour_line_reached":            sdk.KindRateLimit,
	"blocking_limit":                    sdk.KindInvalidRequest, // of the context window, not of a quota
	"rapid_refill_breaker":              sdk.KindInvalidRequest,
	"prompt_too_long":                   sdk.KindInvalidRequest,
	"image_error":                       sdk.KindInvalidRequest,
	"max_turns":                         sdk.KindRuntime,
	"budget_exhausted":                  sdk.KindRuntime, // the user's own cap, which no other runtime should lift
	"malformed_tool_use_exhausted":      sdk.KindRuntime,
	"structured_output_retry_exhausted": sdk.KindRuntime,
	"stop_hook_prevented":               sdk.KindRuntime,
	"hook_stopped":                      sdk.KindRuntime,
	"tool_deferred_unavailable":         sdk.KindRuntime,
}

// startupVariable has Claude Code print a result with a reason when it refuses to start, and not only words on stderr.
const startupVariable = "CLAUDE_CODE_STARTUP_FAILURE_RESULTS"

// startupReasons is the part of SDKStartupFailureReason that is about the account or the service. The rest is about the machine.
var startupReasons = map[string]sdk.FailureKind{
	"org_pin_api_key_conflict":             sdk.KindAuth,
	"org_pin_mismatch":                     sdk.KindAuth,
	"org_verify_failed":                    sdk.KindAuth,
	"org_config_refused":                   sdk.KindAuth,
	"org_signin_ended":                     sdk.KindAuth,
	"provider_not_allowed":                 sdk.KindAuth,
	"gateway_signin_required":              sdk.KindAuth,
	"gateway_access_denied":                sdk.KindAuth,
	"consumer_terms_review_in_terminal":    sdk.KindAuth,
	"consumer_terms_accept_on_web":         sdk.KindAuth,
	"remote_settings_required_unavailable": sdk.KindUnavailable,
	"org_config_required_unavailable":      sdk.KindUnavailable,
}

// errorFields are spread over a retry, the message that stands for a failed request, and the result.
type errorFields struct {
	Category       string `json:"error"`
	Cause          string `json:"api_error"`
	Status         int    `json:"api_error_status"`
	TerminalReason string `json:"terminal_reason"`
	StartupReason  string `json:"startup_failure_reason"`
}

func (f errorFields) kind(message string) sdk.FailureKind {
	if f.StartupReason != "" {
		return cmp.Or(startupReasons[f.StartupReason], sdk.KindRuntime)
	}
	known := cmp.Or(terminalReasons[f.TerminalReason], causes[f.Cause], categories[f.Category])
	if known != "" {
		return sdk.Refine(known, message)
	}
	return sdk.Classify(f.Status, message)
}

// isArgumentError recognises a line of the argument parser. Claude Code's own errors begin with a capital.
func isArgumentError(stderr string) bool { return strings.HasPrefix(stderr, "error: ") }

// limitInfo is SDKRateLimitInfo, the state of a subscription's allowance. Overage is paid use beyond it.
type limitInfo struct {
	Status          string
	ResetsAt        int64
	IsUsingOverage  bool
	OverageResetsAt int64
}

// reset is when requests are taken again, or zero if the allowance is not what stops them.
func (l limitInfo) reset() time.Time {
	if l.Status != "rejected" || l.IsUsingOverage {
		return time.Time{}
	}
	seconds := l.ResetsAt
	if l.OverageResetsAt > 0 && (seconds <= 0 || l.OverageResetsAt < seconds) {
		seconds = l.OverageResetsAt
	}
	if seconds <= 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0)
}
