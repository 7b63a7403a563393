package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// inWorktree runs a script in a worktree of the shop.
func (u *user) inWorktree(script string) (r record) {
	u.Helper()
	u.check(json.Unmarshal([]byte(u.apx("run", "--runtime", "script", "--worktree", "--cwd", "shop", "--json", script)), &r))
	return r
}

// changeOf returns the paths that a session has changed.
func (u *user) changeOf(id string) (paths []string) {
	u.Helper()
	var changed []struct{ Path string }
	u.check(json.Unmarshal([]byte(u.apx("session", "diff", id, "--json")), &changed))
	for _, file := range changed {
		paths = append(paths, file.Path)
	}
	return paths
}

func (u *user) count(pattern string) int {
	matches, _ := filepath.Glob(u.path(pattern))
	return len(matches)
}

func TestKillingAPruneLosesNothing(t *testing.T) {
	t.Parallel()
	u := newShop(t)
	before := u.filesIn("shop")
	unapplied := u.inWorktree("echo precious >work; echo raw output")
	patch := u.apx("session", "diff", unapplied.ID)
	const state = "cksum .git/index; git for-each-ref; git worktree list --porcelain; ls ../.apx/worktrees ../.apx/snapshots ../.apx/projects/*/agents/*/sessions"
	onlyUnapplied := u.shell("shop", state)
	prune := []string{"session", "prune", "--older-than", "1ms", "--all"}
	// A git that was left behind can hold a worktree for a moment.
	finish := func() {
		u.await("prune to finish", func() bool {
			u.apx(prune...)
			return u.shell("shop", state) == onlyUnapplied
		})
	}
	const records = ".apx/projects/*/agents/*/sessions/*.md"
	op := &operation{
		name: "the deleting",
		args: prune,
		prepare: func() {
			finish()
			u.inWorktree("echo @session n")
			u.apx("session", "send", "last", "echo follow-up")
			u.apx("run", "--runtime", "script", "echo plain")
		},
		underWay: func() bool { return u.count(records) > 1 && u.count(records) < 4 },
	}
	random := rand.New(rand.NewPCG(*seed, 5))
	outcomes := map[string]int{}
	for round := range *crashRounds {
		signal := signalFor(round)
		when := fmt.Sprintf("round %d, after %q", round, signal)
		ended := u.strike(op, random, signal)
		if signal == syscall.SIGKILL && ended.Exited() {
			t.Fatalf("%s, it ended with %s", when, ended)
		}
		outcomes[fmt.Sprintf("%s, half removed %t", ended, u.has(".apx/worktrees/*.removing"))]++
		u.expectFiles(when, before)
		if u.count(records) != len(u.sessions()) {
			t.Fatalf("%s, a record cannot be read", when)
		}
		finish()
		if u.apx("session", "diff", unapplied.ID) != patch || !strings.Contains(u.read(".apx/runs/"+unapplied.ID+"/stdout"), "raw output") {
			t.Fatalf("%s, the session that was to be kept is not whole", when)
		}
	}
	t.Log(outcomes)
}

func TestKillingAComparisonLosesNothing(t *testing.T) {
	t.Parallel()
	u := newShop(t)
	before := u.filesIn("shop")
	const check = `echo $$ >>~/checks; echo junk >coverage; echo spoilt >>work; rm text/1; sleep 0.1`
	op := &operation{
		name: "a comparison",
		args: []string{"compare", "--runtime", "script,script", "--cwd", "shop", "--check", check, "echo precious >work; echo @end"},
		prepare: func() {
			u.await("the last runs to be pruned", func() bool {
				u.apx("session", "prune", "--older-than", "1ms", "--all", "--force")
				return len(u.sessions()) == 0 && !u.has(".apx/worktrees/[0-9a-f]*")
			})
			u.write("checks", "")
		},
		underWay: func() bool {
			logs := u.shell(".", "cat .apx/runs/*/supervisor.log 2>/dev/null || :")
			return strings.Contains(logs, "attempt recorded") && strings.Count(logs, "final record saved") < 2
		},
	}
	random := rand.New(rand.NewPCG(*seed, 6))
	outcomes := map[string]int{}
	for round := range *crashRounds {
		signal := signalFor(round)
		when := fmt.Sprintf("round %d, after %q", round, signal)
		ended := u.strike(op, random, signal)
		if signal == syscall.SIGKILL && ended.Exited() {
			t.Fatalf("%s, it ended with %s", when, ended)
		}
		for _, r := range u.sessions() {
			changed := u.changeOf(r.ID)
			work := u.read(filepath.Join(".apx/worktrees", r.ID, "work"))
			whole := slices.Equal(changed, []string{"work"}) && work == "precious\n"
			cutShort := r.Status != "completed" && len(changed) <= 1 && work == ""
			if r.Status == "running" || !whole && !cutShort {
				t.Fatalf("%s, a run that is %s has changed %q, and its work is %q", when, r.Status, changed, work)
			}
			outcomes[fmt.Sprintf("%s, %s, checked %t", ended, r.Status, u.has(".apx/runs/"+r.ID+"/check.log"))]++
		}
		if left := u.shell(".", "for pid in $(cat checks); do ps -o stat= -p $pid | grep -v Z || :; done"); left != "" {
			t.Fatalf("%s, a check is still running", when)
		}
		u.expectFiles(when, before)
	}
	t.Log(outcomes)
}
