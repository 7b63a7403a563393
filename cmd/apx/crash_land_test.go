package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

var landRounds = flag.Int("land-rounds", 1, "how many batches the test of landing takes through its kills, with each command")

const landTasks = 100

// landGates lets a script stop at a moment of the landing. The file armed/MOMENT has the number of times to let that pass first.
// One script at a time gets the folder held, names the moment and its processes there, and waits until the test has struck.
const landGates = `ofRunner() { grep -q __batch /proc/$PPID/cmdline; }
isArmed() { test -e $HOME/armed/$1; }
claim() {
	{ read -r left <$HOME/armed/$1; } 2>/dev/null || return 1
	test $left -eq 0 || { echo $((left - 1)) >$HOME/armed/$1; return 1; }
	mkdir $HOME/held 2>/dev/null
}
announce() { echo "$@" >$HOME/held/moment; }
hold() { while test -e $HOME/held/moment; do sleep 0.02; done; }
`

// landGit stands in for git. At a moment it runs the real one and then waits, so a kill comes before, during or after that one's work,
// but always before apx knows of its end. For the moment "lock", a hook stops the real one while it has the branch's lock.
const landGit = `#!/bin/sh
. $HOME/gates.sh
case "$*" in
*" update-ref "*refs/heads/night*) moments="lock move" ;;
*" unpack-objects "*) moments=objects ;;
*" fast-import "*)
	if isArmed commits; then
		cat >$HOME/input-$$
		exec <$HOME/input-$$
		grep -q ^Apx-Task: $HOME/input-$$ && moments=commits
	fi ;;
*" --binary "*) ofRunner && mv $HOME/armed/patch $HOME/armed/send-back 2>/dev/null ;;
esac
for moment in $moments send-back any; do
	isArmed $moment && ofRunner && claim $moment || continue
	if test $moment = lock; then
		for word; do
			shift
			test "$word" = core.hooksPath=/dev/null && word=core.hooksPath=$HOME/hooks
			set -- "$@" "$word"
		done
		break
	fi
	sh -c '. $HOME/gates.sh; announce $0 $PPID $$; exec $REAL_GIT "$@"' $moment "$@"
	status=$?
	hold
	exit $status
done
exec $REAL_GIT "$@"
`

const landHook = `#!/bin/sh
. $HOME/gates.sh
test $1 != prepared || { announce lock $PPID; hold; }
`

// landCheck logs the tree on which it has passed, with a repository of its own.
const landCheck = `. $HOME/gates.sh
if isArmed check && ofRunner && claim check; then announce check; hold; fi
set -e
. ./lib.sh
for use in uses/*; do . ./$use; done
export GIT_DIR=$HOME/trees.git GIT_WORK_TREE=. GIT_INDEX_FILE=$HOME/index-$$
rm -f $GIT_INDEX_FILE $GIT_INDEX_FILE.lock
$REAL_GIT add -A
$REAL_GIT write-tree >>$HOME/passed
`

// landCLI has job-0 and job-1 conflict, and job-2 and job-3 fail together. A later turn mends whichever of those it finds.
const landCLI = `. $HOME/gates.sh
prompt=$(cat)
task=$(echo "$prompt" | sed -n 's/.*Do \(job-[0-9]*\).*/\1/p' | tail -n 1)
if test -n "$task" && test ! -e done/$task; then
	case $task in
	job-0 | job-1) echo $task >notes ;;
	job-2) echo 'new() { :; }' >lib.sh; echo new >uses/first ;;
	job-3) echo old >uses/second ;;
	esac
	echo $task >>$HOME/runs
	echo $task >done/$task
	echo "@session $task"
else
	echo "@session ${task:-later}"
	case $prompt in *"Other tasks have landed"*) if claim mend; then announce mend; hold; fi ;; esac
	notes=$(grep -v '^[<=>|]' notes) && echo "$notes" >notes
	if grep -q new lib.sh && test -e uses/second; then echo new >uses/second; fi
fi
echo @end
`

// landStrike is a kill that is yet to come.
type landStrike struct {
	// victim is "all", "runner" or "git".
	moment, victim string
	// It is armed once so many tasks have been done and, if it is late, a mending has been hit. Then skips of its moments pass.
	tasks, skips int
	isLate       bool
}

// planLandStrikes has one for each named moment, and some at any git of the runner, which the landing may end before.
func planLandStrikes(random *rand.Rand) (strikes []landStrike) {
	oneOf := func(victims ...string) string { return victims[random.IntN(len(victims))] }
	someTasks := func() int { return random.IntN(landTasks * 3 / 4) }
	victims := []string{"all", "runner", "git"}
	random.Shuffle(len(victims), func(i, j int) { victims[i], victims[j] = victims[j], victims[i] })
	strikes = []landStrike{
		{moment: "check", victim: oneOf("all", "runner"), tasks: someTasks(), skips: random.IntN(2)},
		{moment: "check", victim: "all", isLate: true},
		{moment: "commits", victim: victims[0], tasks: someTasks(), isLate: random.IntN(2) == 0},
		{moment: "objects", victim: victims[1], tasks: someTasks(), isLate: random.IntN(2) == 0},
		{moment: "lock", victim: oneOf("all", "git"), tasks: someTasks()},
		{moment: "move", victim: victims[2], tasks: someTasks()},
		{moment: "send-back", victim: oneOf(victims...), skips: random.IntN(4)},
		{moment: "mend", victim: oneOf("all", "runner")},
	}
	for range 3 {
		strikes = append(strikes, landStrike{moment: "any", victim: oneOf(victims...), tasks: someTasks(), skips: random.IntN(60)})
	}
	return strikes
}

