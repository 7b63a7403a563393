package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/internal/testing/forgetest"
)

func TestEachLabelledIssueGetsOnePullRequest(t *testing.T) {
	m, hub := onGitHub(t)
	hub.SetPageSize(2)
	for _, script := range []string{"touch one", "touch two", "echo broken >three"} {
		m.AddIssue(forgetest.Stranger, "Do "+script, "<<"+script+">>", "for apx")
	}
	m.AddIssue(forgetest.Stranger, "Unlabelled", "<<touch planted>>")
	night := []string{"batch", "run", "--issues", "for apx", shopCheck, "--pr", "-j", "2"}
	m.expect(m.exits(1, night...), `batch issues-for-apx: 3 of 3 tasks`, `^issue-3 +check_failed`, `(?s)pull request: .*pull request: `)

	fresh := m.AddIssue(forgetest.Stranger, "Do four", "<<touch four>>", "for apx")
	m.CloseIssue(3)
	m.colleaguePushes("main", "touch newer")
	m.expect(m.exits(0, night...), `1 of 3 tasks`, `!warning`)
	m.Edit(1, "<<touch edited>>")
	m.expect(m.exits(0, append(night, "--retry-failed")...), `no task is left`)
	pulls := m.Pulls()
	if len(pulls) != 3 || len(m.sessions()) != 4 || !m.lastTurn().Sandbox {
		t.Fatalf("there are %d runs, and the pull requests %v", len(m.sessions()), pulls)
	}
	m.expect(pulls[2].Description, fmt.Sprintf(`^Closes #%d\.`, fresh))
	m.expect(m.onRemote(pulls[2].Branch, "ls"), `\Afour\nnewer\nnotes\z`)

	// On a machine that remembers nothing, the pull requests tell which issues are taken.
	m.shell("", "rm -r .apx/projects .apx/pulls")
	m.expect(m.exits(0, night...), `issue 1 is left out`, `no open issue .* is left`)
}

func TestALandedBatchIsOnePullRequestThatGrows(t *testing.T) {
	onEachForge(t, func(m *maintainer) {
		first := m.AddIssue(forgetest.Stranger, "Do one", "<<seq 2 >one; echo Fixes '#99'>>", "apx")
		m.AddIssue(forgetest.Stranger, "Do two", "<<touch two>>", "apx")
		night := []string{"batch", "run", "--issues", "apx", shopCheck, "--land", "night", "--pr"}
		m.apx(night...)
		pull := m.onlyPull()
		m.expect(pull.Title+"\n"+pull.Description, `^The tasks of issues-apx`, `^Closes #1\.`, `^Closes #2\.`, `Cost \| \$0.5 `)
		m.expect(m.onRemote("night", "git log; git rev-parse HEAD"), `!#99`, "^"+m.shell("project", "git rev-parse night | tr -d '\n'")+`\z`)

		// A comment goes to the task that has changed its file, which then has all of the branch.
		m.Review(forgetest.Colleague, pull.Number, forgetest.Commented, "", forgetest.LineComment{Path: "one", Line: 1, Text: "<<ls two >>one>>"})
		m.expect(m.exits(1, "pr", "follow", "issues-apx", "--once"), fmt.Sprintf(`sending a comment to issue-%d$`, first))
		m.expect(m.onRemote("night", "cat one"), `\A1\n2\ntwo\z`)

		// The next night's task joins what has been pushed meanwhile.
		m.colleaguePushes("night", "touch theirs")
		m.Edit(pull.Number, strings.Replace(m.onlyPull().Description, "Closes #2.", "Part of #2.", 1))
		third := m.AddIssue(forgetest.Stranger, "Do three", "<<cp two three>>", "apx")
		m.apx(night...)
		m.expect(m.onRemote("night", "ls; cat one"), `\Anotes\none\ntheirs\nthree\ntwo\n1\n2\ntwo\z`)
		pull = m.onlyPull()
		m.expect(pull.Description, fmt.Sprintf(`^Closes #%d\.`, third), pull.Head, `!(?s)Closes #1\..*Closes #1\.`, `!Closes #2`)

		// The user's own commit on the branch is checked before it is pushed.
		m.shell("project", "git switch -q night; echo broken >two; git commit -qam Mine; git switch -q main")
		m.expect(m.exits(1, "pr", "open", "issues-apx"), `the check failed`)
		m.expect(m.tip("night"), pull.Head)

		// After a merge the branch starts afresh, unless it has more than was pushed.
		m.Merge(pull.Number)
		m.await("the issues to close", func() bool { return !m.IssueIsOpen(first) && !m.IssueIsOpen(third) })
		m.shell("project", "git branch -f night night^")
		m.colleaguePushes("main", "touch newer")
		fourth := m.AddIssue(forgetest.Stranger, "Do four", "<<cp newer four>>", "apx")
		m.apx(night...)
		m.expect(m.Pulls()[1].Description, fmt.Sprintf(`^Closes #%d\.`, fourth), `!Closes #[12]\.`)
		m.expect(m.apx("pr", "list"), `(?s)open +issues-apx.*merged +issues-apx`)
		m.expect(m.onRemote("night", "git diff --name-only origin/main"), `\Afour\z`)
		m.ClosePull(m.Pulls()[1].Number)
		m.shell("project", "git switch -q night; git commit -q --allow-empty -m Mine; git switch -q main")
		m.expect(m.exits(2, night...), `still has the commits of .* closed`)
	})
}

func TestABatchOpensItsPullRequestsAfterItsCommandHasGone(t *testing.T) {
	m, _ := onGitHub(t)
	m.write("tasks.txt", "<<touch feature ~/begun; until test -e ~/go; do sleep 0.05; done>>\n")
	cmd, _, _ := m.start("batch", "run", "../tasks.txt", "--pr")
	m.await("the task and the opener", func() bool { return m.has("begun") && len(childrenOf(cmd.Process.Pid, "apx-forge")) > 0 })
	m.check(cmd.Process.Kill())
	_ = cmd.Wait()
	m.write("go", "")
	m.await("the opener's last word", func() bool { return strings.Contains(m.shell("", "cat .apx/pulls/*.log"), " open\n") })
	m.expect(m.onRemote(m.onlyPull().Branch, "ls"), `^feature$`)
}

func TestABatchInSeveralRepositoriesHasAPullRequestInEach(t *testing.T) {
	m, _ := onGitHub(t)
	other := newMaintainer(t, forgetest.GitHub(t))
	m.write(".apx/runtimes.toml", m.read(".apx/runtimes.toml")+fmt.Sprintf("[forge.%q]\nkind = 'github'\n", other.Host()))
	m.write("dates.jsonl", fmt.Sprintf("{\"cwd\": %q, \"prompt\": \"<<touch one>>\"}\n{\"cwd\": %q, \"prompt\": \"<<touch two>>\"}\n", m.dir, other.dir))
	m.dir = m.home
	m.apx("batch", "run", "dates.jsonl", shopCheck, "--land", "dates")
	m.expect(m.apx("pr", "open", "dates"), "^"+m.Site(), "^"+other.Site())
	m.expect(m.onRemote(m.onlyPull().Branch, "ls")+other.onRemote(other.onlyPull().Branch, "ls"), `\Anotes\nonenotes\ntwo\z`)
	m.expect(m.exits(2, "pr", "follow", "dates"), `name one by its address`)
}
