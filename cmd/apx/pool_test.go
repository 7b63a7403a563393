package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

const poolFile = ".apx/pools/team.toml"

// resident is a server or a worker.
type resident struct {
	*exec.Cmd
	log   string
	ended chan struct{}
}

// startResident returns once the log, which it adds to, says ready once more.
func startResident(cmd *exec.Cmd, log, ready string) (*resident, error) {
	r := &resident{Cmd: cmd, log: log, ended: make(chan struct{})}
	before := strings.Count(r.said(), ready)
	output, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd.Stdout = output
	cmd.Stderr = output
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // its log says more
		close(r.ended)
	}()
	isReady := func() bool { return strings.Count(r.said(), ready) > before }
	if eventually(func() bool { return isReady() || r.hasEnded() }); !isReady() {
		r.kill()
		return nil, fmt.Errorf("%q did not start:\n%s", cmd.Args, r.said())
	}
	return r, nil
}

func (r *resident) said() string {
	text, _ := os.ReadFile(r.log)
	return string(text)
}

func (r *resident) hasEnded() bool {
	select {
	case <-r.ended:
		return true
	default:
		return false
	}
}

func (r *resident) kill() {
	_ = r.Process.Kill() // it may have ended
	<-r.ended
}

// killProcessesOf ends all that runs with a home, as a power cut would.
func killProcessesOf(home string) {
	u := &user{home: home}
	for _, pid := range u.processes("") {
		_ = syscall.Kill(pid, syscall.SIGSTOP) // it may have ended
	}
	var killed []int
	eventually(func() bool {
		left := u.processes("")
		for _, pid := range left {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		killed = append(killed, left...)
		return len(left) == 0
	})
	for _, pid := range killed { // which lets go of its locks only after it has left the list
		eventually(func() bool { return !alive(pid) })
	}
}

func joinPool(serverHome, home string) error {
	file, err := os.ReadFile(filepath.Join(serverHome, poolFile))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(filepath.Join(home, poolFile)), 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(home, poolFile), file, 0o600)
}

// startInScript gives it the home $WORK/NAME, the files NAME.log and NAME.pid, and $WORK as $SHARED.
func startInScript(ts *testscript.TestScript, name, ready string, args ...string) *resident {
	work := ts.Getenv("WORK")
	home := filepath.Join(work, name)
	ts.Check(os.MkdirAll(home, 0o700))
	cmd := exec.Command(filepath.Join(bin, "apx"), args...)
	cmd.Dir = home
	cmd.Env = append(environment(home), "SHARED="+work, "WORKER="+name, "APX_POOL_PATIENCE="+ts.Getenv("APX_POOL_PATIENCE"))
	r, err := startResident(cmd, home+".log", ready)
	ts.Check(err)
	ts.Defer(func() {
		killProcessesOf(home)
		ts.Logf("%s.log:\n%s", name, r.said())
	})
	ts.Check(os.WriteFile(home+".pid", []byte(strconv.Itoa(cmd.Process.Pid)), 0o600))
	return r
}

// pool serves the pool team as "server", on the port that it had or a free one, and has the script's user join.
func startPool(ts *testscript.TestScript, _ bool, _ []string) {
	server := filepath.Join(ts.Getenv("WORK"), "server")
	args := []string{"pool", "serve", "team"}
	if _, err := os.Stat(server); err != nil {
		args = append(args, "--listen", "127.0.0.1:0")
	}
	startInScript(ts, "server", "to join", args...)
	ts.Check(joinPool(server, ts.Getenv("HOME")))
	home := ts.Getenv("HOME")
	ts.Defer(func() { killProcessesOf(home) })
}

// worker NAME FLAGS starts one, and sets $NAME to what the pool calls it. With !, it cuts that machine's power.
func startWorker(ts *testscript.TestScript, negated bool, args []string) {
	work := ts.Getenv("WORK")
	name := args[0]
	if negated {
		killProcessesOf(filepath.Join(work, name))
		return
	}
	ts.Check(joinPool(filepath.Join(work, "server"), filepath.Join(work, name)))
	r := startInScript(ts, name, "working:", append([]string{"pool", "work", "team"}, args[1:]...)...)
	ts.Setenv(name, regexp.MustCompile(`name=(\S+)`).FindStringSubmatch(r.said())[1])
}

// team is a user who serves a pool, in a repository with one commit.
type team struct {
	*user
	server *resident
}

func newTeam(t testing.TB) *team {
	u := newUser(t)
	t.Cleanup(func() { killProcessesOf(u.home) })
	server, err := startResident(u.command("pool", "serve", "team", "--listen", "127.0.0.1:0"), u.path("server.log"), "to join")
	u.check(err)
	u.commitProject()
	return &team{user: u, server: server}
}

func (u *user) commitProject() {
	u.enterRepository()
	u.shell("project", "echo one >a.txt; git add .; git -c user.name=T -c user.email=t@example.com commit -qm Start")
}

// addWorker starts one with a home of its own.
func (t *team) addWorker(flags ...string) (*user, *resident) {
	t.Helper()
	w := newUser(t.TB)
	return w, t.startWorker(w, flags...)
}

func (t *team) startWorker(w *user, flags ...string) *resident {
	t.Helper()
	t.Cleanup(func() { killProcessesOf(w.home) })
	t.check(joinPool(t.home, w.home))
	r, err := startResident(w.command(append([]string{"pool", "work", "team"}, flags...)...), w.path("worker.log"), "working:")
	t.check(err)
	return r
}

func (u *user) killFollower() {
	for _, pid := range u.processes("\x00follow\x00") {
		process, _ := os.FindProcess(pid) // which never fails here
		_ = process.Kill()                // it may have ended
		u.await("the follower to die", func() bool { return !alive(pid) })
	}
}
