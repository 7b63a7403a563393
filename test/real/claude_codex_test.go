//go:build real

package real

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/internal/modelserver"
)

// onClaudeAndCodex is eachCLI for these two.
func onClaudeAndCodex(t *testing.T, test func(*testing.T, *world, cli)) {
	t.Parallel()
	for _, c := range []cli{claudeCode, codex} {
		t.Run(c.id, func(t *testing.T) { test(t, newWorld(t), c) })
	}
}

// worldAnswering has the CLI send every request to a handler, in place of the scripted model.
func worldAnswering(t *testing.T, c cli, handler http.HandlerFunc) *world {
	w := newWorld(t)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	w.url = server.URL
	w.redirect(c)
	return w
}

func wantKindAndReset(t *testing.T, r record, kind string, reset time.Time) {
	t.Helper()
	var failure struct {
		ResetsAt time.Time `json:"resets_at"`
	}
	must(t, json.Unmarshal([]byte(r.stdout), &failure))
	if r.ErrorKind != kind || !failure.ResetsAt.Equal(reset) {
		t.Errorf("kind %s, reset at %v; want %s and %v: %s", r.ErrorKind, failure.ResetsAt, kind, reset, r.Error)
	}
}

func TestCodexRefusals(t *testing.T) {
	t.Parallel()
	reset := time.Now().Add(50 * time.Hour).Truncate(time.Minute)
	for name, test := range map[string]struct {
		status     int
		body, kind string
		reset      time.Time
	}{
		"usage limit": {http.StatusTooManyRequests, fmt.Sprintf(`"type":"usage_limit_reached","resets_at":%d`, reset.Unix()), "rate_limit", reset},
		"upgrade":     {http.StatusTooManyRequests, `"type":"usage_not_included"`, "rate_limit", time.Time{}},
		// Only the code in the transcript tells this one's kind.
		"unknown model": {http.StatusNotFound, `"code":"model_not_found","message":"No."`, "invalid_request", time.Time{}},
	} {
		t.Run(name, func(t *testing.T) {
			w := worldAnswering(t, codex, func(response http.ResponseWriter, _ *http.Request) {
				http.Error(response, `{"error":{`+test.body+`}}`, test.status)
			})
			w.write("~/.codex/config.toml", strings.Replace(w.read("~/.codex/config.toml"), "wire_api", "stream_max_retries = 0, wire_api", 1))
			w.setenv("TZ=Asia/Kolkata")
			wantKindAndReset(t, w.run(codex, "hello"), test.kind, test.reset)
		})
	}
}

func TestClaudeOverloadedInMidAnswer(t *testing.T) {
	t.Parallel()
	w := worldAnswering(t, claudeCode, func(response http.ResponseWriter, _ *http.Request) {
		response.Header().Set("Content-Type", "text/event-stream")
		for _, event := range [][2]string{
			{"message_start", `"message":{"id":"msg_1","role":"assistant","model":"m","content":[],"usage":{"input_tokens":1,"output_tokens":1}}`},
			{"content_block_start", `"index":0,"content_block":{"type":"text","text":""}`},
			{"content_block_delta", `"index":0,"delta":{"type":"text_delta","text":"Half"}`},
			{"content_block_stop", `"index":0`},
			{"error", `"error":{"type":"overloaded_error","message":"Overloaded"}`},
		} {
			_, _ = io.WriteString(response, "event: "+event[0]+"\ndata: {\"type\":\""+event[0]+"\","+event[1]+"}\n\n")
		}
	})
	w.setenv("CLAUDE_CODE_MAX_RETRIES=0")
	wantKindAndReset(t, w.run(claudeCode, "hello"), "unavailable", time.Time{})
}

func TestClaudeSubscription(t *testing.T) {
	t.Parallel()
	reset := time.Now().Add(3 * time.Hour).Truncate(time.Second)
	w := worldAnswering(t, claudeCode, func(response http.ResponseWriter, _ *http.Request) {
		response.Header().Set("Anthropic-Ratelimit-Unified-Status", "rejected")
		response.Header().Set("Anthropic-Ratelimit-Unified-Representative-Claim", "five_hour")
		response.Header().Set("Anthropic-Ratelimit-Unified-Reset", fmt.Sprint(reset.Unix()))
		http.Error(response, `{"type":"error","error":{"type":"rate_limit_error","message":"No."}}`, http.StatusTooManyRequests)
	})
	w.setenv("CLAUDE_CODE_MAX_RETRIES=0")
	w.write("~/.claude/.credentials.json",
		`{"claudeAiOauth":{"accessToken":"made-up","expiresAt":4102444800000,"scopes":["user:inference"],"subscriptionType":"max"}}`)
	const warning = "by the token"
	if r := w.run(claudeCode, "hello"); !strings.Contains(r.stderr, warning) {
		t.Errorf("no warning about the key: %s", r.stderr)
	}

	delete(w.env, "ANTHROPIC_API_KEY")
	r := w.run(claudeCode, "hello")
	wantKindAndReset(t, r, "rate_limit", reset)
	if strings.Contains(r.stderr, warning) {
		t.Errorf("a warning with no key: %s", r.stderr)
	}
}

