package aider

import (
	"testing"
	"time"

	"github.com/apx-runtimes/apx/sdk"
)

func TestEveryExceptionHasAKind(t *testing.T) {
	for kind, texts := range map[sdk.FailureKind][]string{
		sdk.KindAuth: {
			"AuthenticationError: no", "PermissionDeniedError: no", "BadRequestError: GeminiException - API key not valid",
		},
		sdk.KindRateLimit: {
			"BudgetExceededError: no", "RateLimitError: see your API key's plan", "RouterRateLimitError: no",
			"APIError: OpenrouterException - Insufficient credits", "APIError: This request requires more credits",
			"BadRequestError: Your credit balance is too low", "BadRequestError: DeepseekException - Insufficient Balance",
			"PermissionDeniedError: quota exceeded", "MidStreamFallbackError: litellm.RateLimitError: no",
		},
		sdk.KindUnavailable: {
			"APIConnectionError: no", "APIError: no", "APIResponseValidationError: no", "AzureOpenAIError: no", "BadGatewayError: no",
			"InternalServerError: no", "MidStreamFallbackError: no", "OpenAIError: no", "ServiceUnavailableError: no", "Timeout: no",
			"ALaterError: overloaded",
		},
		sdk.KindInvalidRequest: {
			"BadRequestError: no", "BadRequestError: litellm.ContentPolicyViolationError: quota", "ContextWindowExceededError: no",
			"ImageFetchError: no", "InvalidRequestError: no", "JSONSchemaValidationError: no", "NotFoundError: unavailable",
			"RejectedRequestError: no", "UnprocessableEntityError: no", "UnsupportedParamsError: no",
		},
		sdk.KindNotInstalled: {"APIConnectionError: No module named 'boto3'"},
		sdk.KindRuntime:      {"ALaterError: no"},
	} {
		for _, text := range texts {
			if got := classify(findException("half a reply litellm." + text)); got != kind {
				t.Errorf("%s is %s, want %s", text, got, kind)
			}
		}
	}
}

func TestResetTimes(t *testing.T) {
	printed := time.Date(2026, 5, 22, 7, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Time{
		"Please try again in 1m26.4s. Visit":                 printed.Add(86400 * time.Millisecond),
		"Please try again in 250ms.":                         printed.Add(250 * time.Millisecond),
		`"retryDelay": "37s"`:                                printed.Add(37 * time.Second),
		"Please retry after 60 seconds.":                     printed.Add(time.Minute),
		`"X-RateLimit-Reset":"1779494400000"`:                time.Date(2026, 5, 23, 0, 0, 0, 0, time.UTC),
		"You will regain access on 2026-06-01 at 00:00 UTC.": time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC),
		"Try again later or check your quotas.":              {},
	} {
		if got := resetTime(text, printed); !got.Equal(want) {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}
