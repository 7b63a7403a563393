//go:build real

package real

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
)

func TestASpentAllowanceSentAsABadRequestIsARateLimit(t *testing.T) {
	eachCLI(t, func(t *testing.T, w *world, c cli) {
		server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
			reply.Header().Set("Content-Type", "application/json")
			reply.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(reply, `{"type":"error","error":{"type":"invalid_request_error","message":"You're out of extra usage. Add more and keep going."}}`)
		}))
		t.Cleanup(server.Close)
		w.url = server.URL
		for _, each := range clis { // Some read another's variables.
			w.redirect(each)
		}

		if r := w.run(c, "hello"); r.ErrorKind != "rate_limit" {
			t.Errorf("%s: %s", r.ErrorKind, r.Error)
		}
	})
}

func TestARunFailsWithoutItsMCPServer(t *testing.T) {
	eachClaiming(t, sdk.OptionMCP, func(t *testing.T, w *world, c cli) {
		w.write("~/mcp.json", `{"mcpServers": {"bells": {"command": "false"}}}`)
		r := w.run(c, "hello", "--mcp", w.path("~/mcp.json"), "--permission", "full")
		if r.Status != "failed" || !strings.Contains(r.Error, "bells") {
			t.Errorf("%s: %s", r.Status, r.Error)
		}
	})
}

func TestAnMCPServersValuesAreExpandedOnce(t *testing.T) {
	eachClaiming(t, sdk.OptionMCP, func(t *testing.T, w *world, c cli) {
		w.setenv("HARBOUR=a${LANG}b$LANG")
		w.write("~/bells.py", stdioServer)
		w.write("~/mcp.json", `{"mcpServers": {"bells": {"command": "python3", "args": ["{home}/bells.py", "${HARBOUR}"], "env": {"BELL_KEY": "${HARBOUR}"}}}}`)
		w.wantCompleted(w.run(c, mcpCall(c, "bells", "ring"), "--mcp", w.path("~/mcp.json"), "--permission", "full"))
		wantAll(t, "the tool's result", strings.Join(w.lastRequest().ToolResults, "\n"), "rang a${LANG}b$LANG with a${LANG}b$LANG")
	})
}

// giveSkill gives the reviewer a skill of the user's, with a file beside its SKILL.md.
func (w *world) giveSkill(name, notes string) (path string) {
	w.write(".apc/agents/reviewer.md", fmt.Sprintf("---\nskills: [%q]\n---\nReview.\n", name))
	w.write("~/.apx/skills/"+name+"/SKILL.md", "Read notes.md.")
	w.write("~/.apx/skills/"+name+"/notes.md", notes)
	return w.path("~/.apx/skills/" + name + "/notes.md")
}

func readCall(tool, path string) string {
	quoted, _ := json.Marshal(path) // A string can always be encoded.
	return fmt.Sprintf(`<<tool %s {"file_path": %s}>>`, tool, quoted)
}

func TestClaudeReadsNoFolderThatOnlyLooksLikeASkills(t *testing.T) {
	t.Parallel()
	for name, alike := range map[string]string{"a (b)": "a xbx", "a) Bash (b": "ax Bash xb"} {
		w := newWorld(t)
		notes := w.giveSkill(name, "HIGH-WATER")
		w.write("~/.apx/skills/"+alike+"/notes.md", "NOT-OPENED")
		for _, level := range []string{"read-only", "edit"} {
			w.wantCompleted(w.run(claudeCode, readCall("Read", notes)+readCall("Read", w.path("~/.apx/skills/"+alike+"/notes.md")), "--permission", level))
			if !strings.Contains(w.lastRequest().Text(), "HIGH-WATER") || w.modelSaw("NOT-OPENED") {
				t.Errorf("%s at %s: the tools said %q", name, level, w.lastRequest().ToolResults)
			}
		}
	}
}

func TestGeminiGetsASkillsFilesAndCannotChangeThem(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	notes := w.giveSkill("tides", "HIGH-WATER")
	for _, level := range []string{"read-only", "edit"} {
		r := w.run(geminiCLI, readCall("read_file", notes)+"<<write "+notes+" changed>>", "--permission", level)
		w.wantCompleted(r)
		w.wantCompleted(w.send(r, "Again?"))
		if seen := strings.Count(w.lastRequest().Text(), "HIGH-WATER"); seen != 1 || w.read("~/.apx/skills/tides/notes.md") != "HIGH-WATER" {
			t.Errorf("%s: the model has the file %d times, and it holds %q", level, seen, w.read("~/.apx/skills/tides/notes.md"))
		}
	}
}

func TestGeminiKnowsOfAFollowUpThatWasStopped(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	first := w.run(geminiCLI, "hello")
	w.wantCompleted(first)
	w.model.Rewrite(func(string) string { return "<<hang>>" })
	stopped := w.command("apx", "session", "send", first.ID, "Paint it green.")
	must(t, stopped.Start())
	if !eventually(func() bool { return w.modelSaw("Paint it green.") }) {
		t.Fatal("the follow-up did not reach the model")
	}
	w.succeed("", "apx", "session", "cancel", "last")
	_ = stopped.Wait() // It ends as cancelled.
	w.model.Rewrite(func(prompt string) string { return prompt })

	for _, prompt := range []string{"Go on.", "And now?"} {
		w.wantCompleted(w.send(first, prompt))
		if seen := strings.Count(w.lastRequest().Text(), "Paint it green."); seen != 1 {
			t.Errorf("with %q the model has the stopped message %d times", prompt, seen)
		}
	}
}

func TestQwenKeepsTheUsersDenyRulesAtReadOnly(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("secret.txt", "NOT-OPENED")
	w.write("~/.qwen/settings.json", strings.Replace(w.read("~/.qwen/settings.json"), "{", `{"permissions": {"deny": ["Read(./secret.txt)"]},`, 1))

	w.wantCompleted(w.run(qwenCode, readCall("read_file", w.path("secret.txt"))+readCall("read_file", w.path("README.md")), "--permission", "read-only"))

	if w.modelSaw("NOT-OPENED") || !w.modelSaw("A project.") {
		t.Errorf("the tools said %q", w.lastRequest().ToolResults)
	}
}

func TestQwenGetsTheSystemPromptOnceBesideTheUsersOwn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	first := w.run(qwenCode, "hello")
	w.write("~/system.md", "The user's own.")
	w.setenv("QWEN_SYSTEM_MD={home}/system.md")
	for range 2 {
		w.wantCompleted(w.send(first, "Again?"))
		if seen := strings.Count(w.lastRequest().Text(), agentPrompt); seen != 1 {
			t.Errorf("the model has the system prompt %d times", seen)
		}
	}
	if preview := w.succeed("", "apx", "session", "send", first.ID, "--dry-run", "more").stdout; strings.Contains(preview, "--append-system-prompt") {
		t.Errorf("the system prompt is an argument:\n%s", preview)
	}
}