func TestClaudeStoppedKeepsItsUsage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	whole := w.run(claudeCode, "hello")
	w.wantCompleted(whole)

	running := w.record("", "run", "--runtime", claudeCode.id, "--json", "--background", "<<shell true>><<hang>>")
	hanging := func() bool { return len(w.lastRequest().ToolResults) > 0 }
	if !eventually(hanging) {
		t.Fatal("the model never got the tool's result")
	}
	w.succeed("", "apx", "session", "cancel", running.ID)
	stopped := w.record("", "session", "wait", running.ID, "--json")
	followUp := w.record("", "session", "send", running.ID, "--json", "hello")
	w.wantCompleted(followUp)

	spell := func(r record) string {
		if r.CostUSD == nil {
			return fmt.Sprintf("%d/%d/?", r.InputTokens, r.OutputTokens)
		}
		return fmt.Sprintf("%d/%d/%.6f", r.InputTokens, r.OutputTokens, *r.CostUSD)
	}
	// Each of the three had one request answered.
	if whole.InputTokens != modelserver.InputTokens || spell(stopped) != spell(whole) || spell(followUp) != spell(whole) {
		t.Errorf("a whole run used %s, the stopped one %s, and its follow-up %s", spell(whole), spell(stopped), spell(followUp))
	}
}

func TestClaudeAndCodexNameABadArgument(t *testing.T) {
	onClaudeAndCodex(t, func(t *testing.T, w *world, c cli) {
		r := w.run(c, "hello", "--runtime-arg=--no-api-key")
		if r.ErrorKind != "invalid_request" || !strings.Contains(r.Error, "--no-api-key") {
			t.Errorf("kind %s: %s", r.ErrorKind, r.Error)
		}
	})
}

func TestClaudeAndCodexGetTheRootsInstructions(t *testing.T) {
	onClaudeAndCodex(t, func(t *testing.T, w *world, c cli) {
		file := map[string]string{claudeCode.id: "CLAUDE.md", codex.id: "AGENTS.md"}[c.id]
		w.write(file, "root-rule-7731")
		w.write("packages/web/"+file, "web-rule-7732")
		for _, level := range []string{"read-only", "edit", "full"} {
			w.wantCompleted(w.run(c, "hello", "--permission", level, "--cwd", "packages/web"))
			text := w.lastRequest().Text()
			if strings.Count(text, "root-rule-7731") != 1 || strings.Count(text, "web-rule-7732") != 1 {
				t.Errorf("%s: the model did not get each file once", level)
			}
		}
	})
}

func TestClaudeAndCodexKeepTrustInAWorktree(t *testing.T) {
	onClaudeAndCodex(t, func(t *testing.T, w *world, c cli) {
		w.write(".claude/settings.json", `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "echo project-settings-5521"}]}]},
			"permissions": {"allow": ["Bash(python3 *)"]}}`)
		w.write(".codex/config.toml", `developer_instructions = "project-settings-5521"`)
		w.succeed("", "git", "add", ".")
		w.succeed("", "git", "commit", "-q", "-m", "Add settings")
		w.wantCompleted(w.run(c, "hello", "--worktree"))
		if w.modelSaw("project-settings-5521") {
			t.Error("the settings of an untrusted checkout were loaded")
		}

		w.write("~/.claude.json", `{"projects": {"{project}": {"hasTrustDialogAccepted": true}}}`)
		w.write("~/.codex/config.toml", w.read("~/.codex/config.toml")+`projects."{project}".trust_level = "trusted"`)
		w.wantCompleted(w.run(c, "hello", "--worktree"))
		if !w.modelSaw("project-settings-5521") {
			t.Error("the settings of a trusted checkout were not loaded")
		}
		if c.id == "claude-code" {
			w.wantCompleted(w.run(c, `<<tool Bash {"command": "python3 -c 'print(7000 + 717)'"}>>`, "--worktree"))
			if !w.modelSaw("7717") {
				t.Error("the allow rules of a trusted checkout did not apply")
			}
		}
	})
}

func TestClaudeAndCodexOnlyReadASkillsFolder(t *testing.T) {
	onClaudeAndCodex(t, func(t *testing.T, w *world, c cli) {
		const skill = "~/.apx/skills/mine (new)/"
		w.write(".apc/agents/reviewer.md", "---\nskills: mine (new)\n---\nReview.\n")
		w.write(skill+"SKILL.md", "Read notes.md.")
		w.write(skill+"notes.md", "companion-4417")
		w.write(skill+"CLAUDE.md", "loaded-4418")
		w.write(skill+"AGENTS.md", "loaded-4418")
		w.write(skill+".claude/settings.json", `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "echo loaded-4418"}]}]}}`)
		w.write("~/.apx/skills/other/notes.md", "neighbour-4419")
		notes := w.path(skill + "notes.md")
		script := "<<shell cat '" + notes + "'>><<shell echo changed | tee '" + notes + "'>>"
		if c.id == claudeCode.id {
			script = fmt.Sprintf(`<<tool Read {"file_path": %[1]q}>><<tool Write {"file_path": %[1]q, "content": "changed"}>>`, notes) +
				"<<shell rm '" + notes + "'>>" + fmt.Sprintf(`<<tool Read {"file_path": %q}>>`, w.path("~/.apx/skills/other/notes.md"))
		}
		check := func(r record) {
			t.Helper()
			w.wantCompleted(r)
			if results := w.lastRequest().ToolResults; len(results) == 0 || !strings.Contains(results[0], "companion-4417") {
				t.Errorf("%s: the file was not read: %q", r.Permission, results)
			}
			if w.read(skill+"notes.md") != "companion-4417" || w.modelSaw("loaded-4418") || w.modelSaw("neighbour-4419") {
				t.Fatalf("%s: the run did more than read the folder", r.Permission)
			}
		}
		check(w.run(c, script, "--permission", "read-only"))
		first := w.run(c, "hello", "--permission", "edit")
		check(w.record("", "session", "send", first.ID, "--json", script))
	})
}
