package codex

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

// This file holds what is known of the errors of Codex 0.177.3: CodexErrorInfo and the messages of
// codex-rs/protocol/src/error.rs, brought up to that release from the strings in its program.

// codes is the part of CodexErrorInfo that settles the kind. `codex exec` prints only an error's message,
// which is often the service's own words; the transcript has the code.
var codes = map[string]sdk.FailureKind{
	"unauthorized":                      sdk.KindAuth,
	"usage_limit_exceeded":              sdk.KindRateLimit,
	"rate_limit_exceeded":               sdk.KindRateLimit,
	"api_key_spend_limit_exceeded":      sdk.KindRateLimit,
	"project_spend_limit_exceeded":      sdk.KindRateLimit,
	"organization_spend_limit_exceeded": sdk.KindRateLimit,
	"server_overloaded":                 sdk.KindUnavailable,
	"policy_capacity_unavailable":       sdk.KindUnavailable,
	"internal_server_error":             sdk.KindUnavailable,
	"context_window_exceeded":           sdk.KindInvalidRequest,
	"model_not_found":                   sdk.KindInvalidRequest,
	"bad_request":                       sdk.KindInvalidRequest,
	"invalid_prompt":                    sdk.KindInvalidRequest,
	"inference_hook_denied":             sdk.KindInvalidRequest,
	"cyber_policy":                      sdk.KindInvalidRequest,
	"bio_policy":                        sdk.KindInvalidRequest,
	"misalignment_policy_violation":     sdk.KindInvalidRequest,
	"session_budget_exceeded":           sdk.KindRuntime, // the user's own cap, which no other runtime should lift
	"sandbox_error":                     sdk.KindRuntime,
	"active_turn_not_steerable":         sdk.KindRuntime,
	"thread_rollback_failed":            sdk.KindRuntime,
}

// connectionCodes is the rest of it but "other". Each comes with the HTTP status, if there was one.
var connectionCodes = []string{
	"http_connection_failed", "response_stream_connection_failed", "response_stream_disconnected", "response_too_many_failed_attempts",
}

// phrases serve a retry, which has no code, and a run with no transcript. The first that a message holds counts.
// None has an apostrophe, which differs between releases.
var phrases = []struct {
	words string
	kind  sdk.FailureKind
}{
	{"sandbox error: ", sdk.KindRuntime}, // before the others, because it quotes a command's output
	{"access token could not be refreshed", sdk.KindAuth},
	{"Missing environment variable", sdk.KindAuth}, // the provider's key, whatever its name
	{"Token data is not available", sdk.KindAuth},
	{"hit your usage limit", sdk.KindRateLimit},
	{"workspace is out of credits", sdk.KindRateLimit},
	{"hit your spend cap", sdk.KindRateLimit},
	{"has reached its spend limit", sdk.KindRateLimit},
	{"Quota exceeded", sdk.KindRateLimit},
	{"To use Codex with your ChatGPT plan", sdk.KindRateLimit},
	{"rate limit exceeded: ", sdk.KindRateLimit},
	{"model is at capacity", sdk.KindUnavailable},
	{"capacity is unavailable", sdk.KindUnavailable},
	{"experiencing high demand", sdk.KindUnavailable},
	{"request timed out", sdk.KindUnavailable},
	{"ran out of room in the model", sdk.KindInvalidRequest},
	{"reason: content_filter", sdk.KindInvalidRequest},
	{"Image poisoning", sdk.KindInvalidRequest},
	{"unsupported operation: ", sdk.KindInvalidRequest},
	{"duplicate tool: ", sdk.KindInvalidRequest},
	{"no thread with id: ", sdk.KindInvalidRequest},
	{"agent thread limit reached", sdk.KindInvalidRequest},
	{"Fatal error: ", sdk.KindRuntime},
}

// classify gives the kind of an error. code is its codex_error_info, or nil.
func classify(code json.RawMessage, message string) sdk.FailureKind {
	name, status := decodeCode(code)
	if kind, known := codes[name]; known {
		return sdk.Refine(kind, message)
	}
	if status != 0 {
		return sdk.Classify(status, message)
	}
	for _, phrase := range phrases {
		if strings.Contains(message, phrase.words) {
			return phrase.kind
		}
	}
	if strings.HasPrefix(message, "{") { // the body of a 400, which Codex shows as it came
		return sdk.Classify(http.StatusBadRequest, message)
	}
	// What is left quotes a status or the network's own error.
	kind := sdk.Classify(0, message)
	connectionFailed := slices.Contains(connectionCodes, name) || strings.HasPrefix(message, "Error while reading the server response")
	if kind == sdk.KindRuntime && connectionFailed {
		return sdk.KindUnavailable
	}
	return kind
}

// decodeCode reads "name" or {"name": {"http_status_code": 502}}.
func decodeCode(code json.RawMessage) (name string, status int) {
	if json.Unmarshal(code, &name) == nil {
		return name, 0
	}
	var detailed map[string]struct {
		Status int `json:"http_status_code"`
	}
	sdk.Line{Text: code}.JSON(&detailed)
	for name, detail := range detailed {
		return name, detail.Status
	}
	return "", 0
}

// isArgumentError recognises the line of the argument parser that comes before its usage text.
func isArgumentError(stderr string) bool { return strings.HasPrefix(stderr, "error: ") }

// configHeading begins the report of a broken configuration. If it stands alone, the next line has the reason.
const configHeading = "Error loading config.toml:"
