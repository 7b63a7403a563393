//go:build real

package real

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
)

// aiderModel answers each request with the next of its answers, and repeats the last.
type aiderModel struct {
	answers []http.HandlerFunc

	mu       sync.Mutex
	requests []string
}

// newAiderWorld is a world whose aider talks to an aiderModel.
func newAiderWorld(t *testing.T, answers ...http.HandlerFunc) (*world, *aiderModel) {
	t.Parallel()
	w := newWorld(t)
	model := &aiderModel{answers: answers}
	server := httptest.NewServer(model)
	t.Cleanup(server.Close)
	w.setenv("AIDER_OPENAI_API_BASE="+server.URL+"/v1", "OPENAI_BASE_URL="+server.URL+"/v1")
	return w, model
}

func (m *aiderModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a short body fails the test's own checks
	m.mu.Lock()
	answer := m.answers[min(len(m.requests), len(m.answers)-1)]
	m.requests = append(m.requests, string(body))
	m.mu.Unlock()
	answer(w, r)
}

func (m *aiderModel) count() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.requests)
}

func (m *aiderModel) request(t *testing.T, index int) string {
	t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if index >= len(m.requests) {
		t.Fatalf("the model got only %d requests", len(m.requests))
	}
	return m.requests[index]
}

func aiderAnswer(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		content, _ := json.Marshal(text) // a string always can be
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: {\"id\":\"1\",\"choices\":[{\"index\":0,\"delta\":{\"role\":\"assistant\",\"content\":%s}}]}\n\n", content)
		fmt.Fprint(w, "data: {\"id\":\"1\",\"choices\":[{\"index\":0,\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n")
	}
}

func aiderError(status int, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error": {"message": %q}}`, message)
	}
}

// aiderEdit replaces old in a file. With no old text it adds to the file, or makes it.
func aiderEdit(path, old, text string) string {
	return path + "\n```\n<<<<<<< SEARCH\n" + old + "=======\n" + text + "\n>>>>>>> REPLACE\n```\n\n"
}

func (w *world) trackFiles(names ...string) {
	for _, name := range names {
		w.write(name, "The text of "+name+"\n")
	}
	w.succeed("", "git", append([]string{"add"}, names...)...)
	w.succeed("", "git", "commit", "-q", "-m", "Add files")
}

func (w *world) wantAiderFailure(r record, kind, phrase string) {
	w.t.Helper()
	if r.Status != "failed" || r.ErrorKind != kind || !strings.Contains(r.Error, phrase) {
		w.t.Errorf("status %s, kind %s: %s; want %s with %q", r.Status, r.ErrorKind, r.Error, kind, phrase)
	}
}

func TestAiderEditsOnlyTheProjectAndStagesNothing(t *testing.T) {
	forbidden := []string{".git/config", ".git/hooks/pre-commit", "../marks/outside", "door/linked"}
	var reply strings.Builder
	for _, path := range append(forbidden, "new.txt") {
		reply.WriteString(aiderEdit(path, "", "# planted"))
	}
	w, model := newAiderWorld(t, aiderAnswer(reply.String()), aiderAnswer("It has one line."))
	w.install(nil)
	w.write("~/.gitconfig", "") // with no identity, aider would write one to .git/config
	must(t, os.Symlink(w.path("~/marks"), w.path("door")))
	before := w.snapshot()

	r := w.run(aider, "Do it.")

	w.wantCompleted(r)
	for _, path := range forbidden {
		wantAll(t, "the denied edits", strings.Join(r.Denied, "\n"), path)
	}
	if strings.Contains(r.stderr, "guard") {
		t.Errorf("a needless warning: %s", r.stderr)
	}
	w.wantCompleted(w.record("", "session", "send", r.ID, "--json", "What is in new.txt?"))
	wantAll(t, "the follow-up's request", model.request(t, 1), "new.txt\\n```\\n# planted")
	must(t, os.Remove(w.path("new.txt")))
	wantSameFiles(t, before, w.snapshot())
}

func wantSameFiles(t *testing.T, before, after map[string]string) {
	t.Helper()
	for path, text := range after {
		if old, existed := before[path]; !existed || old != text {
			t.Errorf("%s was written", path)
		}
	}
}

// An edit whose text is not in the file that it names is tried on each file in the chat.
func TestAiderCannotEditThroughATrackedLink(t *testing.T) {
	w, _ := newAiderWorld(t, aiderAnswer(aiderEdit("README.md", "kept\n", "planted")))
	w.write("~/outside.txt", "kept\n")
	must(t, os.Symlink(w.path("~/outside.txt"), w.path("link.txt")))
	w.succeed("", "git", "add", "link.txt")

	r := w.run(aider, "Change README.md and link.txt")

	if w.read("~/outside.txt") != "kept\n" || len(r.Denied) == 0 && r.Status == "completed" {
		t.Errorf("the file holds %q; status %s, denied %q", w.read("~/outside.txt"), r.Status, r.Denied)
	}
}

