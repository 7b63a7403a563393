package opencode

// What OpenCode 1.19.5 can fail with. The names are those of session/message-v2.ts, the sentences those of
// provider/error.ts and cli/error.ts, and what it retries is decided in session/retry.ts.

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
)

const contextOverflow = "ContextOverflowError"

// kindByName lacks APIError and UnknownError, which can be anything.
var kindByName = map[string]sdk.FailureKind{
	"ProviderAuthError":        sdk.KindAuth,
	contextOverflow:            sdk.KindInvalidRequest,
	"ContentFilterError":       sdk.KindInvalidRequest,
	"MessageOutputLengthError": sdk.KindRuntime,
	"MessageAbortedError":      sdk.KindRuntime,
	"StructuredOutputError":    sdk.KindRuntime,
}

// kindByCode has the codes and types in a service's answer that OpenCode knows.
var kindByCode = map[string]sdk.FailureKind{
	"insufficient_quota":      sdk.KindRateLimit,
	"usage_not_included":      sdk.KindRateLimit,
	"FreeUsageLimitError":     sdk.KindRateLimit,
	"GoUsageLimitError":       sdk.KindRateLimit,
	"server_is_overloaded":    sdk.KindUnavailable,
	"server_error":            sdk.KindUnavailable,
	"invalid_prompt":          sdk.KindInvalidRequest,
	"context_length_exceeded": sdk.KindInvalidRequest,
}

// phrases are for an error with no status: one in mid-answer, on the way to the service, or before any request.
var phrases = []report.Phrases{
	// Those that start with "apx: " are companion.js's.
	{Kind: sdk.KindBudget, Words: []string{"apx: the run's budget is spent"}},
	{Kind: sdk.KindInvalidRequest, Words: []string{"apx: opencode's model takes no images", "apx: opencode knows no price"}},
	{Kind: sdk.KindRuntime, Words: []string{"apx: an mcp server did not connect", "unexpected server error", "configuration is invalid", "is not valid json(c)", "mcp server \""}},
	{Kind: sdk.KindInvalidRequest, Words: []string{"model not found"}},
	{Kind: sdk.KindAuth, Words: []string{"failed to initialize provider", "returned a login page", "token refresh failed"}},
	{Kind: sdk.KindRateLimit, Words: []string{
		"rate increased too quickly", "rate limit", "rate-limit", "rate_limit", "too many requests", "too_many_requests",
		"resource exhausted", "resource_exhausted", "usage limit", "quota",
	}},
	{Kind: sdk.KindUnavailable, Words: []string{
		"overloaded", "unavailable", "at capacity", "internal error", "internal_error", "server error", "server_error", "server-error",
		"provider returned error", "provider_returned_error", "provider-returned-error", "try your request again", "retry your request", "try again later",
		"terminated", "failed to fetch", "network error", "network_error", "network-error", "upstream connect", "connection lost",
		"socket connection was closed", "socket hang up", "reset before headers", "getaddrinfo", "etimedout", "timeout", "decompression failed",
	}},
}

// cliError is the error of an "error" event.
type cliError struct {
	Name string
	Data struct {
		Message         string
		StatusCode      int
		IsRetryable     bool
		ResponseHeaders map[string]string
		ResponseBody    string
	}
}

func (e cliError) kind() sdk.FailureKind {
	var body struct{ Error struct{ Code, Type string } }
	sdk.Line{Text: json.RawMessage(e.Data.ResponseBody)}.JSON(&body)
	if kind := cmp.Or(kindByName[e.Name], kindByCode[body.Error.Code], kindByCode[body.Error.Type]); kind != "" {
		return sdk.Refine(kind, e.Data.Message)
	}
	if e.Data.StatusCode >= http.StatusBadRequest {
		return sdk.Classify(e.Data.StatusCode, e.Data.Message)
	}
	kind := kindOfText(e.Data.Message)
	if kind == sdk.KindRuntime && e.Data.IsRetryable {
		return sdk.KindUnavailable
	}
	return kind
}

func kindOfText(message string) sdk.FailureKind {
	return sdk.Refine(cmp.Or(report.KindOf(message, phrases), sdk.Classify(0, message)), message)
}

// resetsAt is when the service said to come back, given when it said so. It is zero if it did not say.
func (e cliError) resetsAt(said time.Time) time.Time {
	header := e.Data.ResponseHeaders["retry-after"]
	if date, err := http.ParseTime(header); err == nil {
		return date
	}
	for _, text := range []string{e.Data.ResponseHeaders["retry-after-ms"] + "ms", header + "s"} {
		if wait, err := time.ParseDuration(text); err == nil {
			return said.Add(wait)
		}
	}
	return report.ResetTime(e.Data.Message, said)
}

// longestBackoff is more than OpenCode ever waits unless the service tells it to.
const longestBackoff = 45 * time.Second

// retry is a request that OpenCode will send again. It does not tell the HTTP status.
type retry struct {
	Message string
	// Reason is set for the limits of OpenCode's own plans.
	Reason string
	// Next is when, in milliseconds since 1970, and WaitMS how long that is from the failure.
	Next   float64
	WaitMS int64
}

func (r retry) toldToWait() bool { return r.WaitMS > longestBackoff.Milliseconds() }

// kind is never KindAuth, which would end the run at once although OpenCode expects the error to pass.
func (r retry) kind() sdk.FailureKind {
	if r.Reason == "free_tier_limit" || r.Reason == "account_rate_limit" {
		return sdk.KindRateLimit
	}
	kind := sdk.Refine(report.KindOf(r.Message, phrases), r.Message)
	if kind == sdk.KindRateLimit || strings.Contains(r.Message, strconv.Itoa(http.StatusTooManyRequests)) {
		return sdk.KindRateLimit
	}
	if kind != sdk.KindUnavailable && r.toldToWait() {
		return sdk.KindRateLimit
	}
	return sdk.KindUnavailable
}

// resetsAt is zero for a wait of OpenCode's own choosing, which says nothing about a quota.
func (r retry) resetsAt() time.Time {
	if !r.toldToWait() {
		return time.Time{}
	}
	return time.UnixMilli(int64(r.Next))
}
