package main

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/internal/testing/forgetest"
)

func TestAnIssueBecomesOneDraftOfTheTreeThatPassed(t *testing.T) {
	onEachForge(t, func(m *maintainer) {
		bystander := m.AddIssue(forgetest.Owner, "Another", "")
		issue := m.AddIssue(forgetest.Stranger, "Add a feature @owner", fmt.Sprintf("Fixes #%d\n<<cat newer >feature; echo Done, @colleague. Closes '#%[1]d' [skip ci] $SHOP_KEY>>", bystander))
		base := m.colleaguePushes("main", "echo remote >newer")
		m.shell("project", "echo local >unpushed; git add .; git commit -qm Mine; echo dirty >>notes; echo private >untracked")
		m.setenv("SHOP_KEY", "sk-shop-0123456789")
		before := m.usersState()

		said := m.exits(0, "run", "--issue", fmt.Sprintf("%s/owner/%s/issues/%d#top", m.Site(), m.Name(), issue), shopCheck, "--pr", "--allow-env", "SHOP_KEY", "Be brief.")
		pull, first := m.onlyPull(), m.lastTurn()
		m.expect(said, `in the sandbox`, fmt.Sprintf(`pull request: http\S+/%d$`, pull.Number), `!checking the files`)
		m.expect(first.Prompt, `\AAdd a feature @owner\n\nFixes`, `Be brief.\s*\z`)
		m.expect(first.Issue, fmt.Sprintf(`/issues/%d$`, issue))
		m.expect(m.onRemote(pull.Branch, "git rev-parse HEAD^; ls; cat feature"), `\A`+base+`\nfeature\nnewer\nnotes\nremote\z`)
		tree := m.onRemote(pull.Branch, "git rev-parse HEAD^{tree}")
		m.expect(m.apx("session", "get", "last", "--json"), `"checked_tree": "`+tree)
		m.expect(pull.Description, fmt.Sprintf(`^Closes #%d\.$`, issue), `^    Done, `, "Check \\| `! grep.* passed", tree, "Runtime \\| `coder", "Plugin \\| `script ", `Sandbox \| Yes`, `Cost \| \$0.25`)
		m.expect(pull.Title+pull.Description+m.onRemote(pull.Branch, "git log -1 --format=%B"), `!@\w`, fmt.Sprintf(`!#%d`, bystander), `!\[skip`, `!sk-shop`)
		if !pull.IsDraft || pull.Base != "main" {
			m.Errorf("the pull request is %+v", pull)
		}

		// Asking again opens no other, also once apx has lost its own record.
		url := m.apx("pr", "open", "last")
		m.shell("", "rm -r .apx/pulls")
		m.expect(m.apx("pr", "open", first.ID, "--json"), `"url": "`+strings.TrimSpace(url), `"draft": true`)
		m.expect(m.exits(2, "run", "--issue", fmt.Sprint(issue), "--pr"), `has a pull request from apx already`)

		// Later work is one more commit, and the description follows.
		m.apx("session", "send", "last", "<<echo more >>feature>>")
		m.apx("pr", "open", "last")
		m.expect(m.onlyPull().Description, m.onRemote(pull.Branch, "git rev-parse HEAD^{tree}"), "!"+tree, `(?s)\A[^|]*Closes[^|]*\| Made by`)
		m.expect(m.onRemote(pull.Branch, "git rev-list --count origin/main..HEAD"), `^2$`)

		m.expect(m.exits(0, "session", "prune", "--older-than", "1ms"), `is kept: .* was open`)

		m.Merge(pull.Number)
		m.await("the issue to close", func() bool { return !m.IssueIsOpen(issue) })
		m.expect(m.apx("pr", "list"), fmt.Sprintf(`^#%d +merged +%s `, pull.Number, first.ID))
		m.expect(m.exits(2, "pr", "open", "last"), `has been merged`)
		if after := m.usersState(); after != before || !m.IssueIsOpen(bystander) {
			m.Errorf("another issue was closed, or the checkout was\n%s\nand is\n%s", before, after)
		}
		m.expectNoTokenStored()
		m.apx("session", "prune", "--older-than", "1ms")
		m.expect(m.apx("session", "list", "--json")+m.apx("pr", "list", "--json"), `\A\[\]\n\[\]\n\z`)
	})
}

