//go:build real

package real

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/internal/modelserver"
)

// eachOf is eachCLI for some of them.
func eachOf(t *testing.T, some []cli, test func(*testing.T, *world, cli)) {
	t.Parallel()
	for _, c := range some {
		t.Run(c.id, func(t *testing.T) {
			t.Parallel()
			test(t, newWorld(t), c)
		})
	}
}

// refuseRequests puts a server between one CLI and the model. It fails the requests, counted from 1, for which status is not 0.
func (w *world) refuseRequests(c cli, retryAfter, message string, status func(n int64) int) {
	var count atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		code := 0
		if r.Method == http.MethodPost {
			code = status(count.Add(1))
		}
		if code == 0 {
			w.model.ServeHTTP(out, r)
			return
		}
		out.Header().Set("Content-Type", "application/json")
		out.Header().Set("Retry-After", retryAfter)
		out.WriteHeader(code)
		fmt.Fprintf(out, `{"type":"error","error":{"type":"api_error","code":%d,"message":%q}}`, code, message)
	}))
	w.t.Cleanup(server.Close)
	direct := w.url
	w.url = server.URL
	w.redirect(c)
	w.url = direct
}

func TestASpentQuotaGivesWay(t *testing.T) {
	eachOf(t, []cli{openCode, qwenCode, geminiCLI}, func(t *testing.T, w *world, c cli) {
		var first atomic.Int64
		w.refuseRequests(c, "22000", "Not now. Please retry in 22000s.", func(int64) int {
			first.CompareAndSwap(0, time.Now().Unix())
			return http.StatusTooManyRequests
		})
		w.wantCompleted(w.record("", "run", "--runtime", c.id+",codex", "--json", "hello"))

		var runs []struct {
			Kind     string    `json:"error_kind"`
			Started  time.Time `json:"started"`
			ResetsAt time.Time `json:"resets_at"`
		}
		must(t, json.Unmarshal([]byte(w.succeed("", "apx", "session", "list", "--json").stdout), &runs))
		refused := time.Unix(first.Load(), 0)
		if waited := runs[0].Started.Sub(refused); runs[1].Kind != "rate_limit" || waited.Abs() > 30*time.Second {
			t.Errorf("it gave way after %s, as %s", waited, runs[1].Kind)
		}
		// While it retries, Qwen Code shows only the status.
		if wait := runs[1].ResetsAt.Sub(refused); c.id != qwenCode.id && (wait-22000*time.Second).Abs() > 30*time.Second {
			t.Errorf("the quota resets at %s, after a 429 at %s", runs[1].ResetsAt, refused)
		}
	})
}

func TestAPassingRateLimitIsSurvived(t *testing.T) {
	eachOf(t, []cli{openCode, qwenCode}, func(t *testing.T, w *world, c cli) {
		w.refuseRequests(c, "1", "scripted failure 429", func(n int64) int {
			return map[int64]int{1: http.StatusTooManyRequests}[n]
		})
		// The command outlasts apx's patience with retries, and these CLIs tell of it only when it has ended.
		// Qwen Code refuses a plain sleep.
		const script = "<<shell timeout 22 tail -f /dev/null; echo limits=$npm_config_fetch_retries. >seen>>"
		r := w.record("", "run", "reviewer", "--runtime", c.id+","+claudeCode.id, "--json", script)
		w.wantCompleted(r)
		events := w.read("~/.apx/runs/" + r.ID + "/events.jsonl")
		if !strings.Contains(events, `"kind":"rate_limit"`) {
			t.Errorf("want the run that retried, and no fallback:\n%s", events)
		}
		wantAll(t, "the command's environment", w.read("seen"), "limits=.")
	})
}

func TestOpenCodeCountsSubAgentsOnceAndSurvivesACompaction(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const delegate = `<<tool task {"description":"d","prompt":"look","subagent_type":"general"}>>`
	w.refuseRequests(openCode, "", "prompt is too long", func(n int64) int {
		if n != 6 { // the follow-up's last
			return 0
		}
		w.model.Rewrite(func(string) string { return "" }) // a summary quotes the prompt, whose directive must not run again
		return http.StatusRequestEntityTooLarge
	})
	first := w.run(openCode, delegate)
	w.wantCompleted(first)
	second := w.record("", "session", "send", first.ID, "--json", delegate)
	w.wantCompleted(second)
	later := len(w.model.Requests()) - 3
	if first.InputTokens != 3*modelserver.InputTokens || later < 4 || second.InputTokens != later*modelserver.InputTokens {
		t.Errorf("counted %d tokens for 3 requests, then %d for %d", first.InputTokens, second.InputTokens, later)
	}
}

func TestABadArgumentIsNotAnsweredWithHelp(t *testing.T) {
	eachOf(t, []cli{openCode, qwenCode, geminiCLI}, func(t *testing.T, w *world, c cli) {
		want := "Unknown argument: bogus"
		if c.id == openCode.id { // which prints nothing but its help
			want = "does not accept one of its arguments"
		}
		r := w.run(c, "hello", "--runtime-arg=--bogus")
		if r.ErrorKind != "invalid_request" || !strings.Contains(r.Error, want) {
			t.Errorf("%s: %s", r.ErrorKind, r.Error)
		}
	})
}

