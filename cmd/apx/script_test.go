package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestScripts(t *testing.T) {
	repository, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, "home")
			env.Vars = append(append(env.Vars, environment(home)...), "BIN="+bin, "REPOSITORY="+repository)
			return os.MkdirAll(home, 0o700)
		},
		Condition: func(name string) (bool, error) { return name == "mount" && canMount(), nil },
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"apx": apx, "exits": exits, "capture": capture, "await": await, "running": running, "sigkill": sigkill,
		},
	})
}

// apx ARGS runs apx, which must succeed.
func apx(ts *testscript.TestScript, _ bool, args []string) {
	exits(ts, false, append([]string{"0", "apx"}, args...))
}

// exits STATUS PROGRAM ARGS runs a program, which must end with that status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// capture NAME FILE PATTERN sets a variable to the pattern's first group.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[2]).FindStringSubmatch(ts.ReadFile(args[1]))
	if match == nil {
		ts.Fatalf("no match for %s in %s", args[2], args[1])
	}
	ts.Setenv(args[0], match[1])
}

// await CONDITION runs a shell command until it succeeds.
func await(ts *testscript.TestScript, _ bool, args []string) {
	if !eventually(func() bool { return ts.Exec("sh", "-c", args[0]) == nil }) {
		ts.Fatalf("gave up waiting for: %s", args[0])
	}
}

// running FILE... checks that the process whose pid is in each file is alive; with !, that it is not.
func running(ts *testscript.TestScript, negated bool, args []string) {
	for _, name := range args {
		pid := readPID(ts.MkAbs(name))
		if pid <= 0 || alive(pid) == negated {
			ts.Fatalf("%s holds pid %d, whose being alive is %t", name, pid, negated)
		}
	}
}

// sigkill FILE kills the process whose pid is in the file, and waits until it is gone.
func sigkill(ts *testscript.TestScript, _ bool, args []string) {
	pid := readPID(ts.MkAbs(args[0]))
	if pid <= 0 {
		ts.Fatalf("%s holds no pid", args[0])
	}
	ts.Check(syscall.Kill(pid, syscall.SIGKILL))
	eventually(func() bool { return !alive(pid) })
}
