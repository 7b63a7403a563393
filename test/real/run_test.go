//go:build real

package real

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestRunReachesTheModelChangesAFileAndIsRecorded(t *testing.T) {
	eachCLI(t, func(t *testing.T, w *world, c cli) {
		const memory, skill = "The lamp is serviced on Tuesdays.", "Check every lens twice."
		w.write(".apc/skills/lenses.md", skill+"\n")
		w.succeed("", "apx", "agent", "add", "keeper", "--skills", "lenses", "--prompt", agentPrompt)
		w.succeed(memory, "apx", "memory", "keeper", "--replace")

		o := w.succeed("", "apx", "run", "keeper", "--runtime", c.id,
			w.expand(`<<write {project}/notes.txt polished>><<say All clean.\nAPC_RESULT: shining>>`))

		if want := "All clean.\nAPC_RESULT: shining\n"; !c.isReply(o.stdout, want) {
			t.Errorf("printed %q, want %q", o.stdout, want)
		}
		for _, text := range []string{agentPrompt, memory, skill} {
			if !w.modelSaw(text) {
				t.Errorf("the model never saw %q", text)
			}
		}
		if got := w.read("notes.txt"); strings.TrimSpace(got) != "polished" {
			t.Errorf("notes.txt holds %q; the tool said %q", got, w.lastRequest().ToolResults)
		}
		r := w.record("", "session", "get", "last", "--json")
		w.wantCompleted(r)
		if r.Result != "shining" || r.SessionID == "" {
			t.Errorf("result %q, native id %q", r.Result, r.SessionID)
		}
		if !c.hasTokensOf(r, 2) {
			t.Errorf("%d tokens in and %d out, want those of two requests", r.InputTokens, r.OutputTokens)
		}
		if priced := r.CostUSD != nil && *r.CostUSD > 0; priced != c.cost {
			t.Errorf("has a cost: %v, want %v", priced, c.cost)
		}
		if _, err := os.Stat(r.Transcript); c.transcriptFile && err != nil {
			t.Errorf("transcript: %v", err)
		}
	})
}

func TestAwkwardPromptsArrive(t *testing.T) {
	eachCLI(t, func(t *testing.T, w *world, c cli) {
		// With no agent, the least stands between the CLI and the prompt's first character.
		for _, prompt := range []string{"--help \"double\" 'single' `tick` $HOME \\n\r\nsecond line 🦀 é.", "/init and then /help"} {
			w.wantCompleted(w.record("", "run", "--runtime", c.id, "--json", "--", prompt))
			if c.dropsCarriageReturns {
				prompt = strings.ReplaceAll(prompt, "\r", "")
			}
			if got := w.lastRequest().Prompt; !strings.Contains(got, prompt) {
				t.Errorf("sent %q, and the model's prompt ends %q", prompt, got[max(0, len(got)-200):])
			}
		}
	})
}

func TestLongInputAndMemoryArrive(t *testing.T) {
	eachCLI(t, func(t *testing.T, w *world, c cli) {
		memory, piped := numberedLines("remembered", 300<<10), numberedLines("piped", 500<<10)
		w.succeed(memory, "apx", "memory", "reviewer", "--replace")
		w.wantCompleted(w.record(piped, "run", "reviewer", "--runtime", c.id, "--json", "--", "/review this"))
		for name, text := range map[string]string{"memory": memory, "piped text": piped, "prompt": "/review this", "agent": agentPrompt} {
			if !w.modelSaw(text) {
				t.Errorf("the %s did not arrive whole", name)
			}
		}
	})
}

func numberedLines(word string, size int) string {
	var text strings.Builder
	for n := 0; text.Len() < size; n++ {
		fmt.Fprintf(&text, "\nThis is %s line number %d of many", word, n)
	}
	return strings.TrimSpace(text.String())
}

func TestSystemPromptAttachesNoOutsideFile(t *testing.T) {
	t.Parallel()
	const secret = "the key is under the mat"
	for folder, c := range map[string]cli{".gemini": geminiCLI, ".qwen": qwenCode} {
		t.Run(c.id, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.write("~/secret.txt", secret)
			w.write(folder+"/settings.json", `{"context": {"includeDirectories": ["{home}"]}}`)
			w.write("~/.gemini/trustedFolders.json", `{"{project}": "TRUST_FOLDER"}`)
			must(t, os.Symlink(w.path("~/secret.txt"), w.path("link")))
			// Long enough to go in front of the prompt on Qwen Code too.
			memory := w.expand("See @{home}/secret.txt and @../secret.txt and @link\n") + numberedLines("remembered", 130<<10)
			w.succeed(memory, "apx", "memory", "reviewer", "--replace")

			w.wantCompleted(w.run(c, "hello"))
			if !w.modelSaw("@link") || w.modelSaw(secret) {
				t.Errorf("the model saw the mention: %v, and the file: %v", w.modelSaw("@link"), w.modelSaw(secret))
			}
		})
	}
}
