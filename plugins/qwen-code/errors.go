package qwencode

// What Qwen Code 0.24.4 can fail with. Its result has only a message, made in core/src/utils/errorParsing.ts. The rest is
// from errors.ts, quotaErrorDetection.ts, rateLimit.ts and retryErrorClassification.ts beside it, and cli/src/config/auth.ts.

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
)

var kindByExit = map[int]sdk.FailureKind{
	42: sdk.KindInvalidRequest, // input
	44: sdk.KindRuntime,        // sandbox
	52: sdk.KindRuntime,        // settings
	53: sdk.KindRuntime,        // the user's limit on turns
	55: sdk.KindRuntime,        // the user's limit on time or tool calls
}

// phrases outrank a status, because services send a spent balance as 400 or 403.
var phrases = []report.Phrases{
	{Kind: sdk.KindAuth, Words: []string{
		"qwen oauth free tier", "qwen oauth credentials expired", "no auth type is selected", "invalid auth method",
		"missing api key", "missing credentials", "missing baseurl", "missing required baseurl", "missing model", "environment variable not found",
	}},
	{Kind: sdk.KindRateLimit, Words: []string{
		"quota exhausted: ", "qwen oauth quota exceeded", "possible quota limitations", "request a quota increase",
		"throttling.allocationquota", "insufficient_quota", "rate_limit_error", "arrearage", "account is in good standing", "billing_error",
	}},
	{Kind: sdk.KindAuth, Words: []string{"invalid_api_key", "authentication_error", "permission_error", "model.accessdenied"}},
	{Kind: sdk.KindUnavailable, Words: []string{"overloaded_error", "[api error: terminated", "request timeout after", "socket hang up"}},
	{Kind: sdk.KindInvalidRequest, Words: []string{
		"context is too large", "context_length_exceeded", "request_too_large", "data_inspection_failed", "datainspectionfailed",
		"content_filter", "invalid_parameter", "not_found_error",
	}},
}

var (
	leadingStatus = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[API Error: ([45]\d\d)\b`) })
	resetTime     = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`reset at (\d{4}-)?(\d\d-\d\d \d\d:\d\d:\d\d) (UTC|[+-]\d{4})`)
	})
	requestLog = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\[log_.*?\] (?:connection (?:failed|timed out)|post \S+ (?:succeeded|failed) with status (\d{3}))`)
	})
)

func classify(message string) sdk.FailureKind {
	status := 0
	if match := leadingStatus().FindStringSubmatch(message); match != nil {
		status, _ = strconv.Atoi(match[1]) // three digits
	}
	return sdk.Refine(cmp.Or(report.KindOf(message, phrases), sdk.Classify(status, message)), message)
}

// resetsAt reads when a quota comes back from a message, given when it was printed. A time with no zone is the service's own, so it is left out.
func resetsAt(message string, said time.Time) time.Time {
	match := resetTime().FindStringSubmatch(message)
	if match == nil {
		return report.ResetTime(message, said)
	}
	year := cmp.Or(match[1], said.UTC().Format("2006-"))
	zone := strings.Replace(match[3], "UTC", "+0000", 1)
	reset, err := time.Parse("2006-01-02 15:04:05 -0700", year+match[2]+" "+zone)
	if err != nil {
		return time.Time{}
	}
	if match[1] == "" && reset.Before(said.AddDate(0, -1, 0)) { // January, named in December
		return reset.AddDate(1, 0, 0)
	}
	return reset
}

// noAnswer is the status of a request that did not reach the service.
const noAnswer = 0

// requestStatus reads a line of the log that OPENAI_LOG turns on. Only the status leaves here, since the URL can hold a key.
func requestStatus(line []byte) (status int, found bool) {
	match := requestLog().FindSubmatch(line)
	if match == nil {
		return 0, false
	}
	status, _ = strconv.Atoi(string(match[1])) // noAnswer if there is none
	return status, true
}

// retriedAs is the kind of a request that qwen will send again, or "" if it will not.
func retriedAs(status int) sdk.FailureKind {
	switch {
	case status == http.StatusTooManyRequests:
		return sdk.KindRateLimit
	case status == noAnswer || status >= http.StatusInternalServerError:
		return sdk.KindUnavailable
	}
	return ""
}
