package main

import (
	"io"
	"os"
	"testing"
)

func TestContinueHandsOverTheTerminal(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.check(os.Mkdir(u.path("there"), 0o700))
	u.apx("run", "--runtime", "script", "--cwd", "there", "echo @session native-1")
	u.env = append(u.env, `SCRIPT_INTERACTIVE=trap 'echo interrupted' INT; test -t 0 && echo "$SCRIPT_MODE $SCRIPT_SESSION in $(pwd) [$APX_SESSION_ID]"; until read -r line; do :; done; exit "$line"`)
	term := u.onTerminal("session", "resume", "last", "--continue")
	u.await("the CLI", func() bool { return term.shows(`interactive native-1 in .*/there \[\]`) })

	if err := u.command("session", "send", "last", "true").Run(); err == nil {
		t.Error("a follow-up started beside the interactive session")
	}
	_, err := io.WriteString(term, "\x03")
	u.check(err)
	u.await("Ctrl-C to reach the CLI", func() bool { return term.shows(`interrupted`) })
	_, err = io.WriteString(term, "7\n")
	u.check(err)
	if _ = term.wait(); term.cmd.ProcessState.ExitCode() != 7 {
		t.Errorf("exit %d, want the CLI's", term.cmd.ProcessState.ExitCode())
	}
}
