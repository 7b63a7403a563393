//go:build real

package real

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// breakBubblewrap makes it fail as it does on Ubuntu 24.04, whenever the shell's condition holds.
func (w *world) breakBubblewrap(condition string) {
	path, err := exec.LookPath("bwrap")
	must(w.t, err)
	w.putOnPath("bwrap", "#!/bin/sh\ncase $1 in --help | --version) ;; *) if "+condition+"; then\n"+
		"echo 'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted' >&2; exit 1; fi; esac\nexec "+path+" \"$@\"\n")
}

func TestCodexGivesWayWhereItsSandboxCannotStart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.keepOnly("claude", "codex")
	wantAll(t, "env detect", w.succeed("", "apx", "env", "detect").stdout, "✓ codex")
	w.breakBubblewrap("true")

	for _, level := range []string{"read-only", "edit"} {
		r := w.run(codex, "<<shell touch made>>", "--permission", level)
		if r.ErrorKind != "not_installed" || len(w.model.Requests()) != 0 {
			t.Errorf("%s: status %s, kind %s, %d requests", level, r.Status, r.ErrorKind, len(w.model.Requests()))
		}
		wantAll(t, "stderr", r.stderr, "RTM_NEWADDR", "AppArmor")
	}
	wantAll(t, "env detect", w.succeed("", "apx", "env", "detect").stdout, "! codex", "RTM_NEWADDR")
	doctor := w.exec("", "apx", "doctor", "--runtime", codex.id)
	if doctor.exit != 1 || !strings.Contains(doctor.stdout, "RTM_NEWADDR") || strings.Contains(doctor.stderr, "go back to a version") {
		t.Errorf("doctor: exit %d\n%s%s", doctor.exit, doctor.stdout, doctor.stderr)
	}
	r := w.record("", "run", "--runtime", "codex,claude-code", "--json", "hello")
	w.wantCompleted(r)
	wantAll(t, "stderr", r.stderr, "so claude-code took over")
	w.wantCompleted(w.run(codex, "<<shell touch made>>", "--permission", "full"))
	if !w.exists("made") {
		t.Error("the command did not run at full")
	}
}

func TestCodexRunsCommandsInTheSandboxWhereItsOwnCannotNest(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("~/outside", "")
	w.breakBubblewrap("[ ! -e {home}/outside ]")
	flags := []string{"--sandbox", "--allow-read", w.path("~/bin"), "--permission"}

	w.wantCompleted(w.run(codex, "<<shell echo ran-$((6*7)); touch made>>", append(flags, "read-only")...))
	if !w.modelSaw("ran-42") || w.exists("made") {
		t.Errorf("at read-only the tools said %q", w.lastRequest().ToolResults)
	}
	w.wantCompleted(w.run(codex, "<<shell touch made>>", append(flags, "edit")...))
	if !w.exists("made") {
		t.Errorf("at edit the tools said %q", w.lastRequest().ToolResults)
	}
}

func TestAKilledCodexLeavesNoEmptyFolders(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	other := w.command("apx", "run", "--runtime", codex.id, "<<hang>>")
	must(t, other.Start())
	if !eventually(func() bool { return len(w.model.Requests()) > 0 }) {
		t.Fatal("the other run did not reach the model")
	}
	run := w.command("apx", "run", "--runtime", codex.id, "<<shell touch started; sleep 600>>")
	must(t, run.Start())
	if !eventually(func() bool { return w.exists("started") }) || !w.exists(".codex") {
		t.Fatal("no command is running in Codex's sandbox")
	}
	// The other run began without the folders too, and must leave those that this one is using.
	must(t, other.Process.Signal(os.Interrupt))
	_ = other.Wait() // It ends as cancelled.
	if !w.exists(".codex") {
		t.Error("a mount point was removed while in use")
	}

	var victims []int
	for _, pid := range w.pids() {
		if program, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/exe"); strings.HasSuffix(program, "/codex") {
			_ = syscall.Kill(pid, syscall.SIGSTOP) // It must not see another end, and clear up.
			victims = append(victims, pid)
		}
	}
	for _, pid := range victims {
		_ = syscall.Kill(pid, syscall.SIGKILL) // It may have died with another.
	}

	if run.Wait() == nil || w.exists(".codex") || w.exists(".aws") || w.exists(".agents") || !w.exists(".git/HEAD") {
		t.Errorf("exit %d, and the folder has:\n%s", run.ProcessState.ExitCode(), w.succeed("", "ls", "-A").stdout)
	}
}
