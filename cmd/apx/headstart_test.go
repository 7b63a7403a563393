package main

import (
	"io"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// startAwaitingPrompt returns an `apx run` that waits for its prompt, and the supervisor that it has started meanwhile.
func (u *user) startAwaitingPrompt() (cmd *exec.Cmd, prompt io.WriteCloser, stdout *strings.Builder, supervisor int) {
	if runtime.GOOS != "linux" {
		u.Skip("needs /proc")
	}
	cmd = u.command("run", "--runtime", "script")
	stdout = &strings.Builder{}
	cmd.Stdout = stdout
	prompt, err := cmd.StdinPipe()
	u.check(err)
	u.check(cmd.Start())
	u.await("a supervisor", func() bool { return len(childrenOf(cmd.Process.Pid, "__supervise")) == 1 })
	return cmd, prompt, stdout, childrenOf(cmd.Process.Pid, "__supervise")[0]
}

func TestARunUsesTheSupervisorThatStartedWithItOrReplacesIt(t *testing.T) {
	for _, dies := range []bool{false, true} {
		u := newUser(t)
		cmd, prompt, stdout, early := u.startAwaitingPrompt()
		if dies {
			u.check(syscall.Kill(early, syscall.SIGKILL))
			u.await("its end", func() bool { return !alive(early) })
		}

		_, err := io.WriteString(prompt, "echo $PPID >pid; echo Done.")
		u.check(err)
		u.check(prompt.Close())
		u.check(cmd.Wait())

		u.want(stdout.String(), "Done.")
		if isEarly := u.pid() == early; isEarly == dies {
			t.Errorf("the early supervisor died: %t; it had the run: %t", dies, isEarly)
		}
	}
}

func TestASupervisorThatGetsNoOrderEnds(t *testing.T) {
	u := newUser(t)
	cmd, _, _, early := u.startAwaitingPrompt()

	u.check(cmd.Process.Kill())
	_ = cmd.Wait() // it was killed

	u.await("the supervisor's end", func() bool { return !alive(early) })
	if records := u.sessions(); len(records) > 0 {
		t.Errorf("it left %+v", records)
	}
}