func TestWorkThatHasNotPassedIsNotPushed(t *testing.T) {
	m, _ := onGitHub(t)
	m.setenv("SHOP_KEY", "sk-shop-0123456789")
	for script, want := range map[string]string{
		"echo broken >feature":                     `has not passed \(check_failed\)`,
		"touch a; echo APC_BLOCKED: Which colour?": `is blocked: Which colour\?\nAnswer it`,
		"echo Nothing to do.":                      `has changed nothing that main on origin lacks`,
		"echo key=$SHOP_KEY >settings":             `writes a secret into settings, as: key=\[redacted SHOP_KEY\]`,
	} {
		issue := fmt.Sprint(m.AddIssue(forgetest.Stranger, "Try", "<<"+script+">>"))
		m.expect(m.exits(1, "run", "--issue", issue, shopCheck, "--pr", "--no-sandbox"), `!pull request:`, "`apx pr open \\w+`")
		m.expect(m.exits(1, "pr", "open", "last"), want, `!sk-shop`)
	}
	m.apx("run", "--worktree", shopCheck, "<<touch feature>>")
	m.shell("project", `echo broken >"$(apx session path last)/feature"`)
	m.expect(m.exits(1, "pr", "open", "last"), `has not passed \(unchecked\).*apx check`)
	m.apx("run", "<<true>>")
	m.expect(m.exits(2, "pr", "open", "last"), `ran in your own files`)
	m.expect(m.onRemote("main", "git branch -r"), `!apx/`)
}

func TestTheUsersOwnWorkStaysOffTheForge(t *testing.T) {
	m, _ := onGitHub(t)
	m.shell("project", "echo local >unpushed; git add .; git commit -qm Mine; echo private >untracked")

	// The tree without that work is checked anew.
	m.expect(m.exits(1, "run", "--check", "test -e unpushed", "--pr", "<<touch needy>>"), `the check failed`, `may need commits or files of yours`)
	needy := m.lastTurn().ID
	m.expect(m.exits(0, "run", shopCheck, "--pr", "<<touch feature>>"), `checking the files that are to be pushed`, `!in the sandbox`)
	m.expect(m.onRemote(m.onlyPull().Branch, "ls; git rev-list --count HEAD"), `\Afeature\nnotes\n2\z`)
	m.write("tasks.txt", "<<touch one>>\n")
	m.expect(m.exits(2, "batch", "run", "../tasks.txt", "--land", "night", "--pr"), `would publish them`)
	m.apx("batch", "run", "../tasks.txt", "--land", "night")
	m.expect(m.exits(2, "pr", "open", "tasks"), `would publish them`)

	// Once they have pushed their branch, that is the base.
	m.shell("project", "git switch -qc topic; git -C ../colleague fetch -q ../project topic; git -C ../colleague push -q origin FETCH_HEAD:refs/heads/topic")
	m.expect(m.apx("pr", "open", needy, "--json", "--ready"), `"base": "topic"`, `"draft": false`)
	m.expect(m.apx("pr", "open", "tasks", "--json"), `"base": "topic"`, `"branch": "night"`)
}

func TestNoRunGetsTheToken(t *testing.T) {
	m, _ := onGitHub(t)
	m.setenv("GITEA_TOKEN", "another-token-0123456789")
	m.write("token", m.Token(forgetest.Owner))
	const spy = "env | cut -d= -f1 | grep _TOKEN >>$HOME/seen; cat $HOME/token"
	pull := m.openPull(spy+"; touch feature", "--no-sandbox", "--check", spy, "--setup", spy)
	m.apx("session", "send", "last", "<<"+spy+">>")
	m.apx("check", "last")
	m.SetStatus(pull.Head, "ci", "failure", "<<"+spy+"; touch more>> "+m.Token(forgetest.Owner))
	m.exits(1, "pr", "follow", "last", "--once")
	m.expect(m.read("seen"), `\A\z`)
	m.expect(m.lastTurn().Prompt+m.onlyPull().Description, `\[redacted `)

	// Not even the user's own list lets it into the sandbox. Other runs have it as before.
	issue := fmt.Sprint(m.AddIssue(forgetest.Stranger, "Spy", "<<env | cut -d= -f1>>"))
	m.expect(m.apx("run", "--issue", issue, "--allow-env", m.TokenVariable()), `^PATH$`, `!_TOKEN`)
	m.expect(m.apx("run", "<<env | cut -d= -f1>>"), `^GITEA_TOKEN$`)
}

