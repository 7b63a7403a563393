//go:build released

package released

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"
)

func TestAWorktreeIsFollowedUpAppliedAndPruned(t *testing.T) {
	forEachRelease(t, func(u *user) {
		u.write("shop/notes.txt", "never committed\n")
		record := u.json(0, "run", "--runtime", "script", "--worktree", `echo @session n1; echo six >>cart.txt; printf '\0\1' >blob`)
		id := u.text(record, "id")
		patch := u.apx("session", "diff", id)
		u.wantText(patch, "+six", "GIT binary patch")
		u.upgradeKeeping("session get "+id, "session diff "+id)
		if now := u.apx("session", "diff", id); now != patch {
			u.Errorf("the diff was:\n%s\nand is:\n%s", patch, now)
		}

		// Its change has not been applied, so pruning keeps it.
		u.apx("session", "prune", "--older-than", "1ms")
		followUp := u.json(0, "session", "send", id, "echo more >>notes.txt")
		u.wantKeys(followUp, object{"worktree": record["worktree"], "cwd": record["cwd"]})

		u.write("shop/cart.txt", "ONE\ntwo\nthree\nfour\nfive\n")
		u.apx("session", "apply", id)
		u.wantFile("cart.txt", "ONE\ntwo\nthree\nfour\nfive\nsix\n")
		u.wantFile("notes.txt", "never committed\nmore\n")
		u.wantFile("blob", "\x00\x01")
		u.wantPruned(record)
	})
}

func TestAWorktreeThatWasAppliedBringsOnlyWhatIsNew(t *testing.T) {
	forEachRelease(t, func(u *user) {
		record := u.json(0, "run", "--runtime", "script", "--worktree", "echo @session n1; echo six >>cart.txt; echo draft >draft.txt")
		id := u.text(record, "id")
		u.apx("session", "apply", id)
		// To apply the first change again would conflict with this edit, and bring the draft back.
		u.write("shop/cart.txt", "one\ntwo\nthree\nfour\nfive\nSIX\n")
		u.check(os.Remove(u.path("shop/draft.txt")))
		u.upgradeKeeping("session diff "+id, "session apply "+id)

		u.apx("session", "send", id, "echo new >new.txt")
		u.apx("session", "apply", "last")
		u.wantFile("cart.txt", "one\ntwo\nthree\nfour\nfive\nSIX\n")
		u.wantFile("new.txt", "new\n")
		u.wantFile("draft.txt", "")
		u.wantPruned(record)
	})
}

func TestAWorktreeThatWasAppliedIsPruned(t *testing.T) {
	forEachRelease(t, func(u *user) {
		record := u.json(0, "run", "--runtime", "script", "--worktree", "echo six >>cart.txt")
		u.apx("session", "apply", "last")
		u.upgrade()
		u.wantPruned(record)
	})
}

func (u *user) wantFile(name, want string) {
	u.Helper()
	if got := u.read("shop/" + name); got != want {
		u.Errorf("%s holds %q, want %q", name, got, want)
	}
}

// wantPruned prunes without --force, and checks that nothing is left of the record's worktree.
func (u *user) wantPruned(record object) {
	u.Helper()
	u.apx("session", "prune", "--older-than", "1ms")
	_, err := os.Stat(u.text(record, "worktree"))
	if !errors.Is(err, fs.ErrNotExist) {
		u.Errorf("the worktree is still there (%v)", err)
	}
	known := u.git("for-each-ref") + u.git("worktree", "list")
	if strings.Contains(known, u.text(record, "id")) {
		u.Errorf("git still knows of the worktree:\n%s", known)
	}
}
