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
