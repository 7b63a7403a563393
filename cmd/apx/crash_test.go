package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/internal/botserver"
)

var (
	crashRounds  = flag.Int("crash-rounds", 30, "rounds of the test that kills parts of a run")
	daemonRounds = flag.Int("daemon-rounds", 10, "rounds of the test that kills the daemon")
	seed         = flag.Uint64("seed", 1, "seed of the tests that kill at random moments")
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

func TestKillingTheDaemonLosesAndDoublesNothing(t *testing.T) {
	s := newStation(t)
	random, flaky := rand.New(rand.NewPCG(*seed, 1)), rand.New(rand.NewPCG(*seed, 2))
	s.bot.Refuse(func(string, botserver.Message) *botserver.Refusal {
		if flaky.IntN(4) == 0 {
			return &botserver.Refusal{Code: http.StatusBadGateway, Description: "Bad Gateway"}
		}
		return nil
	})
	// Both the direct message and the super-agent's report hold "Result N.".
	task := func(n int) string {
		script := fmt.Sprintf("echo %d >>starts; sleep 0.0%d; echo '<<say Result %[1]d.>>'", n, random.IntN(10))
		return []string{"/run script " + script, delegation(script)}[n%2]
	}
	pid, began := s.startDaemon().PID, time.Now()
	s.bot.Write(owner, task(0))
	s.message("Result 0.")
	span, tasks := 2*time.Since(began), 1
	var kills []time.Time
	for range *daemonRounds {
		for range 2 {
			s.bot.Write(owner, task(tasks))
			tasks++
		}
		time.Sleep(time.Duration(random.Int64N(int64(span)))) // the random moment
		s.check(syscall.Kill(pid, syscall.SIGKILL))
		s.await("the daemon's death", func() bool { return !alive(pid) })
		kills = append(kills, time.Now())
		pid = s.startDaemon().PID
	}
	for n := range tasks {
		s.message(fmt.Sprintf("Result %d.", n))
	}
	s.awaitDelivery()

	starts, all, repeats := strings.Fields(s.read("starts")), s.bot.Sent(""), 0
	if slices.Sort(starts); len(starts) != tasks || len(slices.Compact(starts)) != tasks {
		t.Errorf("%d tasks started %d times", tasks, len(starts))
	}
	for n := range tasks {
		copies := s.bot.Sent(fmt.Sprintf("Result %d.", n))
		for i, first := range copies[:len(copies)-1] {
			// The one window: the same message again, after a kill between its sending and the note of that.
			kill := slices.IndexFunc(kills, first.Time.Before)
			if repeats++; kill < 0 || kills[kill].After(copies[i+1].Time) || first.Text != copies[i+1].Text {
				t.Errorf("result %d came twice: %+v", n, copies)
			}
		}
	}
	if t.Logf("%d tasks, %d messages, %d repeated", tasks, len(all), repeats); repeats > len(kills)/5+1 {
		t.Errorf("%d repeats in %d kills are more than that window explains", repeats, len(kills))
	}
}
