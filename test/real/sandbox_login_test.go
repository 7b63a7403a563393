//go:build real

package real

// A renewal spends the old token, so one that did not last would log the user out.

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"
)

func answerJSON(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, text)
	}
}

func TestALoginThatClaudeRenewsInTheSandboxLasts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	service := http.NewServeMux()
	service.Handle("/", w.model)
	service.Handle("platform.claude.com/v1/oauth/token",
		answerJSON(`{"access_token": "new-access", "refresh_token": "new-refresh", "expires_in": 3600, "scope": "user:inference"}`))
	w.serveBehindProxy(service, "api.anthropic.com", "platform.claude.com")
	delete(w.env, "ANTHROPIC_API_KEY")
	delete(w.env, "ANTHROPIC_BASE_URL")
	w.write("~/.claude/.credentials.json",
		`{"claudeAiOauth": {"accessToken": "old-access", "refreshToken": "old-refresh", "expiresAt": 1, "scopes": ["user:inference"]}}`)

	r := w.run(claudeCode, "Hello.", "--sandbox")

	w.wantCompleted(r)
	wantAll(t, "the stored login", w.read("~/.claude/.credentials.json"), "new-refresh")
	wantAll(t, "the request's token", w.lastRequest().Header.Get("Authorization"), "new-access")
	if len(r.Denied) > 0 {
		t.Errorf("denied %q", r.Denied)
	}
}

// Codex replaces its file. The stand-in turns the account down after the renewal, so the run itself fails.
func TestALoginThatCodexRenewsInTheSandboxLasts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	service := http.NewServeMux()
	service.Handle("auth.openai.com/oauth/token",
		answerJSON(`{"access_token": "`+codexToken(time.Now().Add(time.Hour))+`", "refresh_token": "new-refresh"}`))
	service.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	w.serveBehindProxy(service, "auth.openai.com", "chatgpt.com")
	w.write("~/.codex/config.toml", "")
	w.write("~/.codex/auth.json", fmt.Sprintf(`{"auth_mode": "chatgpt", "last_refresh": "2020-01-01T00:00:00Z",
		"tokens": {"id_token": %q, "access_token": %[1]q, "refresh_token": "old-refresh", "account_id": "lighthouse"}}`, codexToken(time.Unix(1, 0))))

	r := w.run(codex, "Hello.", "--sandbox")

	wantAll(t, "the stored login", w.read("~/.codex/auth.json"), "new-refresh")
	if len(r.Denied) > 0 {
		t.Errorf("denied %q", r.Denied)
	}
}

// codexToken is a JWT with no valid signature, which Codex does not check.
func codexToken(expires time.Time) string {
	claims := fmt.Appendf(nil, `{"exp": %d, "https://api.openai.com/auth": {"chatgpt_account_id": "lighthouse"}}`, expires.Unix())
	return "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".c2ln"
}
