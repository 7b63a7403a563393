package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

var batchRounds = flag.Int("batch-rounds", 5, "how often the test of a batch kills all its processes")

const (
	batchTasks = 200
	batchJobs  = 4
)

// batchCLI holds one of as many locks as there are jobs, which a kill releases. Every tenth task needs a second try to pass its check.
const batchCLI = `task=$(grep -o 'job-[0-9]*' | tail -n 1)
test -n "$task" || task=$(cat task)
for seat in 1 2 3 4 none; do
	test $seat = none && echo $task >>$HOME/crowded
	exec 9>$HOME/seat-$seat
	flock -n 9 && break
done
echo $task >>$HOME/runs
echo "@session $task"
case $task in *0) echo $task >task; echo try >>tries;; esac
sleep 0.15
printf 'APC_RESULT: %s\n@end\n' $task
`

type taskStatus struct{ Name, State, Session, Detail string }

func (u *user) batchStatus(name string) (tasks []taskStatus) {
	u.Helper()
	u.check(json.Unmarshal([]byte(u.apx("batch", "status", name, "--json")), &tasks))
	return tasks
}

// processes lists the live ones that have this user's home, and whose command line holds text.
func (u *user) processes(text string) (pids []int) {
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		env, _ := os.ReadFile(folder + "/environ")
		command, _ := os.ReadFile(folder + "/cmdline")
		if bytes.Contains(append([]byte{0}, env...), []byte("\x00HOME="+u.home+"\x00")) && bytes.Contains(command, []byte(text)) {
			pid, _ := strconv.Atoi(filepath.Base(folder))
			pids = append(pids, pid)
		}
	}
	return pids
}

// killAll kills at one instant, as a power cut does, or else in a random order, so that some see others die.
func (u *user) killAll(random *rand.Rand, atOnce bool) {
	for stopped := map[int]bool{}; atOnce; {
		before := len(stopped)
		for _, pid := range u.processes("") {
			_ = syscall.Kill(pid, syscall.SIGSTOP) // it may have ended
			stopped[pid] = true
		}
		atOnce = len(stopped) > before
	}
	var killed []int
	for pids := u.processes(""); len(pids) > 0; pids = u.processes("") {
		random.Shuffle(len(pids), func(i, j int) { pids[i], pids[j] = pids[j], pids[i] })
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL)
			time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
		}
		killed = append(killed, pids...)
	}
	// A dying process leaves u.processes before it lets go of its locks.
	u.await("the end of the killed", func() bool { return !slices.ContainsFunc(killed, alive) })
}

func (u *user) runsByTask() map[string]int {
	text, _ := os.ReadFile(u.path("runs"))
	runs := map[string]int{}
	for task := range strings.FieldsSeq(string(text)) {
		runs[task]++
	}
	return runs
}

func (u *user) writeKillableBatch() (args []string) {
	u.write("cli.sh", batchCLI)
	u.write(".apx/runtimes.toml", fmt.Sprintf("[runtime.worker]\nplugin = 'script'\nargs = [%q]\n", u.path("cli.sh")))
	u.write("shop/.apc/project.json", `{"apx_id": "abc"}`)
	git := exec.Command("sh", "-c", "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm start")
	git.Dir = u.path("shop")
	u.check(git.Run())
	var lines strings.Builder
	for n := range batchTasks {
		more := ""
		if n%10 == 0 {
			more = `, "worktree": true, "setup": "sleep 0.02; touch ready", "check": "touch litter; test -e ready && test $(wc -l <tries) -ge 2", "retries": 1`
		}
		fmt.Fprintf(&lines, `{"name": "job-%d", "prompt": "Do job-%[1]d"%s}`+"\n", n, more)
	}
	u.write("night.jsonl", lines.String())
	u.dir = u.path("shop")
	return []string{"batch", "run", u.path("night.jsonl"), "--runtime", "worker", "--no-worktree", "-j", strconv.Itoa(batchJobs)}
}

func TestKillingAWholeBatchRepeatsAndLosesNothing(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	u := newUser(t)
	args := u.writeKillableBatch()
	t.Cleanup(func() { u.killAll(random, true) })

	// runsWhenPassed has how often each task had run when it was first seen to have passed.
	runsWhenPassed := map[string]int{}
	// After each kill of everything comes one of the runner alone, whose tasks the next must count as its own.
	kills := 2 * *batchRounds
	for kill := range kills {
		begun := len(u.runsByTask())
		target := begun + 1 + random.IntN(max(1, (batchTasks-3*batchJobs-begun)/(kills-kill)))
		cmd, _, stderr := u.start(args...)
		u.await("more tasks", func() bool { return len(u.runsByTask()) >= target && len(u.processes("__batch")) > 0 })
		time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond) // the random moment
		runners := u.processes("__batch")
		if len(runners) == 0 {
			t.Fatalf("kill %d found no runner", kill)
		}
		if kill%2 == 0 {
			u.killAll(random, kill%4 == 0)
		} else {
			_ = cmd.Process.Kill()
			_ = syscall.Kill(runners[0], syscall.SIGKILL)
			u.await("the runner's end", func() bool { return !alive(runners[0]) && len(u.processes("__batch")) == 0 })
		}
		if cmd.Wait() == nil {
			t.Fatalf("the batch claims success after kill %d:\n%s", kill, stderr)
		}
		if random.IntN(2) == 0 { // reading recovers, which the next run must be able to do without
			continue
		}
		tasks := u.batchStatus("night")
		runs := u.runsByTask()
		for _, task := range tasks {
			if _, known := runsWhenPassed[task.Name]; task.State == "passed" && !known {
				runsWhenPassed[task.Name] = runs[task.Name]
			}
		}
	}
	u.apx(args...)

	if crowded, err := os.ReadFile(u.path("crowded")); err == nil {
		t.Errorf("more than %d were at work with %s", batchJobs, crowded)
	}
	runs := u.runsByTask()
	for task, before := range runsWhenPassed {
		if runs[task] != before {
			t.Errorf("%s had passed after %d runs, and has had %d", task, before, runs[task])
		}
	}
	u.checkOneResultEach()
}

func (u *user) checkOneResultEach() {
	var records []struct {
		ID, Name, Status, Result, Worktree string
		CheckPassed                        *bool `json:"check_passed"`
	}
	u.check(json.Unmarshal([]byte(u.apx("session", "list", "--last", "0", "--json")), &records))
	results := map[string][]string{}
	worktrees := map[string]bool{}
	statuses := map[string]int{}
	for _, r := range records {
		statuses[r.Status]++
		if r.Worktree != "" {
			worktrees[r.Worktree] = true
		}
		if r.Status == "completed" && (r.CheckPassed == nil || *r.CheckPassed) {
			results[r.Name] = append(results[r.Name], r.ID+" "+r.Result)
		}
	}
	tasks := u.batchStatus("night")
	for n, task := range tasks {
		if got := results[task.Name]; task.State != "passed" || len(got) != 1 || got[0] != task.Session+" "+task.Name {
			u.Errorf("%+v has the results %q", task, got)
		}
		if n%10 != 0 {
			continue
		}
		if change := u.apx("session", "diff", task.Session, "--stat"); strings.Count(change, "\n") != 3 || !strings.Contains(change, "tries") {
			u.Errorf("the change of %s is not just its own:\n%s", task.Name, change)
		}
	}
	if len(tasks) != batchTasks || len(worktrees) != batchTasks/10 || statuses["running"] > 0 || statuses["interrupted"] == 0 {
		u.Errorf("there are %d tasks, %d worktrees and these records: %v", len(tasks), len(worktrees), statuses)
	}
	u.Log(statuses)
}
