package worktree

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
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
	w, claim, err := Create(f.Context(), f.home, name, filepath.Join(f.base, "shop"), Origin{})
	f.check(err)
	claim.Close()
	f.sh("apx/worktrees/"+name, script)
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
	changed, err := change.Files(f.Context())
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
	f.expect("traces", f.sh("shop", `ls -A ../apx/worktrees; git for-each-ref | grep apx || :; ls .git/worktrees 2>/dev/null || :`), "")
}

func TestCreateRefusesANameThatIsTaken(t *testing.T) {
	f := newFixture(t)
	w := f.create("one", "echo work >work")
	f.sh("shop", "git branch apx/two")
	for h, name := range map[home.Home]string{f.home: "one", f.home + "2": "one", f.home + "3": "two"} {
		_, _, err := Create(t.Context(), h, name, w.UserDir(), Origin{})
		f.expect("the kind", fault.KindOf(err), fault.Conflict)
	}
	f.expectChange(w, "work")
	f.sh("shop", "git rev-parse apx/one apx/two refs/apx-applied/one")
}

func TestOpenSaysGoneOnlyOfWhatIsGone(t *testing.T) {
	f := newFixture(t)
	f.create("one", "cp ../one.json ../../saved")
	for script, gone := range map[string]bool{
		"echo { >one.json":  false,
		"echo {} >one.json": false,
		"mkfifo one.json":   false,
		"true":              false,
		`sed 's/"format": 1/"format": 2/' ../saved >one.json`: false,
		"cp ../saved one.creating":                            false,
		"cp ../saved one.removing":                            true,
	} {
		f.sh("apx/worktrees", "rm -f one.*; "+script)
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
	f.create("made", "mv ../made.json ../made.creating; cd $(git rev-parse --git-dir); rm gitdir; : >locked; : >../../refs/heads/apx/made.lock")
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

	claim, err := w.Claim()
	f.check(err)
	f.check(w.advance(finished, removing))
	f.expectRemoval("whole", false)
	claim.Close()
	f.expectRemoval("whole", true)
	f.sh("apx/worktrees", "rm .lock")
	f.expectNoTrace()
}

func TestAFolderWithNoFileIsRemovedOnlyIfItHasNoWork(t *testing.T) {
	f := newFixture(t)
	f.create("edited", "rm ../edited.json; echo work >>a")
	f.create("committed", "rm ../committed.json; echo work >>a; git commit -qam work")
	f.sh("shop", `cd ../apx/worktrees; mkdir empty stranger; : >stranger/work; cd -
		for name in whole half; do git worktree add -q -b apx/$name ../apx/worktrees/$name; done
		rm ../apx/worktrees/half/a .git/worktrees/half/index; echo initializing >.git/worktrees/half/locked`)
	f.expectRemoval("whole", false)
	f.sh("apx/worktrees", "touch -t 200001010000 *")
	for _, name := range []string{"whole", "half", "empty"} {
		f.expectRemoval(name, true)
	}
	for _, name := range []string{"edited", "committed", "stranger"} {
		if _, err := RemoveUnfinished(t.Context(), f.home, name); err == nil || !strings.Contains(err.Error(), "may hold a run's work") {
			t.Errorf("%s: %v", name, err)
		}
	}
	f.expect("left", f.sh("shop", "echo $(ls ../apx/worktrees .git/refs/heads/apx | grep -v :)"), "committed edited stranger committed edited")
}

func TestRemoveSparesABranchInUseAndNeedsNoRepository(t *testing.T) {
	f := newFixture(t)
	w := f.create("one", "git checkout -q --detach")
	other := f.create("two", "true")
	f.sh("shop", "git checkout -q apx/one")
	f.check(w.Remove(t.Context()))
	f.sh("shop", "git rev-parse --verify apx/one; rm -rf .git")
	f.check(other.Remove(t.Context()))
	f.expect("left", f.sh(".", "ls -A apx/worktrees; test ! -e shop/.git"), "")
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
	f.expect("a run is refused", w.AddRun("two") != nil, true)
	_, err = w.Apply(t.Context(), ApplyOptions{})
	f.check(err)
	f.expect("applied", f.sh("shop", "tail -1 a; ls b"), "run\nb")
	unapplied, err := w.Unapplied(t.Context())
	f.check(err)
	f.expect("unapplied", unapplied, false)

	f.check(w.Rollback(t.Context()))
	f.expect("restored", f.sh("apx/worktrees/one", "tail -1 a; echo $(ls -A) out/*"), "run\n.git a b in out out/new")
	f.sh("apx/worktrees/one", "echo later >later")
	f.check(w.Rollback(t.Context()))
	f.expectChange(w, "a later out/new")
	f.expect("discarded", f.sh("shop", "git gc -q --prune=now; git show refs/apx-checkpoint/one~:notes"), "person")
	f.check(w.Remove(t.Context()))
	f.expectNoTrace()
}

// interrupt leaves an apply as a kill does just before the applied ref moves.
func (f fixture) interrupt(w *Worktree) {
	f.Helper()
	change, err := w.Change(f.Context())
	f.check(err)
	m, err := w.merge(f.Context(), change.to, ApplyOptions{})
	f.check(err)
	differences, err := w.User.differences(f.Context(), m.current, m.tree)
	f.check(err)
	s, err := w.plan(f.Context(), m, differences)
	f.check(err)
	f.check(s.Run(f.Context(), memo{Worktree: w.Name, Ref: w.appliedRef(), From: m.base, To: m.theirs}))
	f.check(os.WriteFile(filepath.Join(w.User.GitDir, w.appliedRef()+".lock"), nil, 0o600))
}

func TestAnotherSessionFinishesAnInterruptedApply(t *testing.T) {
	f := newFixture(t)
	w := f.create("one", "echo run | tee -a a b")
	other := f.create("two", ": >c")
	f.interrupt(w)
	applied, err := other.Apply(t.Context(), ApplyOptions{})
	f.check(err)
	f.expect("notes", strings.Join(applied.Notes, "\n"), "an interrupted apply of one was finished")
	unapplied, err := w.Unapplied(t.Context())
	f.check(err)
	f.expect("unapplied", unapplied, false)
}

func TestCreateLeavesAnInterruptedApplyThatTheUserHasBuiltOn(t *testing.T) {
	f := newFixture(t)
	w := f.create("one", "echo run | tee -a a b")
	f.sh("shop", "echo uncommitted | cat - b >new; mv new b")
	f.interrupt(w)
	f.sh("shop", "echo later >b")
	other := f.create("two", "test $(tail -1 a) = run; test $(cat b) = later")
	f.expect("notes", strings.Contains(strings.Join(other.Notes, "\n"), "an interrupted apply of one was left as it is"), true)
	f.expect("the original", f.sh("shop", "head -1 .git/apx-kept/*/b"), "uncommitted")
	unapplied, err := w.Unapplied(t.Context())
	f.check(err)
	f.expect("unapplied", unapplied, true)
}
