//go:build real

package real

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/internal/modelserver"
)

// attempts returns every record, the oldest first.
func (w *world) attempts() []record {
	w.t.Helper()
	var records []record
	must(w.t, json.Unmarshal([]byte(w.succeed("", "apx", "session", "list", "--json").stdout), &records))
	slices.Reverse(records)
	return records
}

// await allows for a CLI that starts slowly on a busy machine, and then retries by itself for a while.
func (w *world) await(what string, condition func() bool) {
	w.t.Helper()
	deadline := time.Now().Add(3 * time.Minute)
	for !condition() {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// startInBackground returns the run's id.
func (w *world) startInBackground(c cli, prompt string, flags ...string) string {
	w.t.Helper()
	args := slices.Concat([]string{"run", "reviewer", "--runtime", c.id, "--background"}, flags, []string{"--", prompt})
	return strings.TrimSpace(w.succeed("", "apx", args...).stdout)
}

// startHanging starts a run, and returns when it waits for an answer that never comes. Every later request gets one.
func (w *world) startHanging(c cli, prompt string) string {
	w.t.Helper()
	script := "<<hang>>"
	calls := 0
	if c.id == openCode.id { // it names its session only with its first answer
		script = "<<shell true>><<hang>>"
		calls = 1
	}
	w.model.Rewrite(func(string) string { return script })
	id := w.startInBackground(c, prompt)
	hangs := func(r modelserver.Request) bool {
		return strings.Contains(r.Prompt, prompt) && len(r.ToolResults) == calls
	}
	w.await("the request that hangs", func() bool { return slices.ContainsFunc(w.model.Requests(), hangs) })
	if files, isLate := storesLate[c.id]; isLate {
		w.await("the prompt to be stored", func() bool { return w.anyFileHas(files, prompt) })
	}
	w.model.Rewrite(func(string) string { return "<<say Moored.>>" })
	return id
}

// storesLate has the session files of the CLIs that may ask the model before they have stored the prompt.
// Killed between the two, they leave no session to resume, which TestTaskIsRetriedAfterAKillAtItsStart covers.
var storesLate = map[string]string{
	claudeCode.id: "~/.claude/projects/*/*.jsonl",
	codex.id:      "~/.codex/sessions/*/*/*/*.jsonl",
	qwenCode.id:   "~/.qwen/projects/*/chats/*.jsonl",
}

func (w *world) anyFileHas(pattern, text string) bool {
	w.t.Helper()
	paths, err := filepath.Glob(w.path(pattern))
	must(w.t, err)
	return slices.ContainsFunc(paths, func(path string) bool {
		data, err := os.ReadFile(path)
		return err == nil && strings.Contains(string(data), text)
	})
}

// textOfRequestWith is requestFor for a prompt that may share its message with a tool's result, where the scripted model does not look for one.
func (w *world) textOfRequestWith(words string) string {
	w.t.Helper()
	for _, r := range slices.Backward(w.model.Requests()) {
		if strings.Contains(r.Text(), words) {
			return r.Text()
		}
	}
	w.t.Fatalf("no request has %q", words)
	return ""
}

// cutPower kills this world's processes. All are paused first, so that none sees another die and tidies up.
func (w *world) cutPower() {
	w.t.Helper()
	for _, pid := range w.pids() {
		_ = syscall.Kill(pid, syscall.SIGSTOP) // it may have ended by itself
	}
	// A dying process leaves w.pids before it lets go of its locks, so each is awaited by its id.
	exists := func(pid int) bool { return syscall.Kill(pid, 0) == nil }
	var killed []int
	w.await("the processes to be gone", func() bool {
		killed = slices.DeleteFunc(killed, func(pid int) bool { return !exists(pid) })
		for _, pid := range w.pids() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
			killed = append(killed, pid)
		}
		return len(killed) == 0
	})
}

// wantOneNativeSession is for a first turn that was cut short.
func (w *world) wantOneNativeSession(c cli) {
	w.t.Helper()
	if c.id == geminiCLI.id { // it takes such a turn out of its session, so a new one gets a brief
		return
	}
	attempts := w.attempts()
	first := attempts[0]
	last := attempts[len(attempts)-1]
	if first.SessionID == "" || last.SessionID != first.SessionID {
		w.t.Errorf("the native session %q went on as %q", first.SessionID, last.SessionID)
	}
}

func TestTaskFailsItsCheckIsToldWhyAndPasses(t *testing.T) {
	eachCLI(t, func(t *testing.T, w *world, c cli) {
		// The complaint is not in the command, so only the check's output can bring it to the model.
		const complaint = "the lamp is still unlit"
		w.write("check.sh", "test -f lamp.txt || { echo "+complaint+"; exit 1; }")
		w.model.Rewrite(func(prompt string) string {
			if !strings.Contains(prompt, complaint) {
				return "<<say Nothing needs doing.>>"
			}
			worktrees, _ := filepath.Glob(w.path("~/.apx/worktrees/*/README.md"))
			return "<<write " + filepath.Dir(worktrees[0]) + "/lamp.txt lit>>"
		})
		last := w.run(c, "Light the lamp.", "--worktree", "--permission", "edit", "--check", "sh check.sh", "--retries", "1")
		w.wantCompleted(last)

		attempts := w.attempts()
		if len(attempts) != 2 {
			t.Fatalf("%d attempts\n%s", len(attempts), last.stderr)
		}
		first := attempts[0]
		if first.CheckPassed == nil || *first.CheckPassed || last.CheckPassed == nil || !*last.CheckPassed || last.Outcome != "passed" {
			t.Errorf("want a check that failed and then passed:\n%s", last.stderr)
		}
		if last.Relation != "retry" || first.SessionID == "" || last.SessionID != first.SessionID {
			t.Errorf("session %q went on as a %s in %q", first.SessionID, last.Relation, last.SessionID)
		}
		wantAll(t, "the retry's request", w.requestFor(complaint).Text(), agentPrompt, "Light the lamp.", "Nothing needs doing.", "sh check.sh")
		if diff := w.succeed("", "apx", "session", "diff", "--stat", last.ID).stdout; strings.Count(diff, "\n") != 2 || !strings.Contains(diff, "lamp.txt") {
			t.Errorf("the change is %q; the tools said %q", diff, w.lastRequest().ToolResults)
		}
		if w.exists("lamp.txt") {
			t.Error("it wrote to the checkout")
		}
	})
}

func TestTaskWaitsForItsQuotaAndGoesOn(t *testing.T) {
	eachCLI(t, func(t *testing.T, w *world, c cli) {
		if c.id == aider.id { // which would prefer Qwen Code's variable to its own file
			delete(w.env, "OPENAI_BASE_URL")
		}
		// The quota is back once the next attempt has been recorded, however soon that asks.
		w.refuseRequests(c, "1", "Not now. Please retry in 1s.", func(int64) int {
			if runs, _ := filepath.Glob(w.path("~/.apx/runs/*/supervisor.log")); len(runs) > 1 {
				return 0
			}
			return http.StatusTooManyRequests
		})
		w.model.Rewrite(func(string) string { return "<<say Moored.>>" })
		id := w.startInBackground(c, "Moor the boat.", "--wait-for-quota", "5s")

		last := w.record("", "session", "wait", id, "--json")
		w.wantCompleted(last)
		if first := w.attempts()[0]; first.ErrorKind != "rate_limit" || last.Relation != "retry" || last.Output != "Moored." {
			t.Errorf("after %q, a %q answered %q", first.ErrorKind, last.Relation, last.Output)
		}
		w.wantOneNativeSession(c)
		wantAll(t, "the request", w.requestFor("Moor the boat.").Text(), agentPrompt)
	})
}

func TestTaskIsRetriedAfterAllItsProcessesWereKilled(t *testing.T) {
	eachCLI(t, func(t *testing.T, w *world, c cli) {
		id := w.startHanging(c, "Moor the boat.")
		w.cutPower()

		last := w.record("", "session", "retry", id, "--json")
		w.wantCompleted(last)
		if first := w.attempts()[0]; first.Status != "interrupted" || last.Relation != "retry" {
			t.Errorf("after one that was %s came a %q", first.Status, last.Relation)
		}
		w.wantOneNativeSession(c)
		wantAll(t, "the request", w.textOfRequestWith("You were stopped"), agentPrompt, "Moor the boat.")
	})
}

func TestTaskIsRetriedAfterItsFirstRequestWasRefused(t *testing.T) {
	eachCLI(t, func(t *testing.T, w *world, c cli) {
		w.model.ForceAll(http.StatusBadRequest)
		first := w.run(c, "Moor the boat.")
		w.model.ForceAll(0)
		w.model.Rewrite(func(string) string { return "<<say Moored.>>" })

		last := w.record("", "session", "retry", first.ID, "--json")
		w.wantCompleted(last)
		if first.Status != "failed" || last.Output != "Moored." {
			t.Errorf("after one that was %s, it answered %q", first.Status, last.Output)
		}
		wantAll(t, "the request", w.requestFor("You were stopped").Text(), agentPrompt, "Moor the boat.")
	})
}

func TestTaskIsInterruptedByAMessage(t *testing.T) {
	eachCLI(t, func(t *testing.T, w *world, c cli) {
		id := w.startHanging(c, "Moor the boat.")

		last := w.send(record{ID: id}, "Use the north pier.", "--interrupt")
		w.wantCompleted(last)
		if first := w.attempts()[0]; first.Status != "cancelled" {
			t.Errorf("the turn before is %s", first.Status)
		}
		w.wantOneNativeSession(c)
		// The message makes no sense without the task that it corrects.
		wantAll(t, "the request", w.textOfRequestWith("Use the north pier."), agentPrompt, "Moor the boat.")
	})
}

// A CLI may have a session's id, or even print it, some time before it has stored anything under it.
func TestTaskIsRetriedAfterAKillAtItsStart(t *testing.T) {
	eachCLI(t, func(t *testing.T, w *world, c cli) {
		for _, moment := range []string{"launch", "first output"} {
			w.model.Rewrite(func(string) string { return "<<hang>>" })
			prompt := "Moor the boat after its " + moment + "."
			id := w.startInBackground(c, prompt)
			deadline := time.Now().Add(3 * time.Minute)
			for moment == "first output" && w.read("~/.apx/runs/"+id+"/stdout") == "" {
				if time.Now().After(deadline) {
					t.Fatal("it printed nothing")
				}
				time.Sleep(time.Millisecond)
			}
			w.cutPower()

			w.model.Rewrite(func(string) string { return "<<say Moored.>>" })
			last := w.record("", "session", "retry", id, "--json")
			if last.exit != 0 || last.Output != "Moored." {
				t.Errorf("after a kill at its %s: exit %d, %s: %s", moment, last.exit, last.Status, last.Error)
				continue
			}
			wantAll(t, "the request", w.requestFor(prompt).Text(), agentPrompt)
		}
	})
}
