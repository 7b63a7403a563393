package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
)

// waitsForGo is a script that goes on once the file "go" exists.
const waitsForGo = `echo $$ >pid; until [ -e go ]; do sleep 0.02; done; `

func TestFiftyRunsAtOnceGiveFiftyWholeRecords(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	var runs []*exec.Cmd
	for i := range 50 {
		cmd, _, _ := u.start("run", "--runtime", "script", fmt.Sprintf("echo reply %d; echo APC_RESULT: %[1]d", i))
		runs = append(runs, cmd)
	}
	for _, cmd := range runs {
		u.check(cmd.Wait())
	}
	results := map[string]bool{}
	for _, r := range u.sessions() {
		if r.Status != "completed" || r.Output != "reply "+r.Result+"\nAPC_RESULT: "+r.Result {
			t.Errorf("not whole: %+v", r)
		}
		results[r.Result] = true
	}
	if len(results) != 50 {
		t.Errorf("%d different records, want 50", len(results))
	}
}

func TestASignalCancelsAForegroundRun(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			cmd, stdout, _ := u.start("run", "--runtime", "script", "echo so far; "+waitsForGo)
			pid := u.pid()
			u.check(cmd.Process.Signal(signal))
			_ = cmd.Wait()
			if status := cmd.ProcessState.ExitCode(); status != 130 || alive(pid) || stdout.String() != "so far\n" {
				t.Errorf("exit %d, runtime alive %t, stdout %q", status, alive(pid), stdout)
			}
			if r := u.sessions()[0]; r.Status != "cancelled" {
				t.Errorf("status %s", r.Status)
			}
		})
	}
}

func TestARunOutlivesItsCommand(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	cmd, _, _ := u.start("run", "--runtime", "script", waitsForGo+"echo APC_RESULT: survived")
	u.pid()
	u.check(cmd.Process.Kill())
	_ = cmd.Wait()
	u.check(os.WriteFile(u.path("go"), nil, 0o600))
	u.await("the record", func() bool { return u.sessions()[0].Result == "survived" })
}

func TestASilentPipeIsSkippedWithAWarning(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	cmd := u.command("run", "--runtime", "script", "echo ran")
	_, err := cmd.StdinPipe()
	u.check(err)
	output, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "stdin was silent") || !strings.Contains(string(output), "\nran\n") {
		t.Errorf("%v\n%s", err, output)
	}
}

// terminal is a pseudo-terminal with apx running on it.
type terminal struct {
	*os.File
	cmd    *exec.Cmd
	closed chan struct{}
	mu     sync.Mutex
	seen   strings.Builder
}

func (u *user) onTerminal(args ...string) *terminal { return u.startOnTerminal(u.command(args...)) }

func (u *user) startOnTerminal(cmd *exec.Cmd) *terminal {
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 100})
	u.check(err)
	u.Cleanup(func() { file.Close() })
	term := &terminal{File: file, cmd: cmd, closed: make(chan struct{})}
	go func() {
		defer close(term.closed)
		buffer := make([]byte, 4096)
		for err := error(nil); err == nil; {
			var n int
			n, err = file.Read(buffer)
			term.mu.Lock()
			term.seen.Write(buffer[:n])
			term.mu.Unlock()
		}
	}()
	return term
}

func (term *terminal) shows(pattern string) bool {
	term.mu.Lock()
	defer term.mu.Unlock()
	return regexp.MustCompile(pattern).MatchString(term.seen.String())
}

func (term *terminal) wait() error {
	defer func() { <-term.closed }()
	return term.cmd.Wait()
}

func TestATerminalShowsTheRunAsItHappensAndOnlyAsText(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	term := u.onTerminal("run", "--runtime", "script", `printf '@tool shell make \033]0;owned\007test\nthinking\n'; `+waitsForGo+`printf 'a\033[2Jb\n'`)
	u.await("the tool call, the time and the latest words", func() bool { return term.shows(`→ shell make test`) && term.shows(`\d+s thinking`) })
	u.check(os.WriteFile(u.path("go"), nil, 0o600))
	u.check(term.wait())
	// To erase the rest of the screen from its top, for each frame, would fill the history of tmux.
	if !term.shows(`\nab\r\n`) || term.shows(`owned|\x1b\[2?J`) {
		t.Errorf("the terminal got %q", term.seen.String())
	}
}

func TestCtrlCOnATerminalCancels(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	term := u.onTerminal("run", "--runtime", "script", waitsForGo)
	pid := u.pid()
	_, err := io.WriteString(term, "\x03")
	u.check(err)
	_ = term.wait()
	if status := term.cmd.ProcessState.ExitCode(); status != 130 || alive(pid) || !term.shows(`cancelled`) {
		t.Errorf("exit %d, runtime alive %t, screen %q", status, alive(pid), term.seen.String())
	}
}
