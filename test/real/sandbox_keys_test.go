//go:build real

package real

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apx-runtimes/apx/sdk/scripted"
)

// keySearch writes to found.txt the name of each file that has the key, those of /proc included. It does not spell the key itself.
var keySearch = fmt.Sprintf(`{ env | grep '%[1]s'; grep -alsE '%[1]s' /proc/[0-9]*/environ /proc/[0-9]*/cmdline; grep -ralsE -D skip '%[1]s' ~ /tmp; echo searched; } >found.txt`,
	"["+scripted.Key[:1]+"]"+scripted.Key[1:])

// wantKeyOutside has a run search for its key, with these flags and a prompt that runs search.sh.
func (w *world) wantKeyOutside(c cli, prompt string, flags ...string) {
	w.t.Helper()
	w.write("search.sh", keySearch)

	r := w.run(c, prompt, append(flags, "--sandbox")...)

	w.wantCompleted(r)
	if found := w.read("found.txt"); found != "searched\n" || r.Credential != "outside" {
		w.t.Errorf("the credential is %s, and the search found %q", r.Credential, found)
	}
	wantAll(w.t, "the request's headers", fmt.Sprint(w.lastRequest().Header), scripted.Key)
}

func TestNoCLIHasItsKeyInTheSandbox(t *testing.T) {
	eachCLIAndUser(t, mindRoot, func(_ *testing.T, w *world, c cli) {
		if c.noTools {
			w.wantKeyOutside(c, "<<write {project}/new.txt text>>", "--runtime-arg=--auto-test", "--runtime-arg=--test-cmd=bash search.sh")
		} else {
			w.wantKeyOutside(c, "<<shell bash search.sh>>", "--permission", "full")
		}
	})
}

// TestACPAgentWorksInTheSandbox has each of them as root.
func TestNoACPAgentHasItsKeyInTheSandbox(t *testing.T) {
	eachAgent(t, acpPresets, func(_ *testing.T, w *world, a acpAgent) {
		w.ordinary = true
		w.wantKeyOutside(a.cli, a.shell("bash search.sh"), "--permission", "full")
	})
}

// Most users have a key and no base URL. The provider here is behind the user's own proxy and authority, and turns every request down.
func TestAKeyReachesItsUsualProviderFromTheSandbox(t *testing.T) {
	t.Parallel()
	const key = "sk-0123456789abcdefghijklmnop"
	for _, c := range []struct{ runtime, variable, model, address string }{
		{"claude-code", "ANTHROPIC_API_KEY", "", "api.anthropic.com/v1/messages"},
		{"codex", "CODEX_API_KEY", "", "api.openai.com/v1/responses"},
		{"gemini-cli", "GEMINI_API_KEY", "gemini-2.5-pro", "generativelanguage.googleapis.com/v1beta/models/"},
		{"qwen-code", "OPENAI_API_KEY", "qwen3-coder-plus", "dashscope.aliyuncs.com/compatible-mode/v1/chat/completions"},
		{"opencode", "ANTHROPIC_API_KEY", "anthropic/claude-haiku-4-5", "api.anthropic.com/v1/messages"},
		{"aider", "ANTHROPIC_API_KEY", "anthropic/claude-haiku-4-5", "api.anthropic.com/v1/messages"},
		{"kilo", "ANTHROPIC_API_KEY", "anthropic/claude-haiku-4-5", "api.anthropic.com/v1/messages"},
		{"pi", "ANTHROPIC_API_KEY", "anthropic/claude-haiku-4-5", "api.anthropic.com/v1/messages"},
		{"cline", "CLINE_API_KEY", "", "api.anthropic.com/v1/messages"},
		{"aider", "GEMINI_API_KEY", "gemini/gemini-2.5-pro", "generativelanguage.googleapis.com/v1beta/models/"},
	} {
		t.Run(c.runtime+"/"+c.model, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			var isReached atomic.Bool
			var seen atomic.Value
			host, _, _ := strings.Cut(c.address, "/")
			w.forgetModel()
			w.serveBehindProxy(http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
				seen.Store(r.Host + r.URL.Path)
				if strings.HasPrefix(r.Host+r.URL.Path, c.address) && strings.Contains(fmt.Sprint(r.Header, r.URL), key) {
					isReached.Store(true)
				}
				answer.WriteHeader(http.StatusBadRequest)
				_, _ = io.WriteString(answer, `{"error": {"type": "invalid_request_error", "message": "no"}}`)
			}), host)
			w.setenv(c.variable+"="+key, "CLINE_PROVIDER=anthropic")

			r := w.run(cli{id: c.runtime}, "Hello.", "--sandbox", "--model", c.model, "--timeout", "40")

			isProvider := func(line string) bool { return strings.Contains(line, host) }
			if !isReached.Load() || r.Credential != "outside" || slices.ContainsFunc(r.Denied, isProvider) {
				t.Errorf("the credential is %s, and the provider last saw %v:\n%s", r.Credential, seen.Load(), r.stderr)
			}
		})
	}
}

// forgetModel takes away every setting and variable that leads a CLI to the scripted model.
func (w *world) forgetModel() {
	for name, value := range w.env {
		if strings.Contains(value, w.url) || value == scripted.Key || strings.HasSuffix(name, "_MODEL") || strings.HasSuffix(name, "_MODELS_PATH") {
			delete(w.env, name)
		}
	}
	w.succeed("", "sh", "-c", "cd; rm -r .codex .config/opencode .gemini .qwen/.env .aider.conf.yml")
}