// writeLandableBatch returns the command that runs it. Every tenth task needs an earlier one, and the last needs one of each pair that clashes.
func (u *user) writeLandableBatch() (args []string) {
	u.env = append(u.env, "REAL_GIT="+strings.TrimSpace(u.shell("", "command -v git")), "PATH="+u.path("tools")+":"+bin+":/usr/bin:/bin")
	for name, text := range map[string]string{
		"gates.sh": landGates, "tools/git": landGit, "hooks/reference-transaction": landHook, "check.sh": landCheck, "cli.sh": landCLI,
		".gitconfig":         "[user]\nname = Ada\nemail = ada@example.com\n",
		".apx/runtimes.toml": fmt.Sprintf("[runtime.worker]\nplugin = 'script'\nargs = [%q]\n", u.path("cli.sh")),

		"shop/.apc/project.json": `{"apx_id": "abc"}`, "shop/lib.sh": "old() { :; }\n", "shop/uses/first": "old\n", "shop/notes": "none\n", "shop/done/start": "",
	} {
		u.write(name, text)
	}
	u.shell("", "mkdir armed; git init -q --bare trees.git; chmod +x tools/git hooks/*")
	u.shell("shop", `git init -q -b main; git add .; git commit -qm start; git branch other; git tag v1
		echo staged >staged; git add staged; echo private >draft`)
	var lines strings.Builder
	for n := range landTasks {
		after := ""
		if n == landTasks-1 {
			after = `, "after": ["job-1", "job-3"]`
		} else if n%10 == 9 {
			after = fmt.Sprintf(`, "after": "job-%d"`, max(4, n-10))
		}
		fmt.Fprintf(&lines, `{"name": "job-%d", "prompt": "Do job-%[1]d"%s}`+"\n", n, after)
	}
	u.write("night.jsonl", lines.String())
	u.dir = u.path("shop")
	return []string{"batch", "run", u.path("night.jsonl"), "--runtime", "worker", "-j", "4", "--check", ". $HOME/check.sh", "--retries", "1"}
}

func TestKillingALandingLandsEachTaskOnce(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	for i, command := range []string{"land", "run"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			for round := range *landRounds {
				random := rand.New(rand.NewPCG(*seed, uint64(2*round+i)))
				u := newUser(t)
				t.Cleanup(func() { u.killAll(random, true) })
				args := u.writeLandableBatch()
				before := u.checkoutState()
				if command == "land" {
					u.apx(args...)
					args = []string{"batch", "land", "night", "--branch", "night"}
				} else {
					args = append(args, "--land", "night")
				}
				u.landThroughKills(args, random, func() { u.checkLanding(before) })
				u.checkLanded(before)
			}
		})
	}
}

// landThroughKills runs a command again until it ends with no kill. It calls afterKill after each.
func (u *user) landThroughKills(args []string, random *rand.Rand, afterKill func()) {
	strikes := planLandStrikes(random)
	// armed has the strike that waits at each moment.
	armed := map[string]landStrike{}
	var hits []string
	isMendHit := false
	arm := func() {
		done := len(u.runsByTask())
		strikes = slices.DeleteFunc(strikes, func(s landStrike) bool {
			if _, isTaken := armed[s.moment]; isTaken || done < s.tasks || s.isLate && !isMendHit {
				return false
			}
			armed[s.moment] = s
			// A send-back begins by keeping the task's patch, and that git arms the moment itself.
			u.write("armed/"+strings.Replace(s.moment, "send-back", "patch", 1), strconv.Itoa(s.skips)+"\n")
			return true
		})
	}
	defer func() { u.Logf("seed %d hit %s", *seed, strings.Join(hits, ", ")) }()
	for wasHit := true; wasHit; {
		u.await("the last runner's end", func() bool { return len(u.processes("__batch")) == 0 })
		arm()
		cmd, stdout, stderr := u.start(args...)
		ended := make(chan struct{})
		go func() {
			_ = cmd.Wait()
			close(ended)
		}()
		for wasHit = false; ; wasHit = true {
			held := u.awaitLandMoment(ended, arm)
			if held == nil {
				break
			}
			strike, isDue := armed[held[0]]
			if !isDue { // A script has read the moment's file just before its last kill.
				u.check(errors.Join(os.RemoveAll(u.path("armed", held[0])), os.RemoveAll(u.path("held"))))
				continue
			}
			u.strikeLanding(strike, held[1:], random)
			hits, isMendHit = append(hits, strike.moment+"/"+strike.victim), isMendHit || strike.moment == "mend"
			delete(armed, strike.moment)
			u.check(os.RemoveAll(u.path("armed", strike.moment)))
			arm()
			u.check(os.RemoveAll(u.path("held")))
			afterKill()
		}
		// A run that finds everything landed by the one before it says so, and fails.
		if !wasHit && !cmd.ProcessState.Success() && !strings.Contains(stderr.String(), "nothing was run") {
			u.Fatalf("apx %q was left alone, and failed:\n%s%s", args, stdout, stderr)
		}
	}
	for _, strike := range slices.AppendSeq(strikes, maps.Values(armed)) {
		if strike.moment != "any" {
			u.Errorf("the landing has ended without the kill %+v", strike)
		}
	}
}

