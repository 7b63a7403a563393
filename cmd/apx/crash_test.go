package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

var (
	crashRounds = flag.Int("crash-rounds", 30, "rounds of the test that kills parts of a run")
	seed        = flag.Uint64("seed", 1, "seed of the tests that kill at random moments")
)

// childrenOf lists the live children of a process whose command line holds text.
func childrenOf(parent int, text string) (pids []int) {
	output, _ := exec.Command("pgrep", "-P", strconv.Itoa(parent), "-f", text).Output()
	for field := range strings.FieldsSeq(string(output)) {
		pid, _ := strconv.Atoi(field)
		pids = append(pids, pid)
	}
	return pids
}

func TestKillingAnyPartOfARunLosesNothing(t *testing.T) {
	const script = `echo $$ >cli; sleep 0.05 & echo $! >child; echo working; wait; printf 'APC_RESULT: kept\n@end\n'; : >finished`
	random := rand.New(rand.NewPCG(*seed, 0))
	began := time.Now()
	newUser(t).apx("run", "--runtime", "script", script)
	span := time.Since(began)

	outcomes := map[string]int{}
	for round := range *crashRounds {
		u := newUser(t)
		victim, delay := []string{"command", "supervisor", "plugin"}[round%3], time.Duration(random.Int64N(int64(span)))
		cmd, _, _ := u.start("run", "--runtime", "script", script)
		time.Sleep(delay) // the random moment
		supervisors, pids := childrenOf(cmd.Process.Pid, "__supervise"), []int{cmd.Process.Pid}
		if victim != "command" {
			pids = supervisors
		}
		if victim == "plugin" && len(supervisors) > 0 {
			pids = childrenOf(supervisors[0], "apx-runtime-script")
		}
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		_ = cmd.Wait()
		for _, pid := range supervisors {
			u.await("the supervisor", func() bool { return !alive(pid) })
		}
		status, err := checkAftermath(u, victim)
		if err != nil {
			t.Fatalf("round %d, %s killed after %s: %v", round, victim, delay, err)
		}
		outcomes[victim+" "+status]++
	}
	t.Log(outcomes)
}

func checkAftermath(u *user, victim string) (status string, err error) {
	var records []record
	u.await("a final record", func() bool {
		records = u.sessions()
		return len(records) == 0 || records[0].Status != "running"
	})
	if files, _ := filepath.Glob(u.path(".apx/projects/*/agents/*/sessions/*.md")); len(files) != len(records) {
		return checkLateStart(u, victim)
	}
	if len(records) == 0 {
		if victim == "plugin" || victim == "supervisor" && readPID(u.path("cli")) != 0 {
			return "", errors.New("there is no record")
		}
		return "unstarted", nil
	}
	r := records[0]
	for _, name := range []string{"cli", "child"} {
		if pid := readPID(u.path(name)); pid > 0 && alive(pid) {
			return "", fmt.Errorf("the %s is still running", name)
		}
	}
	_, unfinished := os.Stat(u.path("finished"))
	if (unfinished == nil || victim != "supervisor") && (r.Status != "completed" || r.Result != "kept") {
		return "", fmt.Errorf("the result is lost: %+v", r)
	}
	if r.Status != "completed" && r.Status != "interrupted" {
		return "", fmt.Errorf("status %s: %s", r.Status, r.Error)
	}
	return r.Status, nil
}

// checkLateStart tells a record that cannot be read from one that appeared between two looks.
func checkLateStart(u *user, victim string) (string, error) {
	if len(u.sessions()) == 0 {
		return "", errors.New("a record cannot be read")
	}
	return checkAftermath(u, victim)
}
