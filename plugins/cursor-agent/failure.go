package cursoragent

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/sdk"
)

// This file holds what is known of cursor-agent's errors. It is closed source and has not been run: the lists come from
// public reports on builds of 2025 and 2026, and from the codes of the Connect protocol, which it speaks to its service.

const untrusted = "Workspace Trust Required"

// phrases are in lower case. They come before the codes, because a refusal of any kind can carry resource_exhausted.
var phrases = []struct {
	words string
	kind  sdk.FailureKind
}{
	{"cannot use this model", sdk.KindInvalidRequest},
	{"authentication required", sdk.KindAuth},
	{"not logged in", sdk.KindAuth},
	{"api key is invalid", sdk.KindAuth},
	{"usage limit", sdk.KindRateLimit},
	{"free requests limit", sdk.KindRateLimit},
	{"out of usage", sdk.KindRateLimit},
	{"not included in your weekly usage", sdk.KindRateLimit},
	{"connection stalled", sdk.KindUnavailable},
}

// codes appear in brackets, as in "RetriableError: [unavailable] PING timed out".
var codes = map[string]sdk.FailureKind{
	"unauthenticated":     sdk.KindAuth,
	"permission_denied":   sdk.KindAuth,
	"resource_exhausted":  sdk.KindRateLimit,
	"unavailable":         sdk.KindUnavailable,
	"deadline_exceeded":   sdk.KindUnavailable,
	"aborted":             sdk.KindUnavailable,
	"canceled":            sdk.KindUnavailable,
	"internal":            sdk.KindUnavailable,
	"data_loss":           sdk.KindUnavailable,
	"invalid_argument":    sdk.KindInvalidRequest,
	"failed_precondition": sdk.KindInvalidRequest,
	"out_of_range":        sdk.KindInvalidRequest,
	"not_found":           sdk.KindInvalidRequest,
	"already_exists":      sdk.KindInvalidRequest,
	"unimplemented":       sdk.KindInvalidRequest,
}

var (
	errorClass = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w*Error: `) })
	errorCode  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[([a-z_]+)\]`) })
	cycleEnd   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`cycle ends on (\d{1,2}/\d{1,2}/\d{4})`) })
	resetWait  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`resets in (\d{1,3}) (day|hour|minute)`) })
)

// isError tells whether a line of plain text begins one of the CLI's errors.
func isError(text string) bool {
	return errorClass().MatchString(text) || isArgumentError(text) ||
		strings.HasPrefix(text, "Cannot use this model") || strings.Contains(text, "Warning: The provided API key is invalid")
}

func isArgumentError(text string) bool { return strings.HasPrefix(text, "error: ") }

func classify(message string) sdk.FailureKind {
	if isArgumentError(message) {
		return sdk.KindInvalidRequest
	}
	lower := strings.ToLower(message)
	for _, phrase := range phrases {
		if strings.Contains(lower, phrase.words) {
			return phrase.kind
		}
	}
	match := errorCode().FindStringSubmatch(message)
	if match != nil && codes[match[1]] != "" {
		return sdk.Refine(codes[match[1]], message)
	}
	kind := sdk.Classify(0, message)
	retriable := strings.HasPrefix(strings.TrimPrefix(message, "Error: "), "RetriableError: ")
	if kind == sdk.KindRuntime && retriable {
		return sdk.KindUnavailable
	}
	return kind
}

// resetsAt reads when a quota comes back from an error that was printed at the given time. It is zero if the error does not say.
func resetsAt(text string, printed time.Time) time.Time {
	text = strings.Join(strings.Fields(text), " ") // the CLI wraps its lines
	if match := cycleEnd().FindStringSubmatch(text); match != nil {
		day, err := time.Parse("1/2/2006", match[1])
		if err != nil {
			return time.Time{}
		}
		return day.AddDate(0, 0, 1) // it names no hour, so only the end of that day is safe
	}
	match := resetWait().FindStringSubmatch(text)
	if match == nil {
		return time.Time{}
	}
	count, err := strconv.Atoi(match[1])
	if err != nil {
		return time.Time{}
	}
	units := map[string]time.Duration{"day": 24 * time.Hour, "hour": time.Hour, "minute": time.Minute}
	return printed.Add(time.Duration(count) * units[match[2]])
}
