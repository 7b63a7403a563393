package aider

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
)

// This file has what is known of aider's errors. It follows aider 0.86.2: exceptions.py, coders/base_coder.py, main.py and
// onboarding.py, and exceptions.py of the litellm that it pins. aider prints them as text on stdout, and exits 0.

// exception is what one of litellm's exceptions means.
type exception struct {
	kind sdk.FailureKind
	// vague tells that litellm files other failures under this name too, so the provider's words come first.
	vague bool
}

var exceptions = map[string]exception{
	"AuthenticationError":   {kind: sdk.KindAuth},
	"PermissionDeniedError": {kind: sdk.KindAuth, vague: true},

	"BudgetExceededError":  {kind: sdk.KindRateLimit},
	"RateLimitError":       {kind: sdk.KindRateLimit},
	"RouterRateLimitError": {kind: sdk.KindRateLimit},

	"APIConnectionError":         {kind: sdk.KindUnavailable, vague: true},
	"APIError":                   {kind: sdk.KindUnavailable, vague: true},
	"APIResponseValidationError": {kind: sdk.KindUnavailable},
	"AzureOpenAIError":           {kind: sdk.KindUnavailable, vague: true},
	"BadGatewayError":            {kind: sdk.KindUnavailable},
	"InternalServerError":        {kind: sdk.KindUnavailable, vague: true},
	"MidStreamFallbackError":     {kind: sdk.KindUnavailable, vague: true},
	"OpenAIError":                {kind: sdk.KindUnavailable, vague: true},
	"ServiceUnavailableError":    {kind: sdk.KindUnavailable, vague: true},
	"Timeout":                    {kind: sdk.KindUnavailable},

	"BadRequestError":             {kind: sdk.KindInvalidRequest, vague: true},
	"ContentPolicyViolationError": {kind: sdk.KindInvalidRequest},
	"ContextWindowExceededError":  {kind: sdk.KindInvalidRequest},
	"ImageFetchError":             {kind: sdk.KindInvalidRequest},
	"InvalidRequestError":         {kind: sdk.KindInvalidRequest, vague: true},
	"JSONSchemaValidationError":   {kind: sdk.KindInvalidRequest},
	"NotFoundError":               {kind: sdk.KindInvalidRequest},
	"RejectedRequestError":        {kind: sdk.KindInvalidRequest},
	"UnprocessableEntityError":    {kind: sdk.KindInvalidRequest},
	"UnsupportedParamsError":      {kind: sdk.KindInvalidRequest},
}

var exceptionName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`litellm\.(\w*Error|Timeout): `) })

// findException returns a line from its exception on, or "". One that cuts a reply short follows the reply on its line.
func findException(line string) string {
	if !strings.Contains(line, "litellm.") {
		return ""
	}
	at := exceptionName().FindStringIndex(line)
	if at == nil {
		return ""
	}
	return line[at[0]:]
}

// classify gives the kind of an exception's text, in which one exception can wrap another.
func classify(text string) sdk.FailureKind {
	fallback := sdk.KindRuntime
	for _, match := range exceptionName().FindAllStringSubmatch(text, -1) {
		known, found := exceptions[match[1]]
		if !found {
			continue
		}
		if !known.vague {
			return sdk.Refine(known.kind, text)
		}
		fallback = known.kind
	}
	words := strings.ToLower(exceptionName().ReplaceAllString(text, ""))
	if strings.Contains(words, "no module named") { // a provider's library, such as boto3
		return sdk.KindNotInstalled
	}
	if kind := sdk.Classify(0, words); kind != sdk.KindRuntime {
		return kind
	}
	return fallback
}

// mayBeRetried is false of a rejected key. aider never retries that, so a retry after it is one that the model quotes.
func mayBeRetried(errorText string) bool {
	return errorText != "" && !strings.HasPrefix(errorText, "litellm.AuthenticationError: ")
}

// wantsLogin finds the lines after which aider waits five minutes for a login in a browser.
func wantsLogin(line string) bool {
	return strings.HasPrefix(line, "No LLM model was specified and no API keys") ||
		strings.HasPrefix(line, "The specified model ") && strings.Contains(line, "requires an OpenRouter API key")
}

// setbacks are what aider prints after a reply that it could not carry out, by the start of the line.
var setbacks = []string{
	"Cmd('git') failed", "Exception while updating files:", "Skipping edits to ", "Unable to create ", "Unable to write file ", "[Errno ",
}

// setback returns the failure that a line after a reply stands for, or nil.
func setback(line string) *sdk.Failure {
	switch {
	case strings.HasPrefix(line, "Model ") && strings.HasSuffix(line, "has hit a token limit!"):
		return &sdk.Failure{Kind: sdk.KindInvalidRequest, Message: line}
	case strings.HasPrefix(line, "Only ") && strings.HasSuffix(line, "reflections allowed, stopping."):
		return &sdk.Failure{Kind: sdk.KindRuntime, Message: line}
	}
	for _, start := range setbacks {
		if strings.HasPrefix(line, start) {
			return &sdk.Failure{Kind: sdk.KindRuntime, Message: "an edit was not applied: " + line}
		}
	}
	return nil
}

// litellm passes on each provider's own way to say when a limit ends.
var (
	waitDuration = sync.OnceValue(func() *regexp.Regexp { // OpenAI, Groq and Gemini
		return regexp.MustCompile(`(?i)(?:try again in|retry in|retryDelay\W+) ?((?:[\d.]+(?:ms|h|m|s))+)\b`)
	})
	waitSeconds = sync.OnceValue(func() *regexp.Regexp { // Azure
		return regexp.MustCompile(`(?i)(?:try again in|retry after) (\d+) seconds?`)
	})
	resetMilliseconds = sync.OnceValue(func() *regexp.Regexp { // OpenRouter
		return regexp.MustCompile(`(?i)X-RateLimit-Reset\W+(\d{13})\b`)
	})
)

// resetTime is when the limit in an error that was printed at a time ends, or zero.
func resetTime(text string, printed time.Time) time.Time {
	if match := resetMilliseconds().FindStringSubmatch(text); match != nil {
		milliseconds, _ := strconv.ParseInt(match[1], 10, 64) // 13 digits always fit
		return time.UnixMilli(milliseconds)
	}
	wait := ""
	if match := waitDuration().FindStringSubmatch(text); match != nil {
		wait = match[1]
	}
	if match := waitSeconds().FindStringSubmatch(text); match != nil {
		wait = match[1] + "s"
	}
	duration, err := time.ParseDuration(wait)
	if err != nil {
		return report.ResetTime(text, printed)
	}
	return printed.Add(duration)
}