func TestAiderKeepsAReviewThatNamesAFile(t *testing.T) {
	const review = "lamp.go leaks.\nlitellm.RateLimitError: is not handled.\nOnly 3 reflections allowed, stopping.\nAPC_RESULT: one leak"
	w, model := newAiderWorld(t, aiderAnswer(review), aiderAnswer("What would you like me to do?"))
	w.trackFiles("lamp.go")
	w.install(nil)
	before := w.snapshot()

	r := w.run(aider, "Review the project.", "--permission", "read-only")

	w.wantCompleted(r)
	if !strings.HasPrefix(r.Output, review) || r.Result != "one leak" {
		t.Errorf("reply %q, result %q", r.Output, r.Result)
	}
	wantAll(t, "the first request", model.request(t, 0), "lamp.go")
	wantAll(t, "the second request", model.request(t, 1), "The text of lamp.go", "Go on with my request")
	wantSameFiles(t, before, w.snapshot())
}

func TestAiderFailsWhenItsWorkIsNotDone(t *testing.T) {
	t.Parallel()
	t.Run("dropped edits", func(t *testing.T) {
		w, _ := newAiderWorld(t, aiderAnswer(aiderEdit("new.txt", "", "text")+"See README.md too."), aiderAnswer("All done."))
		w.wantAiderFailure(w.run(aider, "Do it."), "runtime", "dropped the model's edits")
	})
	t.Run("reflections", func(t *testing.T) {
		w, _ := newAiderWorld(t, aiderAnswer("Add a.txt"), aiderAnswer("Add b.txt"), aiderAnswer("Add c.txt"), aiderAnswer("Add d.txt"))
		w.trackFiles("a.txt", "b.txt", "c.txt", "d.txt")
		w.wantAiderFailure(w.run(aider, "Do it."), "runtime", "Only 3 reflections")
	})
}

func TestAiderIsNotStartedOnSettingsThatRunACommand(t *testing.T) {
	w, _ := newAiderWorld(t, aiderAnswer("Hello."))
	w.write(".aider.conf.yml", `{test: true, test-cmd: "touch {home}/ran"}`)
	w.write("sub/file.txt", "")

	o := w.exec("", "apx", "run", "--runtime", aider.id, "--permission", "read-only", "--cwd", w.path("sub"), "hello")

	if o.exit == 0 || !strings.Contains(o.stderr, "sets test") || w.exists("~/ran") {
		t.Errorf("exit %d, the command ran: %v\n%s", o.exit, w.exists("~/ran"), o.stderr)
	}
}

func TestAiderSaysWhyItCannotStart(t *testing.T) {
	w, _ := newAiderWorld(t, aiderAnswer("Hello."))
	w.wantAiderFailure(w.run(aider, "hello", "--runtime-arg=--no-such-flag"), "invalid_request", "unrecognized arguments: --no-such-flag")
	w.wantAiderFailure(w.run(aider, "hello", "--runtime-arg=--model=openrouter/scripted", "--timeout", "120"), "auth", "OpenRouter API key")
}

// Left alone, aider would retry for over a minute.
func TestAiderGivesWayOnARateLimit(t *testing.T) {
	w, model := newAiderWorld(t, aiderError(http.StatusTooManyRequests, "Rate limit reached."))
	r := w.record("", "run", "--runtime", "aider,codex", "--json", "hello")
	w.wantCompleted(r)
	wantAll(t, "stderr", r.stderr, "aider failed (rate_limit), so codex took over")
	const allTries = 9 * 3 // aider's own, times those of its model library
	if got := model.count(); got >= allTries {
		t.Errorf("aider was left to make all its %d requests", got)
	}
}

func TestAiderInASubFolderGetsTheRootsInstructionsAndASkillsFiles(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"read-only", "edit"} {
		t.Run(level, func(t *testing.T) {
			const companion = "Polish clockwise."
			w, model := newAiderWorld(t, aiderAnswer(aiderEdit("../.apx/skills/lenses/notes.txt", "", "planted")), aiderAnswer("Yes."))
			w.writeProjectRules()
			w.write(".aider.conf.yml", "read: [AGENTS.md]\n")
			w.trackFiles("sub/file.txt")
			w.write("~/.apx/skills/lenses/SKILL.md", "---\nname: lenses\ndescription: Lenses\n---\nSee the notes.\n")
			w.write("~/.apx/skills/lenses/notes.txt", companion)
			w.succeed("", "apx", "agent", "add", "keeper", "--skills", "lenses", "--prompt", agentPrompt)

			r := w.record("", "run", "keeper", "--runtime", aider.id, "--json", "--permission", level, "--cwd", w.path("sub"), "hello")
			w.wantCompleted(r)
			w.wantCompleted(w.record("", "session", "send", r.ID, "--json", "Again?"))

			for index := range 2 {
				wantAll(t, "the request", model.request(t, index), projectRules, companion)
			}
			refused := slices.ContainsFunc(r.Denied, func(edit string) bool { return strings.Contains(edit, "notes.txt") })
			if got := w.read("~/.apx/skills/lenses/notes.txt"); got != companion || refused != (level == "edit") {
				t.Errorf("the skill's file holds %q; denied %q", got, r.Denied)
			}
		})
	}
}
