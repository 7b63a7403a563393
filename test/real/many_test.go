//go:build real

package real

import (
	"encoding/json"
	"net/http"
	"os"
	"testing"
)

func TestARateLimitFallsBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.model.Force(claudeCode.protocol, http.StatusTooManyRequests)
	// Left alone, Claude Code would retry for about three minutes.
	r := w.record("", "run", "reviewer", "--runtime", "claude-code,codex", "--json", "--timeout", "120", "<<shell touch done.txt>>")
	w.wantCompleted(r)
	if wantAll(t, "stderr", r.stderr, "claude-code failed (rate_limit), so codex took over"); !w.exists("done.txt") {
		t.Error("the job was not done")
	}
}

func TestASessionGoesOnInAnotherCLI(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	first := w.run(codex, `Remember the albatross. <<say Noted:\nthe seabird.>>`)
	second := w.record("", "session", "send", first.ID, "--runtime", qwenCode.id, "--json", "Which bird? <<say That one.>>")
	w.wantCompleted(second)
	wantAll(t, "the request", w.lastRequest().Text(), agentPrompt, "Remember the albatross", "Noted:\nthe seabird.", "Which bird?")
	if w.lastRequest().Protocol != qwenCode.protocol || second.Permission != first.Permission {
		t.Errorf("protocol %s, permission %s", w.lastRequest().Protocol, second.Permission)
	}
}

func TestComparingLeavesADirtyCheckoutAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("README.md", "Changed, and not committed.\n")
	w.write("staged.txt", "Staged.\n")
	w.succeed("", "git", "add", "staged.txt")
	state := func() string {
		return w.succeed("", "sh", "-c", "find . -path ./.git -prune -o -type f -exec cksum {} + | sort; cksum .git/index; git stash list").stdout
	}
	before := state()

	output := w.succeed("", "apx", "compare", "reviewer", "--runtime", "claude-code,codex,gemini-cli", "--permission", "full", "--json",
		"--check", "grep -q 'not committed' copy-*", "<<shell cp README.md copy-$APX_SESSION_ID>>")
	var runs []struct {
		ID          string
		CheckPassed bool `json:"check_passed"`
	}
	must(t, json.Unmarshal([]byte(output.stdout), &runs))
	if len(runs) != 3 || !runs[0].CheckPassed || !runs[1].CheckPassed || !runs[2].CheckPassed || state() != before {
		t.Fatalf("%s%s\nbefore:\n%s\nafter:\n%s", output.stdout, output.stderr, before, state())
	}

	w.succeed("", "apx", "session", "apply", runs[1].ID)
	if must(t, os.Remove(w.path("copy-"+runs[1].ID))); state() != before {
		t.Errorf("more than its change came in:\n%s", state())
	}
}