// awaitLandMoment returns the moment at which a script waits and then the pids of its git, or nil if the command has ended.
func (u *user) awaitLandMoment(ended chan struct{}, meanwhile func()) (held []string) {
	next := time.Now()
	u.watch(ended, func() bool {
		if text := u.read("held/moment"); strings.HasSuffix(text, "\n") {
			held = strings.Fields(text)
		} else if time.Now().After(next) {
			meanwhile()
			next = time.Now().Add(50 * time.Millisecond)
		}
		return held != nil
	})
	return held
}

func (u *user) strikeLanding(strike landStrike, gits []string, random *rand.Rand) {
	var pids []int
	switch strike.victim {
	case "runner":
		pids = u.processes("__batch")
	case "git":
		for _, git := range gits {
			pid, err := strconv.Atoi(git)
			u.check(err)
			pids = append(pids, pid)
		}
	}
	time.Sleep(time.Duration(random.IntN(8000)) * time.Microsecond) // This is the random moment.
	if strike.victim == "all" {
		// A git that sees another process die would give up its lock.
		u.killAll(random, random.IntN(2) == 0 || strike.moment == "lock")
	}
	// The real git may have ended, and its pid may then be another's.
	own := u.processes("")
	pids = slices.DeleteFunc(pids, func(pid int) bool { return !slices.Contains(own, pid) })
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	u.await("the end of the killed", func() bool { return !slices.ContainsFunc(pids, alive) })
	if strike.moment == "lock" && !u.has("shop/.git/refs/heads/night.lock") {
		u.Fatal("the killed git has not left the branch's lock")
	}
}

// checkoutState has all of the user's that a landing must leave alone.
func (u *user) checkoutState() map[string]string {
	state := u.filesIn("shop")
	for _, name := range []string{".git/index", ".git/HEAD", ".git/config"} {
		state[name] = u.read("shop/" + name)
	}
	state["the other refs"] = u.shell("shop", "$REAL_GIT for-each-ref | grep -v 'refs/heads/night$'")
	return state
}

// checkLanding looks at what must hold at any time, and returns the tasks that have landed, the first one first.
func (u *user) checkLanding(before map[string]string) (landed []string) {
	if now := u.checkoutState(); !maps.Equal(now, before) {
		u.Fatalf("the checkout was\n%q\nand is\n%q", before, now)
	}
	tip := strings.Fields(u.shell("shop", "$REAL_GIT for-each-ref --format='%(objectname) %(tree)' refs/heads/night"))
	if len(tip) == 0 {
		return nil
	}
	if !strings.Contains(u.read("passed"), tip[1]) {
		u.Fatalf("the branch is at the tree %s, on which the check has not passed", tip[1])
	}
	for line := range strings.Lines(u.shell("shop", "$REAL_GIT log --reverse --format='%(trailers:key=Apx-Task,valueonly,separator=%x20)' main.."+tip[0])) {
		task, isOfBatch := strings.CutPrefix(strings.TrimSpace(line), "night/")
		if !isOfBatch || slices.Contains(landed, task) {
			u.Fatalf("after %q comes a commit of %q", landed, line)
		}
		landed = append(landed, task)
	}
	return landed
}

func (u *user) checkLanded(before map[string]string) {
	u.await("the runner to tidy up", func() bool { return len(u.processes("__batch")) == 0 })
	landed := u.checkLanding(before)
	if len(landed) != landTasks {
		u.Fatalf("%d tasks have landed:\n%s", len(landed), u.apx("batch", "status", "night"))
	}
	for _, task := range u.batchStatus("night") {
		if task.State != "passed" {
			u.Errorf("a task that has landed is %+v", task)
		}
	}
	for script, want := range map[string]string{
		"git ls-tree night:done | grep -c job-": fmt.Sprintln(landTasks),
		"git show night:notes | sort":           "job-0\njob-1\n",
		"git show night:uses/second":            "new\n",
		"git fsck --strict --no-dangling":       "",
		// The checkout's own lock is a file that stays, so it only has to be free.
		"find .git -name '*.lock' ! -name apx-apply.lock; flock -n .git/apx-apply.lock true": "",
	} {
		if got := u.shell("shop", script); got != want {
			u.Errorf("`%s` says %q, want %q", script, got, want)
		}
	}
}