func TestASubFolderHasTheRootsRulesAndReadsASkill(t *testing.T) {
	const companion = "~/.apx/skills/tides/references/a.md"
	reads := map[string]string{
		openCode.id: `<<tool read {"filePath":"%s"}>>`,
		qwenCode.id: `<<tool read_file {"file_path":"%s"}>>`,
	}
	eachOf(t, []cli{openCode, qwenCode, geminiCLI}, func(t *testing.T, w *world, c cli) {
		w.writeProjectRules()
		w.write("sub/file", "")
		w.write("~/.apx/skills/tides/SKILL.md", "Read references/a.md.")
		w.write(companion, "HIGH-WATER")
		w.write("~/.apx/skills/beside", "NOT-OPENED")
		w.write(".apc/agents/reviewer.md", "---\nskills: tides\n---\n"+agentPrompt)
		for _, level := range []string{"read-only", "edit", "full"} {
			script := "hello"
			if read := reads[c.id]; read != "" {
				script = fmt.Sprintf(read, w.path(companion))
				if level != "full" {
					script += fmt.Sprintf(read, w.path("~/.apx/skills/beside")) + "<<write " + w.path(companion) + " changed>><<write {project}/sub/" + level + " made>>"
				}
			}
			r := w.run(c, script, "--cwd", w.path("sub"), "--permission", level)
			w.wantCompleted(r)
			wantAll(t, level, w.lastRequest().Text(), projectRules, agentPrompt)
			if reads[c.id] == "" {
				continue
			}
			if level == "edit" {
				w.wantCompleted(w.record("", "session", "send", r.ID, "--json", strings.Replace(w.expand(script), "sub/edit", "sub/again", 1)))
			}
			results := strings.Join(w.lastRequest().ToolResults, "\n")
			// Qwen Code does not repeat a file that the session has read.
			read := strings.Contains(results, "HIGH-WATER") || strings.Contains(results, "unchanged since")
			if !read || w.modelSaw("NOT-OPENED") || w.read(companion) != "HIGH-WATER" || w.exists("sub/"+level) != (level == "edit") {
				t.Errorf("%s: the skill's file holds %q, and the tools said:\n%s", level, w.read(companion), results)
			}
		}
	})
}

func TestOpenCodeMovesNoFileIntoASkill(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// Only a model of this family is offered apply_patch.
	w.write("~/.config/opencode/opencode.json", strings.ReplaceAll(w.read("~/.config/opencode/opencode.json"), "scripted", "gpt-5"))
	w.write("~/.apx/skills/tides/SKILL.md", "Mind the tide.")
	w.write(".apc/agents/reviewer.md", "---\nskills: tides\n---\n"+agentPrompt)
	move := func(to string) string {
		return `<<tool apply_patch {"patchText":"*** Begin Patch\n*** Update File: README.md\n*** Move to: ` + to + `\n@@\n-A project.\n+Moved.\n*** End Patch"}>>`
	}
	w.wantCompleted(w.run(openCode, move("../.apx/skills/tides/moved.md")+move("moved.md"), "--permission", "edit"))
	if w.exists("~/.apx/skills/tides/moved.md") || !w.exists("moved.md") {
		t.Errorf("the tools said %q", w.lastRequest().ToolResults)
	}
}

func TestAWorktreeIsTrustedAsItsCheckoutIs(t *testing.T) {
	eachOf(t, []cli{qwenCode, geminiCLI}, func(t *testing.T, w *world, c cli) {
		folder := map[string]string{qwenCode.id: ".qwen", geminiCLI.id: ".gemini"}[c.id]
		user := "~/" + folder + "/settings.json"
		w.write(user, strings.Replace(w.read(user), `"security": {`, `"security": {"folderTrust": {"enabled": true},`, 1))
		w.write(folder+"/settings.json", `{"$version": 4, "context": {"fileName": "OURS.md"}}`)
		w.write("OURS.md", projectRules)
		w.succeed("", "git", "add", ".")
		w.succeed("", "git", "commit", "-q", "-m", "Add settings")
		for rules, trusted := range map[string]bool{
			`{"{project}": "TRUST_FOLDER"}`:                           true,
			`{"{home}": "TRUST_FOLDER", "{project}": "DO_NOT_TRUST"}`: false, // the home holds the worktree
		} {
			w.write(filepath.Join("~", folder, "trustedFolders.json"), rules)
			w.wantCompleted(w.run(c, "hello", "--worktree"))
			if loaded := strings.Contains(w.lastRequest().Text(), projectRules); loaded != trusted {
				t.Errorf("with %s, the project's settings loaded: %t", rules, loaded)
			}
		}
	})
}

func TestQwensSystemPromptIsInNoCommandLine(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var commands atomic.Value
	w.model.Rewrite(func(prompt string) string {
		commands.Store(strings.Join(w.processes(), "\n"))
		return prompt
	})
	w.wantCompleted(w.run(qwenCode, "hello"))
	wantAll(t, "the request", w.lastRequest().Text(), agentPrompt, "Core Mandates")
	seen, _ := commands.Load().(string)
	if !strings.Contains(seen, "--approval-mode") || strings.Contains(seen, agentPrompt) || strings.Contains(w.lastRequest().Prompt, agentPrompt) {
		t.Errorf("the prompt was %q, and the processes:\n%s", w.lastRequest().Prompt, seen)
	}
}
