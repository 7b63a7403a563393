package worktree

import (
	"errors"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
)

// fixture is a repository, "shop", beside a home. These tests are for the states that a script cannot bring about.
type fixture struct {
	*testing.T
	base string
	home home.Home
}

func newFixture(t *testing.T) fixture {
	base, err := filepath.EvalSymlinks(t.TempDir())
	f := fixture{T: t, base: base, home: home.Home(filepath.Join(base, "apx"))}
	f.check(err)
	t.Setenv("HOME", base)
	t.Setenv("XDG_CONFIG_HOME", base)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	f.sh(".", `git config --global user.name Test; git config --global user.email test@example.com
		git init -q shop; cd shop; mkdir in out; seq 9 | tee a b in/file >out/file; git add .; git commit -qm start`)
	return f
}

func (f fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) sh(dir, script string) string {
	f.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = filepath.Join(f.base, dir)
	output, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

// create makes a worktree that nobody holds, and runs a script in it.
func (f fixture) create(name, script string) *Worktree {
	f.Helper()
	w, err := Create(f.Context(), f.home, name, filepath.Join(f.base, "shop"), Origin{})
	f.check(err)
	w.Release()
	f.sh("apx/worktrees/"+name, script)
	w.isFresh = false
	return w
}

func (f fixture) expect(what string, got, want any) {
	f.Helper()
	if got != want {
		f.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

func (f fixture) expectChange(w *Worktree, want string) {
	f.Helper()
	change, err := w.Change(f.Context())
	f.check(err)
	changed, err := change.Lines(f.Context())
	f.check(err)
	var paths []string
	for _, file := range changed {
		paths = append(paths, file.Path)
	}
	f.expect("the change", strings.Join(paths, " "), want)
}

func (f fixture) expectRemoval(name string, want bool) {
	f.Helper()
	removed, err := RemoveUnfinished(f.Context(), f.home, name)
	f.check(err)
	f.expect("removed "+name, removed, want)
}

func (f fixture) expectNoTrace() {
	f.Helper()
	f.expect("traces", f.sh("shop", `find ../apx/worktrees ../apx/snapshots -mindepth 1`), "")
}

func TestCreateRefusesANameThatIsTaken(t *testing.T) {
	f := newFixture(t)
	w := f.create("one", "echo work >work")
	_, err := Create(t.Context(), f.home, "one", w.UserDir(), Origin{})
	f.expect("the kind", fault.KindOf(err), fault.Conflict)
	f.expectChange(w, "work")
}

func TestOpenSaysGoneOnlyOfWhatIsGone(t *testing.T) {
	f := newFixture(t)
	f.create("one", "cp ../one.json ../../saved")
	for script, gone := range map[string]bool{
		"echo { >one.json":  false,
		"echo {} >one.json": false,
		"mkfifo one.json":   false,
		"true":              false,
		`sed 's/"format":2/"format":3/' ../saved >one.json`: false,
		"cp ../saved one.creating":                          false,
		"cp ../saved one.removing":                          true,
	} {
		f.sh("apx/worktrees", "rm -f one.[cjr]*; "+script)
		_, err := Open(f.home, "one")
		if err == nil || errors.Is(err, fs.ErrNotExist) != gone {
			t.Errorf("after %s: %v", script, err)
		}
	}
	_, err := Open(f.home, "two")
	f.expect("gone", errors.Is(err, fs.ErrNotExist), true)
}

func TestHalfMadeAndHalfRemovedWorktreesAreCleared(t *testing.T) {
	f := newFixture(t)
	w := f.create("whole", "true")
	f.create("made", "rm ../made.json; : >../made.creating")
	f.create("removed", "mv ../removed.json ../removed.removing; rm a .git")
	f.create("again", "mv ../again.json ../again.creating; rm a")
	f.sh("apx/worktrees", ": >claimed.lock; : >.lock; : >.claimed.creating.1.tmp")
	names, err := Names(f.home)
	f.check(err)
	f.expect("names", strings.Join(names, " "), "again claimed made removed whole")

	again := f.create("again", "test -e a")
	for _, name := range names {
		f.expectRemoval(name, name != "whole" && name != "again")
	}
	f.check(again.Remove(t.Context()))

	err = w.Claim()
	f.check(err)
	f.check(w.advance(finished, removing))
	f.expectRemoval("whole", false)
	w.Release()
	f.expectRemoval("whole", true)
	f.sh("apx/worktrees", "rm .lock")
	f.check(snapshot.Sweep(t.Context(), f.home))
	f.expectNoTrace()
}

func TestAFolderWithNoFileIsRemovedOnlyIfItIsEmpty(t *testing.T) {
	f := newFixture(t)
	f.create("edited", "rm ../edited.json; echo work >>a")
	f.create("committed", "echo work >>a; git commit -qam work; rm -r ../committed.json ../committed")
	f.sh("apx/worktrees", "mkdir empty stranger; : >stranger/work")
	f.expectRemoval("empty", true)
	for _, name := range []string{"edited", "committed", "stranger"} {
		if _, err := RemoveUnfinished(t.Context(), f.home, name); err == nil || !strings.Contains(err.Error(), "may hold a run's work") {
			t.Errorf("%s: %v", name, err)
		}
	}
	f.expect("left", f.sh("apx/worktrees", "echo *"), "committed.data edited edited.data stranger")
}

func TestTheChangeAndItsRemovalNeedNoRepository(t *testing.T) {
	f := newFixture(t)
	w := f.create("one", "echo run >>a")
	f.sh(".", "rm -rf shop")
	f.expectChange(w, "a")
	f.check(w.Remove(t.Context()))
	f.sh(".", "mkdir shop")
	f.expectNoTrace()
}

func TestACheckpointOutlivesItsProcess(t *testing.T) {
	f := newFixture(t)
	f.sh("shop", "git sparse-checkout set in")
	w := f.create("one", "echo run >>a; mkdir out; echo run >out/new")
	f.check(w.Checkpoint(t.Context()))
	f.sh("apx/worktrees/one", "echo check >>a; rm b; echo person >notes; echo hidden >.gitignore; : >hidden")

	w, err := Open(f.home, "one")
	f.check(err)
	f.expectChange(w, "a out/new")

	f.check(w.Rollback(t.Context()))
	f.expect("restored", f.sh("apx/worktrees/one", "tail -1 a; echo $(ls -A) out/*"), "run\n.git a b in out out/new")
	f.sh("apx/worktrees/one", "echo later >later")
	f.check(w.Rollback(t.Context()))
	f.expectChange(w, "a later out/new")
	f.expect("discarded", f.sh("apx/worktrees/one", "git gc -q --prune=now; git show refs/apx/set-aside~2:notes"), "person")
	f.check(w.Remove(t.Context()))
	f.expectNoTrace()
}
