package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/internal/testing/forgetest"
)

// coderCLI runs each <<command>> of its prompt. Told of conflicts, it keeps both sides.
const coderCLI = `prompt=$(cat); echo @session one
case $prompt in *"leave no marker"*) sed -i "/^[<=>]\{7\}/d" notes ;; esac
printf "%s\n" "$prompt" | sed -n "s/.*<<\(.*\)>>.*/\1/p" | sh
printf "@cost 0.25\n@totals 10 10 0.25\n@end\n"`

const shopCheck = "--check=! grep -rq broken --exclude-dir=.git . && ! { test -e left && test -e right; }"

// maintainer is a user whose ~/project is a clone of a repository on a forge. A colleague has another in ~/colleague.
type maintainer struct {
	*user
	forgetest.Forge
}

// onEachForge runs a test against the real Gitea and the mock of GitHub.
func onEachForge(t *testing.T, test func(*maintainer)) {
	t.Parallel()
	t.Run("gitea", func(t *testing.T) {
		t.Parallel()
		test(newMaintainer(t, forgetest.SharedGitea(t)))
	})
	t.Run("github", func(t *testing.T) {
		t.Parallel()
		test(newMaintainer(t, forgetest.GitHub(t)))
	})
}

func onGitHub(t *testing.T) (*maintainer, *forgetest.GitHubForge) {
	t.Parallel()
	hub := forgetest.GitHub(t)
	return newMaintainer(t, hub), hub
}

func newMaintainer(t testing.TB, forge forgetest.Forge) *maintainer {
	if !hasSandbox() {
		t.Skip("needs bubblewrap")
	}
	m := &maintainer{user: newUser(t), Forge: forge}
	m.env = append(m.env, forge.TokenVariable()+"="+forge.Token(forgetest.Owner))
	m.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n[credential]\nhelper = store\n")
	m.write(".apx/runtimes.toml", fmt.Sprintf("default_runtime = 'coder'\n[forge.%q]\nkind = %q\npoll = '100ms'\n", forge.Host(), forge.Kind()))
	m.standIn("coder", coderCLI)
	withLogin := strings.Replace(forge.CloneURL(), "://", "://colleague:"+forge.Token(forgetest.Colleague)+"@", 1)
	m.shell("", fmt.Sprintf(`git init -q colleague; cd colleague; git config credential.helper ''; git remote add origin %s
		seq 12 >notes; git add .; git commit -qm Start; git push -qu origin main
		git clone -q . ../project; git -C ../project remote set-url origin %s`, withLogin, forge.CloneURL()))
	m.dir = m.path("project")
	forge.AwaitFirstPush()
	return m
}

// colleaguePushes returns the commit that a script has made on a branch as the forge has it.
func (m *maintainer) colleaguePushes(branch, script string) string {
	m.Helper()
	return m.onRemote(branch, script+"; git add -A; git commit -qm Colleague; git push -q origin HEAD:refs/heads/"+branch+" 2>/dev/null; git rev-parse HEAD")
}

// onRemote runs a script in a checkout of a branch as the forge has it.
func (m *maintainer) onRemote(branch, script string) string {
	m.Helper()
	return strings.TrimSpace(m.shell("colleague", "git fetch -qp; git checkout -qf --detach origin/"+branch+"; "+script))
}

func (m *maintainer) tip(branch string) string { return m.onRemote(branch, "git rev-parse HEAD") }

// exits runs a command that must end with a status, and returns all that it has printed.
func (m *maintainer) exits(status int, args ...string) string {
	m.Helper()
	cmd, stdout, stderr := m.start(args...)
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != status {
		m.Fatalf("apx %q exited %d, not %d:\n%s%s", args, cmd.ProcessState.ExitCode(), status, stdout, stderr)
	}
	return stdout.String() + stderr.String()
}

// expect takes regular expressions that a text must match or, after a !, must not.
func (m *maintainer) expect(text string, patterns ...string) {
	m.Helper()
	for _, pattern := range patterns {
		bare, isUnwanted := strings.CutPrefix(pattern, "!")
		if regexp.MustCompile("(?m)"+bare).MatchString(text) == isUnwanted {
			m.Errorf("want %q in:\n%s", pattern, text)
		}
	}
}

// onlyPull waits until the forge knows of the branch's last push.
func (m *maintainer) onlyPull() (pull forgetest.Pull) {
	m.Helper()
	m.await("the pull request's head", func() bool {
		pulls := m.Pulls()
		if len(pulls) != 1 {
			m.Fatalf("there are %d pull requests: %v", len(pulls), pulls)
		}
		pull = pulls[0]
		return pull.Head == m.tip(pull.Branch)
	})
	return pull
}

// openPull takes an issue to its pull request.
func (m *maintainer) openPull(script string, flags ...string) forgetest.Pull {
	m.Helper()
	issue := m.AddIssue(forgetest.Stranger, "Add a feature", "<<"+script+">>")
	m.apx(append([]string{"run", "--issue", fmt.Sprint(issue), shopCheck, "--pr"}, flags...)...)
	return m.onlyPull()
}

type turn struct {
	ID, Prompt, Output, Relation, Issue string
	Sandbox                             bool
}

func (m *maintainer) lastTurn() (last turn) {
	m.Helper()
	m.check(json.Unmarshal([]byte(m.apx("session", "get", "last", "--json")), &last))
	return last
}

// usersState is all of the user's that apx may not change.
func (m *maintainer) usersState() string {
	return m.shell("project", "git for-each-ref; git status --porcelain; git diff; git ls-files -s; cat .git/config; ls .git; cat ~/.git-credentials 2>/dev/null || :")
}

func (m *maintainer) expectNoTokenStored() {
	m.Helper()
	m.check(filepath.WalkDir(m.path(".apx"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		if text, _ := os.ReadFile(path); strings.Contains(string(text), m.Token(forgetest.Owner)) {
			m.Errorf("%s has the token", path)
		}
		return nil
	}))
}

func (m *maintainer) setenv(name, value string) {
	m.env = append(slices.Clone(m.env), name+"="+value)
}