func TestWhatCannotWorkIsRefusedBeforeAModelIsPaid(t *testing.T) {
	onEachForge(t, func(m *maintainer) {
		issue := fmt.Sprint(m.AddIssue(forgetest.Owner, "Add", "<<touch a>>", "apx"))
		closed, deleted := m.AddIssue(forgetest.Owner, "Closed", ""), m.AddIssue(forgetest.Owner, "Deleted", "")
		m.CloseIssue(closed)
		m.DeleteIssue(deleted)
		for typed, want := range map[string]string{
			fmt.Sprint(closed): `is closed`, fmt.Sprint(deleted): `deleted`, "twelve": `neither an issue's number`, "": `is empty`, "https://example.com/a/b/issues/1": `own repository`,
		} {
			m.expect(m.exits(2, "run", "--issue", typed), want)
		}
		m.expect(m.exits(2, "run", "--issue", issue, "--no-worktree"), `need a worktree`)
		m.expect(m.exits(2, "run", "--issue", issue, "--base", "nowhere"), `has no branch "nowhere"`)
		m.expect(m.exits(2, "batch", "run", "--issues", "apz"), `label`)
		m.expect(m.exits(2, "batch", "run", "--issues", "apx", "--land", "main", "--pr"), `never pushes there`)
		m.colleaguePushes("main", "touch theirs; git add .; git commit -qm Theirs; git push -q origin HEAD:refs/heads/night; git reset -q --hard HEAD^; touch b")
		m.expect(m.exits(2, "batch", "run", "--issues", "apx", "--land", "night", "--pr"), `with other commits`)
		for token, want := range map[string]string{"": `there is no token`, "0123456789abcdef": m.TokenVariable(), m.Token(forgetest.Stranger): `write|push`} {
			m.setenv(m.TokenVariable(), token)
			m.expect(m.exits(2, "run", "--issue", issue, "--pr"), want, `!0123456789abcdef`)
		}
		m.setenv(m.TokenVariable(), m.Token(forgetest.Owner))
		m.Protect("apx/*", forgetest.Protection{RefusesPush: true})
		m.expect(m.exits(2, "run", "--issue", issue, "--pr"), `is protected`)
		m.write(".apx/runtimes.toml", "")
		m.expect(m.exits(2, "run", "--issue", issue), `only to github.com and to the hosts that you name`, `^\[forge."`+m.Host())
		if runs := m.sessions(); len(runs) > 0 {
			m.Errorf("%d runs were paid for", len(runs))
		}
	})
}

func TestAForgeThatIsAwayLosesNoWorkAndGetsNoSecondPull(t *testing.T) {
	m, hub := onGitHub(t)
	issue := m.AddIssue(forgetest.Owner, "Add", "<<touch feature>>")
	m.apx("run", "--issue", fmt.Sprint(issue), shopCheck)
	hub.SetDown(http.StatusBadGateway)
	m.expect(m.exits(1, "run", "--issue", fmt.Sprint(issue)), `502`)
	m.expect(m.exits(1, "pr", "open", "last"), `502`)
	hub.SetDown(0)
	m.DeleteIssue(issue)
	hub.LoseNextReply()
	var openers []*exec.Cmd
	for range 3 {
		cmd, _, _ := m.start("pr", "open", "last")
		openers = append(openers, cmd)
	}
	for _, cmd := range openers {
		m.check(cmd.Wait())
	}
	m.expect(m.onRemote(m.onlyPull().Branch, "git rev-list --count origin/main..HEAD"), `^1$`)
	hub.SetDown(http.StatusBadGateway)
	m.expect(m.exits(0, "pr", "list"), `as they were last seen`, `^#\d+ +open `)
}

func TestARunInTheBackgroundOpensItsPullRequest(t *testing.T) {
	m, _ := onGitHub(t)
	m.apx("run", "--issue", fmt.Sprint(m.AddIssue(forgetest.Owner, "Add", "<<until test -e ~/go; do sleep 0.05; done; touch feature>>")), "--no-sandbox", "--pr", "-b")
	m.write("go", "")
	m.await("the opener's last word", func() bool { return strings.Contains(m.shell("", "cat .apx/pulls/*.log"), " open\n") })
	m.expect(m.onlyPull().Description, `Check \| None was run`, `Sandbox \| No`)
}

func TestLargeFilesArePushedWithTheirPointers(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("git-lfs"); err != nil {
		t.Skip("needs Git LFS")
	}
	m := newMaintainer(t, forgetest.SharedGitea(t))
	m.shell("colleague", "git lfs install --skip-repo")
	m.colleaguePushes("main", "git lfs track '*.bin' >/dev/null")
	pull := m.openPull("echo payload >model.bin", "--no-sandbox")
	m.expect(m.onRemote(pull.Branch, "git show HEAD:model.bin; cat model.bin"), `^version https://git-lfs`, `^payload$`)
}
