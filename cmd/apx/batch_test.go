package main

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestABatchHasALiveTableAndOutlivesItsTerminal(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("night.txt", `printf '@fail runtime \033]0;owned\007broken\n'`+"\n"+waitsForGo+"true\ntrue\n")
	term := u.onTerminal("batch", "run", "night.txt", "--runtime", "script")
	u.await("the table", func() bool {
		return term.shows(`· task-1: failed \(\w+\): broken`) && term.shows(`\d+s task-2: running.*\r\n.*1 failed, 1 running, 1 queued`)
	})
	if term.shows(`\x1b\]0;`) {
		t.Errorf("the terminal got %q", term.seen.String())
	}
	u.check(term.cmd.Process.Signal(syscall.SIGHUP))
	if term.wait() == nil {
		t.Error("it claims success for a batch that is at work")
	}
	u.check(os.WriteFile(u.path("go"), nil, 0o600))
	u.await("the last task", func() bool { return u.batchStatus("night")[2].State == "passed" })
	u.await("the runner's end", func() bool { return !strings.Contains(u.apx("batch", "list"), "at work") })
}
