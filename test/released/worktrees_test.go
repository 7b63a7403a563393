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
		record := u.json(0, "run", "--runtime", "script", "--worktree", "echo @session n1; echo six >>cart.txt; echo seven >>cart.txt; echo draft >draft.txt")
		id := u.text(record, "id")
		u.apx("session", "apply", id)
		// To apply the first change again would conflict with this edit.
		u.write("shop/cart.txt", "one\ntwo\nthree\nfour\nfive\nSIX\nseven\n")
		u.upgradeKeeping("session diff "+id, "session apply "+id)

		u.apx("session", "send", id, "echo new >new.txt")
		u.apx("session", "apply", "last")
		u.wantFile("cart.txt", "one\ntwo\nthree\nfour\nfive\nSIX\nseven\n")
		u.wantFile("new.txt", "new\n")
		u.wantFile("draft.txt", "draft\n")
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

func TestAWorktreeKeepsItsCommitsItsIndexAndWhatWasLeftOut(t *testing.T) {
	forEachReleaseSince(t, "32b8d45", func(u *user) {
		u.write("shop/.gitignore", ".env\n")
		u.write("shop/.env", "KEY=1\n")
		record := u.json(0, "run", "--runtime", "script", "--copy", ".env", "--setup", "echo built >generated", "--check", "true",
			"echo @session n1; echo six >>cart.txt; git commit -qm Six cart.txt; echo staged >staged.txt; git add staged.txt")
		id := u.text(record, "id")
		u.upgradeKeeping("session diff "+id, "session diff --stat "+id)

		u.wantText(u.apx("session", "send", id, "git log -1 --format=%s; git status --short; cat .env generated"), "Six", "A  staged.txt", "KEY=1", "built")
		u.apx("session", "apply", id)
		u.wantFile("cart.txt", "one\ntwo\nthree\nfour\nfive\nsix\n")
		u.wantFile("staged.txt", "staged\n")
		u.wantFile("generated", "")
		u.wantPruned(record)
	})
}

func TestAWorktreeGoesOnWithAnUnfinishedMergeOrRebase(t *testing.T) {
	const diverge = `echo @session n1; git checkout -qb side; echo side >>cart.txt; git commit -qam Side; git checkout -q -; echo own >>cart.txt; git commit -qam Own; `
	for _, verb := range []string{"merge", "rebase"} {
		t.Run(verb, func(t *testing.T) {
			forEachRelease(t, func(u *user) {
				id := u.text(u.json(0, "run", "--runtime", "script", "--worktree", diverge+"! git "+verb+" side"), "id")
				u.upgrade()

				resolve := `git status --short; sed -i.old '/^[<=>]/d' cart.txt; rm cart.txt.old; git add cart.txt; GIT_EDITOR=true git ` + verb + " --continue && git log --format=%s"
				u.wantText(u.apx("session", "send", id, resolve), "UU cart.txt", "Own", "Side")
				u.apx("session", "apply", id)
				u.wantText(u.read("shop/cart.txt"), "\nown\n", "\nside\n")
			})
		})
	}
}

func TestAWorktreeThatWasPutOnABranchIsPruned(t *testing.T) {
	forEachReleaseSince(t, "32b8d45", func(u *user) {
		record := u.json(0, "run", "--runtime", "script", "--worktree", "echo six >>cart.txt")
		u.apx("session", "apply", "last", "--branch", "six")
		u.upgrade()
		u.wantPruned(record)
		u.wantText(u.git("show", "six:cart.txt"), "six")
	})
}

func TestAWorktreeWhoseFolderWasDeletedKeepsItsCommits(t *testing.T) {
	forEachRelease(t, func(u *user) {
		record := u.json(0, "run", "--runtime", "script", "--worktree", "echo six >>cart.txt; git commit -qam Six")
		u.check(os.RemoveAll(u.text(record, "worktree")))
		u.upgrade()
		u.apx("session", "prune", "--older-than", "1ms")
		u.apx("session", "apply", u.text(record, "id"))
		u.wantFile("cart.txt", "one\ntwo\nthree\nfour\nfive\nsix\n")
		u.wantPruned(record)
	})
}

func TestAWorktreeKeepsItsSubmodule(t *testing.T) {
	forEachRelease(t, func(u *user) {
		u.git("clone", "-q", ".", "../library")
		u.git("config", "--global", "protocol.file.allow", "always")
		u.git("submodule", "-q", "add", u.path("library"), "library")
		u.git("commit", "-qm", "Add the library")
		record := u.json(0, "run", "--runtime", "script", "--worktree",
			"echo @session n1; git submodule -q update --init; cd library; echo six >>cart.txt; git commit -qam Six")
		u.upgrade()
		u.wantText(u.apx("session", "send", u.text(record, "id"), "git -C library log -1 --format=%s"), "Six")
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
