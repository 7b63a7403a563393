//go:build released

package released

import (
	"os"
	"strings"
	"testing"
)

const night = `{"name": "a", "prompt": "echo @session n1; echo a >a.txt"}
{"name": "b", "prompt": "echo six >>cart.txt"}
{"name": "late", "prompt": "cat notes.txt >late.txt", "setup": "test -e $HOME/online"}
`

// finishNight takes up a batch whose last task has failed under the release, and whose others have not been applied.
func (u *user) finishNight() {
	u.Helper()
	u.write("shop/notes.txt", "never committed\n")
	u.write("night.jsonl", night)
	run := []string{"batch", "run", u.path("night.jsonl"), "--runtime", "script", "--worktree", "--check", "true"}
	u.exits(1, run...)
	records := u.decode(`{"all": ` + u.apx("session", "list", "--json") + "}")["all"].([]any)
	first := records[len(records)-1].(object)
	u.upgradeKeeping("session diff " + u.text(first, "id"))

	// The task that runs again starts from the files that the batch began with.
	u.write("shop/notes.txt", "edited since\n")
	u.write("online", "")
	u.apx(append(run, "--retry-failed")...)
	u.apx("session", "send", u.text(first, "id"), "echo more >>a.txt")
	u.apx("batch", "apply", "night")
	u.wantFile("a.txt", "a\nmore\n")
	u.wantFile("cart.txt", "one\ntwo\nthree\nfour\nfive\nsix\n")
	u.wantFile("late.txt", "never committed\n")
	u.wantFile("notes.txt", "edited since\n")
	for _, record := range records {
		u.wantPruned(record.(object))
	}
	if refs := u.git("for-each-ref"); strings.Contains(refs, "apx") {
		u.Errorf("the repository still has refs of apx's:\n%s", refs)
	}
}

func TestABatchIsResumedAppliedAndPruned(t *testing.T) {
	forEachReleaseSince(t, "32b8d45", (*user).finishNight)
}

func TestABatchOfARepositoryInNoProjectIsStillFound(t *testing.T) {
	forEachReleaseSince(t, "32b8d45", func(u *user) {
		u.git("rm", "-qr", ".apc")
		u.git("commit", "-qm", "Leave the project")
		u.check(os.RemoveAll(u.path("shop/.apc")))
		u.finishNight()
	})
}

func TestTheOldRunnerIsRefusedAndTheBatchGoesOnWhenItIsRunAgain(t *testing.T) {
	forEachReleaseSince(t, "32b8d45", func(u *user) {
		u.write("night.jsonl", string(u.encode(object{"prompt": held + "echo a >a.txt"}))+"\n"+`{"prompt": "echo b >b.txt"}`)
		run := []string{"batch", "run", u.path("night.jsonl"), "--runtime", "script", "--worktree", "-j", "1"}
		u.apx(append(run, "--background")...)
		u.awaitHeld()
		u.upgrade()
		u.letGo()
		stdout, stderr := u.exits(1, "batch", "wait", "night")
		u.wantText(stdout+stderr, "another version of apx")

		u.apx(run...)
		u.apx("batch", "apply", "night")
		u.wantFile("a.txt", "a\n")
		u.wantFile("b.txt", "b\n")
	})
}
