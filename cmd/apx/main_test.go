package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// bin holds the built apx, with apx-pool, apx-forge and the echo and script plugins beside it.
var bin string

const patience = 2 * time.Minute

func TestMain(m *testing.M) {
	status, err := buildAndTest(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func buildAndTest(m *testing.M) (int, error) {
	if built := os.Getenv(insideVariable); built != "" {
		bin = built
		return m.Run(), nil
	}
	scratch, err := os.MkdirTemp("", "apx-test")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	if bin, err = filepath.EvalSymlinks(scratch); err != nil {
		return 0, err
	}
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	for _, args := range [][]string{
		{"-race=" + strconv.FormatBool(race), ".", "../apx-pool", "../apx-forge"},
		{"../../sdk/example/apx-runtime-echo", "../../internal/testing/apx-runtime-script"},
	} {
		if !strings.Contains(os.Getenv("GOFLAGS"), "-ldflags") { // The benchmarks have those of a release.
			args = append([]string{"-ldflags=-X github.com/apx-runtimes/apx/internal/pace.quick=yes"}, args...)
		}
		if output, err := exec.Command("go", append([]string{"build", "-o", bin + "/"}, args...)...).CombinedOutput(); err != nil {
			return 0, fmt.Errorf("go build: %w\n%s", err, output)
		}
	}
	status := m.Run()
	// Supervisors and daemons have no stderr, so the race detector reports to files.
	reports, _ := filepath.Glob(filepath.Join(bin, "race.*"))
	for _, report := range reports {
		text, _ := os.ReadFile(report)
		err = errors.Join(err, errors.New(string(text)))
	}
	return status, err
}

func environment(home string) []string {
	return []string{
		"PATH=" + bin + ":/usr/bin:/bin", "HOME=" + home, "APX_PLUGIN_TIMEOUT=100", "APX_ASK_TIMEOUT=200", "TZ=UTC",
		"GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(bin, "race"),
		"GIT_CONFIG_NOSYSTEM=1",
	}
}

// user is a throwaway home, for the tests that a script cannot express.
type user struct {
	testing.TB
	home string
	// dir is where commands run, at first the home.
	dir string
	env []string
	// wrapper is the command that its programs run through, if any.
	wrapper []string
}

func newUser(t testing.TB) *user {
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return &user{TB: t, home: home, dir: home, env: environment(home)}
}

func (u *user) path(names ...string) string { return filepath.Join(u.home, filepath.Join(names...)) }

func (u *user) command(args ...string) *exec.Cmd {
	return u.program(filepath.Join(bin, "apx"), args...)
}

func (u *user) program(path string, args ...string) *exec.Cmd {
	words := slices.Concat(u.wrapper, []string{path}, args)
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = u.dir
	cmd.Env = u.env
	return cmd
}

// start starts apx with its output in buffers.
func (u *user) start(args ...string) (cmd *exec.Cmd, stdout, stderr *bytes.Buffer) {
	u.Helper()
	cmd, stdout, stderr = u.command(args...), &bytes.Buffer{}, &bytes.Buffer{}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	u.check(cmd.Start())
	return cmd, stdout, stderr
}

// apx runs a command that must succeed, and returns its stdout.
func (u *user) apx(args ...string) string {
	u.Helper()
	cmd, stdout, stderr := u.start(args...)
	if err := cmd.Wait(); err != nil {
		u.Fatalf("apx %q: %v\n%s", args, err, stderr)
	}
	return stdout.String()
}

func (u *user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

type record struct {
	ID, Status, Result, Output, Path, Error, Runtime, Parent, Permission string
}

func (u *user) sessions() (records []record) {
	u.Helper()
	u.check(json.Unmarshal([]byte(u.apx("session", "list", "--last", "0", "--json")), &records))
	return records
}

func (u *user) await(what string, condition func() bool) {
	u.Helper()
	if !eventually(condition) {
		u.Fatalf("gave up waiting for %s", what)
	}
}

// pid waits for a script to write its pid to the file "pid".
func (u *user) pid() (pid int) {
	u.Helper()
	u.await("a pid", func() bool { pid = readPID(u.path("pid")); return pid > 0 })
	return pid
}

func eventually(condition func() bool) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if condition() {
			return true
		}
	}
	return false
}

func readPID(path string) int {
	text, _ := os.ReadFile(path)
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return pid
}

// alive does not count a zombie whose threads have all ended, which a container's first process may never collect.
func alive(pid int) bool {
	state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	state = bytes.TrimSpace(state)
	hasOtherThreads := bytes.ContainsRune(state, 'l') // which keep its files open and its locks held
	return len(state) > 0 && (state[0] != 'Z' || hasOtherThreads)
}
