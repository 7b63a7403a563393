package sdk

import (
	"testing"
)

func TestClassify(t *testing.T) {
	for _, c := range []struct {
		status  int
		message string
		want    FailureKind
	}{
		{401, "", KindAuth},
		{403, "", KindAuth},
		{400, "API key not valid. Please pass a valid API key.", KindAuth},
		{0, "Not logged in · Please run /login", KindAuth},
		{0, "[API Error: 401 Incorrect key]", KindAuth},
		{0, "exceeded retry limit, last status: 429", KindRateLimit},
		{400, "Your credit balance is too low", KindRateLimit},
		{0, "Quota exceeded; switch to another /auth method", KindRateLimit},
		{400, "You're out of extra usage. Add more at claude.ai/settings/usage and keep going.", KindRateLimit},
		{400, "You have reached your specified API usage limits.", KindRateLimit},
		{400, "Billing hard limit has been reached", KindRateLimit},
		{400, "Budget has been exceeded! Current cost: 5.1, Max budget: 5.0", KindRateLimit},
		{401, "Insufficient balance. Manage your billing here", KindRateLimit},
		{403, "Your team has either used all available credits or reached its monthly spending limit.", KindRateLimit},
		{500, "You've hit your weekly limit · resets 3pm", KindRateLimit},
		{0, "credit_balance_exhausted", KindRateLimit},
		{400, "thinking.budget_tokens must be less than max_tokens", KindInvalidRequest},
		{400, "Context limit reached", KindInvalidRequest},
		{529, "", KindUnavailable},
		{0, "litellm.APIConnectionError: refused", KindUnavailable},
		{0, "Reconnecting... waiting for network (Connection failed: error sending request)", KindUnavailable},
		{404, "no such model", KindInvalidRequest},
		{0, "Context is too large to send safely", KindInvalidRequest},
		{0, "error: unknown option '--x'", KindInvalidRequest},
		{0, "no rollout found (code -32600)", KindRuntime},
		{0, "read 401 files", KindRuntime},
		{0, "ModuleNotFoundError: No module named x", KindRuntime},
		{0, "getaddrinfo ENOTFOUND a.example", KindUnavailable},
	} {
		if got := Classify(c.status, c.message); got != c.want {
			t.Errorf("Classify(%d, %q) = %s, want %s", c.status, c.message, got, c.want)
		}
	}
}

func TestRefine(t *testing.T) {
	const spent = "You're out of extra usage."
	for kind, want := range map[FailureKind]FailureKind{
		KindInvalidRequest: KindRateLimit, KindAuth: KindRateLimit, KindUnavailable: KindRateLimit,
		KindRuntime: KindRuntime, KindBudget: KindBudget, // No other runtime should lift the user's own cap.
	} {
		if got := Refine(kind, spent); got != want {
			t.Errorf("Refine(%s, %q) = %s, want %s", kind, spent, got, want)
		}
		if got := Refine(kind, "prompt is too long"); got != kind {
			t.Errorf("other words turned %s into %s", kind, got)
		}
	}
}
