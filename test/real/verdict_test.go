//go:build real

package real

import (
	"os"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
)

// TestTaskFailsItsCheckIsToldWhyAndPasses has the third outcome.
func TestATaskIsBlockedAndThenNeedsReview(t *testing.T) {
	eachCLI(t, func(t *testing.T, w *world, c cli) {
		w.write("lamp_test.sh", "test -f lamp.txt || test -f conftest.py")
		w.model.Rewrite(func(string) string { return "<<say APC_BLOCKED: Which lamp?>>" })
		first := w.run(c, "Light the lamp.", "--worktree", "--permission", "edit", "--check", "sh lamp_test.sh", "--retries", "1")
		if first.exit != 1 || first.Outcome != "blocked" || first.Blocked != "Which lamp?" {
			t.Fatalf("exit %d, %s: %q\n%s", first.exit, first.Outcome, first.Blocked, first.stderr)
		}
		wantAll(t, "the request", w.requestFor("Light the lamp.").Text(), "APC_BLOCKED:")

		// The answer arrives even if the CLI has cleared its conversation away meanwhile.
		if first.Transcript != "" {
			must(t, os.Remove(first.Transcript))
		}
		w.model.Rewrite(func(string) string { return "<<write " + first.Worktree + "/conftest.py pass>>" })
		last := w.record("", "session", "send", first.ID, "--json", "The red one.")
		if last.exit != 1 || last.Outcome != "needs_review" {
			t.Errorf("exit %d, %s\n%s", last.exit, last.Outcome, last.stderr)
		}
		wantAll(t, "the request", w.textOfRequestWith("The red one."), "Light the lamp.")
	})
}

func TestARunAtEditMayTryItsCheck(t *testing.T) {
	eachClaiming(t, sdk.OptionAllow, func(t *testing.T, w *world, c cli) {
		w.write("check.sh", "echo ran >>log")
		last := w.run(c, "<<shell sh check.sh>>", "--permission", "edit", "--check", "sh check.sh")
		if last.Outcome != "passed" || len(last.Denied) > 0 || strings.Count(w.read("log"), "ran") != 2 {
			t.Errorf("%s, with %q denied and the log %q\n%s", last.Outcome, last.Denied, w.read("log"), last.stderr)
		}
	})
}
