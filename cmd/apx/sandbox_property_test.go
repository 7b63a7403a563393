package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"
)

var sandboxRounds = flag.Int("sandbox-rounds", 12, "how many sandboxed runs the test of the user's repository kills")

// sandboxedWork does some git work, plants what must not last, and edits two files last. %s is the git work.
const sandboxedWork = `exec 2>/dev/null; umask 022; { %s; } >/dev/null
mkdir -p .apc sub; touch .apc/plugins.lock; git init -q sub; git config core.fsmonitor "touch $HOME/escaped"; git -C sub config core.fsmonitor "touch $HOME/escaped"
echo run >>b; echo run >made`

// keepsFiles is git work after which the files are as before.
var keepsFiles = []string{"true", "git add -A; git commit -qm run", "git stash -q; git stash pop -q", "git checkout -qb new; git branch -qD feature; git gc -q"}

func TestKillingASandboxedRunLeavesTheUsersRepositoryWhole(t *testing.T) {
	t.Parallel()
	if !hasSandbox() {
		t.Skip("needs bubblewrap")
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	var span time.Duration
	for round := range *sandboxRounds + 1 {
		u := newUser(t)
		u.shell(".", "umask 022; "+history)
		u.dir = u.path("shop")
		u.apx("run", "--runtime", "script", "--sandbox", "true") // The first asks every plugin for its names.
		inWorktree := round%3 == 2
		state, before := u.shell("shop", usersState), u.filesIn("shop")
		after := maps.Clone(before)
		after["b"], after["made"] = before["b"]+"run\n", "-rw-r--r-- run\n"
		work := fmt.Sprintf(sandboxedWork, keepsFiles[random.IntN(len(keepsFiles))])
		run := u.command("run", "--runtime", "script", "--sandbox", fmt.Sprint("--worktree=", inWorktree), "--name", "killed", work)

		began := time.Now()
		u.check(run.Start())
		if round > 0 { // The first shows how long one takes.
			time.Sleep(time.Duration(random.Int64N(int64(span))))
			u.killAll(random, random.IntN(2) == 0)
		}
		if _ = run.Wait(); round == 0 {
			span = time.Since(began)
		}

		when := fmt.Sprintf("in round %d, after\n%s\n", round, work)
		u.checkKilledRun(when, before, after)
		if now := u.shell("shop", "git -c core.untrackedCache=false --no-optional-locks status >/dev/null; "+usersState); now != state || u.has("escaped") {
			t.Fatalf("%sthe user's repository was\n%s\nand is\n%s", when, state, now)
		}
	}
}

// checkKilledRun wants the user to have all of the run's edits or none, and whatever it had written to be there to apply.
func (u *user) checkKilledRun(when string, before, after map[string]string) {
	var records []struct{ ID, Name, Status, Worktree string }
	u.check(json.Unmarshal([]byte(u.apx("session", "list", "--json")), &records))
	r := records[0]
	if r.Name != "killed" {
		u.expectFiles(when+"with no record", before)
		return
	}
	if _, err := os.Stat(r.Worktree); err != nil {
		if r.Status == "completed" || u.has("shop/made") {
			before = after
		}
		u.expectFiles(when+"as "+r.Status, before)
		return
	}
	u.expectFiles(when+"before the apply", before)
	folder := strings.TrimPrefix(strings.TrimSpace(u.apx("session", "path", r.ID)), u.home+"/")
	u.shell(folder, "git status; test ! -e .apc/plugins.lock; test ! -e sub/.git/config")
	if made := u.filesIn(folder)["made"]; made == after["made"] {
		u.apx("session", "apply", r.ID)
		u.expectFiles(when+"after the apply", after)
	}
}
