package checkout

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/worktree/swap"
)

func TestTheNextHolderOfTheLockEndsAnInterruptedApply(t *testing.T) {
	for name, c := range map[string]struct{ meanwhile, note, files string }{
		"untouched": {"true", "an interrupted apply of one was finished", "run run"},
		"edited":    {"echo later >b", "an interrupted apply of one was left as it is", "run later old old"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			sh := func(script string) string {
				t.Helper()
				cmd := exec.Command("sh", "-ec", script)
				cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}
				output, err := cmd.Output()
				check(err)
				return strings.Join(strings.Fields(string(output)), " ")
			}
			sh("git init -q; echo old | tee a b; mkdir .git/new; echo run | tee .git/new/a .git/new/b")
			user := git.Repo{Dir: dir, GitDir: filepath.Join(dir, ".git")}
			lock, _, err := TakeLock(t.Context(), user)
			check(err)
			check(os.MkdirAll(lock.Places().State, 0o700))
			s, err := swap.Plan(t.Context(), lock.Places(), []swap.Edit{
				{Path: "a", Source: filepath.Join(dir, ".git/new/a"), Replaces: true}, {Path: "b", Source: filepath.Join(dir, ".git/new/b"), Replaces: true},
			})
			check(err)
			check(s.Run(t.Context(), Memo{Worktree: "one"}))
			lock.Release()

			sh(c.meanwhile)
			lock, notes, err := TakeLock(t.Context(), user)
			check(err)
			defer lock.Release()
			if files := sh("cat a b .git/apx-kept/*/[ab] || :"); !strings.HasPrefix(strings.Join(notes, "\n"), c.note) || files != c.files {
				t.Errorf("it said %q, and left %q", notes, files)
			}
		})
	}
}
