//go:build real

package real

// A renewal spends the old token, so one that did not last would log the user out.

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// renewal takes the old token once, as a real service does, but only when four runs are at work with it.
type renewal struct {
	w      *world
	answer string
	uses   atomic.Int32
}

func (r *renewal) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	w.Header().Set("Content-Type", "application/json")
	if strings.Contains(string(body), "old-refresh") && r.uses.Add(1) > 1 {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"error": "invalid_grant"}`)
		return
	}
	eventually(func() bool {
		started, _ := filepath.Glob(r.w.path("~/.apx/runs/*/sandbox.json"))
		return len(started) == 4
	})
	_, _ = io.WriteString(w, r.answer)
}

// runFour runs them at once, and wants the old token to be used once.
func (r *renewal) runFour(c cli) (records []record) {
	var ids []string
	for range 4 {
		ids = append(ids, strings.TrimSpace(r.w.succeed("", "apx", "run", "--runtime", c.id, "--sandbox", "--background", "Hello.").stdout))
	}
	for _, id := range ids {
		records = append(records, r.w.record("", "session", "wait", id, "--json"))
		if last := records[len(records)-1]; len(last.Denied) > 0 || last.Credential != "inside" {
			r.w.t.Errorf("the credential is %s; denied %q", last.Credential, last.Denied)
		}
	}
	if r.uses.Load() != 1 {
		r.w.t.Errorf("the old token was used %d times", r.uses.Load())
	}
	return records
}

func TestALoginThatClaudeRenewsInTheSandboxLasts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	service := http.NewServeMux()
	service.Handle("/", w.model)
	renews := &renewal{w: w, answer: `{"access_token": "new-access", "refresh_token": "new-refresh", "expires_in": 3600, "scope": "user:inference"}`}
	service.Handle("platform.claude.com/v1/oauth/token", renews)
	w.serveBehindProxy(service, "api.anthropic.com", "platform.claude.com")
	delete(w.env, "ANTHROPIC_API_KEY")
	delete(w.env, "ANTHROPIC_BASE_URL")
	w.write("~/.claude/.credentials.json",
		`{"claudeAiOauth": {"accessToken": "old-access", "refreshToken": "old-refresh", "expiresAt": 1, "scopes": ["user:inference"]}}`)

	for _, r := range renews.runFour(claudeCode) {
		w.wantCompleted(r)
	}

	wantAll(t, "the stored login", w.read("~/.claude/.credentials.json"), "new-refresh")
	wantAll(t, "the request's token", w.lastRequest().Header.Get("Authorization"), "new-access")
}

// Codex replaces its file.
func TestALoginThatCodexRenewsInTheSandboxLasts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	service := http.NewServeMux()
	token := codexToken(time.Now().Add(time.Hour))
	renews := &renewal{w: w, answer: `{"access_token": "` + token + `", "refresh_token": "new-refresh"}`}
	service.Handle("auth.openai.com/oauth/token", renews)
	service.HandleFunc("/", func(answer http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+token:
			answer.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(r.URL.Path, "/accounts/check"):
			_, _ = io.WriteString(answer, `{"accounts": [{"id": "lighthouse", "workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT"}]}`)
		case r.Method == http.MethodGet: // Codex then does without a WebSocket at once.
			answer.WriteHeader(http.StatusUpgradeRequired)
		default:
			w.model.ServeHTTP(answer, r)
		}
	})
	w.serveBehindProxy(service, "auth.openai.com", "chatgpt.com")
	w.write("~/.codex/config.toml", "features.enable_request_compression = false")
	w.write("~/.codex/auth.json", fmt.Sprintf(`{"auth_mode": "chatgpt", "last_refresh": "2020-01-01T00:00:00Z",
		"tokens": {"id_token": %q, "access_token": %[1]q, "refresh_token": "old-refresh", "account_id": "lighthouse"}}`, codexToken(time.Unix(1, 0))))

	for _, r := range renews.runFour(codex) {
		w.wantCompleted(r)
	}

	wantAll(t, "the stored login", w.read("~/.codex/auth.json"), "new-refresh")
}

// codexToken is a JWT with no valid signature, which Codex does not check.
func codexToken(expires time.Time) string {
	claims := fmt.Appendf(nil, `{"exp": %d, "https://api.openai.com/auth": {"chatgpt_account_id": "lighthouse"}}`, expires.Unix())
	return "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".c2ln"
}
