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

	"github.com/apx-runtimes/apx/internal/testing/botserver"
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

const killedScript = `echo $$ >cli; sleep 0.1 & echo $! >child; echo working; wait; printf 'APC_RESULT: kept\n@end\n'; : >finished`

func TestKillingAnyPartOfARunLosesNothing(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(*seed, 0))
	began := time.Now()
	newUser(t).apx("run", "--runtime", "script", killedScript)
	span := time.Since(began)

	outcomes := map[string]int{}
	for round := range *crashRounds {
		victim := []string{"command", "supervisor", "plugin"}[round%3]
		for killed := 0; killed == 0; {
			u := newUser(t)
			delay := time.Duration(random.Int64N(int64(span)))
			killed = u.killPartOfARun(victim, delay)
			if killed == 0 {
				continue
			}
			status, err := u.checkAftermath(victim, killed)
			if err != nil {
				t.Fatalf("round %d, %s killed after %s: %v", round, victim, delay, err)
			}
			outcomes[victim+" "+status]++
		}
	}
	t.Log(outcomes)
}

// killPartOfARun starts a run and kills one part of it after delay, unless that part is not at work then.
// All are paused meanwhile, so what is found is what is hit. It returns the pid that it has killed, or 0, when command and supervisor have ended.
func (u *user) killPartOfARun(victim string, delay time.Duration) (killed int) {
	cmd, _, _ := u.start("run", "--runtime", "script", killedScript)
	time.Sleep(delay) // the random moment
	parts := map[string]*os.Process{}
	if u.pause(cmd.Process) {
		parts["command"] = cmd.Process
		parts["supervisor"] = u.pauseChild(cmd.Process, "__supervise")
		parts["plugin"] = u.pauseChild(parts["supervisor"], "apx-runtime-script")
	}
	hit := false
	switch victim {
	case "command":
		hit = parts[victim] != nil
	case "supervisor":
		hit = parts[victim] != nil && !strings.Contains(u.runFile("supervisor.log"), "final record saved")
	case "plugin": // which has yet to read the output
		hit = parts[victim] != nil && !strings.Contains(u.runFile("journal.jsonl"), `"end":`)
	}
	if hit {
		killed = parts[victim].Pid
		u.check(parts[victim].Kill())
	}
	for _, part := range parts {
		if part != nil {
			_ = part.Signal(syscall.SIGCONT) // which the victim cannot get
		}
	}
	_ = cmd.Wait()
	if supervisor := parts["supervisor"]; supervisor != nil {
		u.await("the supervisor's end", func() bool { return !alive(supervisor.Pid) })
	}
	if hit && victim == "command" && cmd.ProcessState.Exited() {
		u.Fatalf("the command was to be killed, but ended with %s", cmd.ProcessState)
	}
	return killed
}

// pauseChild returns nil if there is no such parent or child.
func (u *user) pauseChild(parent *os.Process, text string) *os.Process {
	if parent == nil {
		return nil
	}
	for _, pid := range childrenOf(parent.Pid, text) {
		child, err := os.FindProcess(pid)
		u.check(err)
		if u.pause(child) {
			return child
		}
	}
	return nil
}

// runFile reads a file in the folder of the user's only run, if there is one.
func (u *user) runFile(name string) string {
	paths, _ := filepath.Glob(u.path(".apx/runs/*", name))
	if len(paths) == 0 {
		return ""
	}
	text, _ := os.ReadFile(paths[0])
	return string(text)
}

// checkAftermath looks for the marks of the kill, and for any loss.
func (u *user) checkAftermath(victim string, killed int) (status string, err error) {
	// A command can be killed between starting its supervisor and that showing in the process table.
	var records []record
	u.await("a final record", func() bool {
		stored, _ := filepath.Glob(u.path(".apx/projects/*/agents/*/sessions/*.md"))
		records = u.sessions()
		return len(records) == len(stored) && (len(records) == 0 || records[0].Status != "running")
	})
	log := u.runFile("supervisor.log")
	if victim == "plugin" && !strings.Contains(log, "the plugin failed") {
		return "", fmt.Errorf("the supervisor did not miss its plugin:\n%s", log)
	}
	// One that is killed before it has its order is replaced.
	isVictimsLog := strings.Contains(log, fmt.Sprintf(" pid=%d\n", killed))
	if victim == "supervisor" && isVictimsLog && strings.Contains(log, "final record saved") {
		return "", errors.New("the supervisor lived to the end")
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
	mustComplete := victim != "supervisor" || u.has("finished")
	if mustComplete && (r.Status != "completed" || r.Result != "kept") {
		return "", fmt.Errorf("the result is lost: %+v", r)
	}
	if r.Status != "completed" && r.Status != "interrupted" {
		return "", fmt.Errorf("status %s: %s", r.Status, r.Error)
	}
	return r.Status, nil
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
			repeats++
			if kill < 0 || kills[kill].After(copies[i+1].Time) || first.Text != copies[i+1].Text {
				t.Errorf("result %d came twice: %+v", n, copies)
			}
		}
	}
	t.Logf("%d tasks, %d messages, %d repeated", tasks, len(all), repeats)
}
