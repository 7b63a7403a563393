//go:build real

package real

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// startResident starts a server or a worker, which ends with the test, and waits for it to say that it is ready.
func (w *world) startResident(ready string, args ...string) {
	w.t.Helper()
	name := "~/" + args[1] + ".log"
	log, err := os.Create(w.path(name))
	must(w.t, err)
	defer log.Close()
	cmd := w.command("apx", args...)
	cmd.Stderr = log
	must(w.t, cmd.Start())
	w.t.Cleanup(func() {
		_ = cmd.Wait() // the test's context has killed it
		w.t.Log(w.read(name))
	})
	w.await(name, func() bool { return strings.Contains(w.read(name), ready) })
}

// The worker alone has the CLIs' logins, and runs them in the sandbox.
func TestACheckedTaskGoesThroughAPool(t *testing.T) {
	t.Parallel()
	worker := newWorld(t)
	worker.keepOnly("claude", "codex")
	worker.startResident("to join", "pool", "serve", "team", "--listen", "127.0.0.1:0")
	worker.startResident("working:", "pool", "work", "team")
	const complaint = "the lamp is still unlit"
	for _, c := range []cli{claudeCode, codex} {
		w := newWorld(t)
		w.write("~/.apx/pools/team.toml", worker.read("~/.apx/pools/team.toml"))
		w.write("check.sh", "test -f lamp.txt || { echo "+complaint+"; exit 1; }")
		earlier, _ := filepath.Glob(worker.path("~/.apx/worktrees/*/README.md"))
		worker.model.Rewrite(func(prompt string) string {
			if !strings.Contains(prompt, complaint) {
				return "<<say Nothing needs doing.>>"
			}
			all, _ := filepath.Glob(worker.path("~/.apx/worktrees/*/README.md"))
			newest := slices.DeleteFunc(all, func(path string) bool { return slices.Contains(earlier, path) })[0]
			return "<<write " + filepath.Dir(newest) + "/lamp.txt lit>>"
		})
		first := w.run(c, "Light the lamp.", "--pool", "team", "--permission", "edit", "--check", "sh check.sh", "--retries", "1")
		w.wantCompleted(first)
		if first.CheckPassed == nil || !*first.CheckPassed {
			t.Errorf("%s: the check has not passed: %+v", c.id, first)
		}
		w.succeed("", "apx", "session", "apply", first.ID)
		if got := w.read("lamp.txt"); strings.TrimSpace(got) != "lit" {
			t.Errorf("%s: lamp.txt has %q", c.id, got)
		}

		worker.model.Rewrite(func(string) string { return "<<say It burns.>>" })
		w.succeed("", "apx", "session", "send", first.ID, "Is "+c.id+" sure?")
		if second := w.attempts()[1]; second.SessionID == "" || second.SessionID != first.SessionID {
			t.Errorf("%s: the native session %q went on as %q", c.id, first.SessionID, second.SessionID)
		}
		if !strings.Contains(worker.textOfRequestWith("Is "+c.id+" sure?"), agentPrompt) {
			t.Errorf("%s: the agent's prompt did not reach the model", c.id)
		}
		if len(w.model.Requests()) > 0 {
			t.Errorf("%s ran on the submitter's side", c.id)
		}
	}
}
