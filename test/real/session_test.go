//go:build real

package real

import (
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
)

func TestASessionCanBeFollowedUpReadAndOpened(t *testing.T) {
	eachCLI(t, func(t *testing.T, w *world, c cli) {
		first := w.run(c, "Remember the albatross. <<write {project}/log.txt seen>><<say Noted the seabird.>>")
		w.wantCompleted(first)

		second := w.record("", "session", "send", first.ID, "--json", "/which bird? <<say The big one.\\nAPC_RESULT: albatross>>")
		w.wantCompleted(second)
		wantAll(t, "the follow-up's request", w.lastRequest().Text(), agentPrompt, "Remember the albatross", "/which bird?")
		if strings.Count(w.lastRequest().Text(), "Noted the seabird.") < 2 { // once in the directive, once as the answer
			t.Error("the follow-up's request lacks the first answer")
		}
		if second.SessionID != first.SessionID || !c.hasTokensOf(second, 1) {
			t.Errorf("native id %s after %s, tokens %d and %d", second.SessionID, first.SessionID, second.InputTokens, second.OutputTokens)
		}
		limit := first.CostUSD // that of two requests
		if c.noTools {
			limit = new(2 * *first.CostUSD)
		}
		if c.cost && *second.CostUSD >= *limit {
			t.Errorf("the follow-up cost %v, and the first run %v", *second.CostUSD, *first.CostUSD)
		}

		full := w.succeed("", "apx", "session", "get", first.ID, "--full")
		wantAll(t, "--full", full.stdout, "Remember the albatross", "The big one.")
		summary := w.succeed("", "apx", "session", "resume", second.ID, "--summary")
		wantAll(t, "--summary", summary.stdout, "- Remember the albatross", "/which bird?", "log.txt", "Last reply:\n  The big one.")
		if warnings := full.stderr + summary.stderr; warnings != "" || strings.Contains(summary.stdout, agentPrompt) {
			t.Errorf("not from the transcript alone: %s%s", warnings, summary.stdout)
		}

		wantInteractive(t, w, first)
	})
}

// wantInteractive checks that --continue, from another folder, starts the CLI on the session and lets it draw.
func wantInteractive(t *testing.T, w *world, r record) {
	cmd := w.command("apx", "session", "resume", r.ID, "--continue")
	cmd.Dir, cmd.Env = w.home, append(cmd.Env, "TERM=xterm-256color")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 120})
	must(t, err)
	defer terminal.Close()
	var screen strings.Builder
	for buffer := make([]byte, 4096); !strings.Contains(screen.String(), "\x1b["); { // apx itself prints no escapes here
		n, err := terminal.Read(buffer)
		if screen.Write(buffer[:n]); err != nil {
			t.Fatalf("the CLI drew nothing: %s", screen.String())
		}
	}
	wantAll(t, "the screen", screen.String(), "cwd: ~/project")
	if !eventually(func() bool { return strings.Contains(strings.Join(w.processes(), "\n"), r.SessionID) }) {
		t.Errorf("no process has the native id: %q", w.processes())
	}
	go io.Copy(io.Discard, terminal) //nolint:errcheck // it ends with the terminal
	must(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL))
	_ = cmd.Wait()
}

func TestARuntimeClosesItsOwnSession(t *testing.T) {
	eachCLI(t, func(t *testing.T, w *world, c cli) {
		config := w.read("~/.apx/config.json")
		script := "<<shell apx session close --result shipped>>"
		if c.id == codex.id {
			script += "<<shell echo broken >{home}/.apx/config.json>>"
		}
		r := w.run(c, script)
		w.wantCompleted(r)
		if c.noTools {
			if r.Result == "shipped" {
				t.Error("it ran a command that the model suggested")
			}
			return
		}
		if r.Result != "shipped" || w.read("~/.apx/config.json") != config {
			t.Errorf("result %q; the tools said %q", r.Result, w.lastRequest().ToolResults)
		}
	})
}

func wantAll(t *testing.T, what, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%s lacks %q:\n%s", what, phrase, text[max(0, len(text)-1500):])
		}
	}
}

// Gemini CLI takes a turn that is cut short out of its session, and then cannot resume one that is empty.
func TestAGeminiRunThatWasStoppedGoesOnWithItsTask(t *testing.T) {
	t.Parallel()
	for name, tools := range map[string]int{"before any answer": 0, "after a tool call": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			task := "Count the puffins. " + strings.Repeat("<<shell true>>", tools) + "<<hang>>"
			stopped := w.record("", "run", "--runtime", geminiCLI.id, "--json", "--background", task)
			hanging := func() bool { return w.modelSaw("puffins") && len(w.lastRequest().ToolResults) == tools }
			if !eventually(hanging) {
				t.Fatal("the model never hung")
			}
			w.succeed("", "apx", "session", "cancel", stopped.ID)

			w.wantCompleted(w.record("", "session", "send", stopped.ID, "--json", "Go on. <<say Nine.>>"))

			if !strings.Contains(w.lastRequest().Text(), "puffins") {
				t.Error("the model did not get the task again")
			}
		})
	}
}
