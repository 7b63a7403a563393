//go:build real

package real

import (
	"encoding/base64"
	"strings"
	"testing"
)

const onePixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="

func (w *world) wantFailureOfKind(r record, kind, phrase string) {
	w.t.Helper()
	if r.Status != "failed" || r.ErrorKind != kind || !strings.Contains(r.Error, phrase) {
		w.t.Errorf("status %s, kind %s: %s; want %s with %q", r.Status, r.ErrorKind, r.Error, kind, phrase)
	}
}

// For these two apx writes the patterns itself.
func TestAllowedCommandTakesQuotedArgumentsAndNothingChained(t *testing.T) {
	eachOf(t, []cli{openCode, geminiCLI}, func(t *testing.T, w *world, c cli) {
		allowed := []string{`mkdir -p 'a|b$' "c d"`, "touch exact"}
		denied := []string{
			"touch exact no1", "mkdir -p x |touch no2", "mkdir -p x\ntouch no3", "mkdir -p x; >no4", "mkdir -p `touch no5`",
			"mkdir -p x & touch no6", `mkdir -p "$(touch no7)"`, "A=1 mkdir -p no8", "mkdir -p x; A=1; mkdir -p no9",
			`mkdir -p $'\''|touch no10 '|x'`,
		}
		script := "<<shell " + strings.Join(append(denied, allowed...), ">><<shell ") + ">>"

		r := w.run(c, script, "--permission", "edit", "--allow", "mkdir -p *", "--allow", "touch exact")

		w.wantCompleted(r)
		for _, name := range []string{"a|b$", "c d", "exact"} {
			if !w.exists(name) {
				t.Errorf("an allowed command did not make %q", name)
			}
		}
		if len(r.Denied) != len(denied) {
			t.Errorf("only these were denied: %q", r.Denied)
		}
		if made := w.succeed("", "find", ".", "-maxdepth", "1", "-name", "no*").stdout; made != "" {
			t.Errorf("commands that were not allowed made:\n%s", made)
		}
	})
}

// Both would drop the image, or count the run as free, and succeed.
func TestAModelThatCannotHonourAnOptionGetsNoRequest(t *testing.T) {
	eachOf(t, []cli{openCode, aider}, func(t *testing.T, w *world, c cli) {
		image, err := base64.StdEncoding.DecodeString(onePixel)
		must(t, err)
		w.write("dot.png", string(image))
		w.setenv(`OPENCODE_CONFIG_CONTENT={"provider":{"anthropic":{"models":{"plain":{}}}}}`)
		w.write(".aider.model.metadata.json", `{"openai/plain": {"litellm_provider": "openai", "mode": "chat"}}`)
		model := map[string]string{openCode.id: "anthropic/plain", aider.id: "openai/plain"}[c.id]

		w.wantFailureOfKind(w.run(c, "Look.", "--model", model, "--attach", "dot.png"), "invalid_request", "images")
		w.wantFailureOfKind(w.run(c, "Look.", "--model", model, "--max-cost", "1"), "invalid_request", "price")

		if requests := w.model.Requests(); len(requests) > 0 {
			t.Errorf("the model got %d requests", len(requests))
		}
	})
}

func TestOpenCodeExpandsACommandButNotTheAgentsPrompt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write(".opencode/command/greet.md", "---\nmodel: anthropic/missing\n---\nGreet $ARGUMENTS warmly.\n")
	w.succeed("", "apx", "agent", "add", "greeter", "--prompt", "Never run !`touch ran`.")

	r := w.record("", "run", "greeter", "--runtime", openCode.id, "--json", "--raw-prompt", "--model", "anthropic/scripted", "/greet the keeper")

	w.wantCompleted(r)
	wantAll(t, "the request", w.lastRequest().Text(), "Greet the keeper warmly.", "Never run !`touch ran`.")
	if w.exists("ran") {
		t.Error("a command in the agent's prompt ran")
	}
}

// A review names files, so aider adds them and asks again. The two answers together would be no JSON.
func TestAiderGivesATypedAnswerThatNamesAFile(t *testing.T) {
	w, model := newAiderWorld(t, aiderAnswer(`{"file": "a.txt", "line": 1}`), aiderAnswer(`{"file": "a.txt", "read": true}`))
	w.trackFiles("a.txt")
	w.write("~/schema.json", `{"type": "object"}`)

	o := w.succeed("", "apx", "run", "reviewer", "--runtime", aider.id, "--schema", w.path("~/schema.json"), "Review.")

	if !strings.Contains(o.stdout, `"read"`) || model.count() != 2 {
		t.Errorf("after %d requests it printed %q", model.count(), o.stdout)
	}
	wantAll(t, "the second request", model.request(t, 1), "the whole JSON value")
}

// An answer that names a file makes aider add the file and ask again.
func TestAiderSendsNoRequestPastALimit(t *testing.T) {
	w, model := newAiderWorld(t, aiderAnswer("Show me a.txt"), aiderAnswer("Show me b.txt"), aiderAnswer("Show me c.txt"), aiderAnswer("Done."))
	w.trackFiles("a.txt", "b.txt", "c.txt")

	w.wantFailureOfKind(w.run(aider, "Go.", "--max-turns", "1"), "budget", "")
	w.wantFailureOfKind(w.run(aider, "Go.", "--max-cost", "0.00001"), "budget", "")
	if model.count() != 2 {
		t.Errorf("two runs of one turn sent %d requests", model.count())
	}
	w.wantCompleted(w.run(aider, "Go.", "--max-turns", "2"))
}
