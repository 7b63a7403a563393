package main

import (
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/proto"

	"github.com/apx-runtimes/apx/internal/testing/browser"
)

func (v *visitor) lacks(phrase string) {
	v.Helper()
	if !eventually(func() bool { return !strings.Contains(v.text(), phrase) }) {
		v.Fatalf("%q is still on the page:\n%s", phrase, v.text())
	}
}

// enter replaces the text of a field.
func (v *visitor) enter(name, text string) {
	v.page.MustElement("[name=" + name + "]").MustSelectAllText().MustInput(text)
}

func (v *visitor) valueOf(name string) string {
	return v.page.MustElement("[name=" + name + "]").MustProperty("value").Str()
}

func (v *visitor) unfold(summary string) { browser.Click(v.page, "summary", summary) }

// awaitEnd waits until the page knows that every run of the session has ended. It draws the diff anew then, with all of it folded.
func (v *visitor) awaitEnd(runs int) {
	const hasEnded = `runs => document.querySelectorAll("h1 .badge:is(.done, .completed), .chain li:not(:first-child) .badge:is(.done, .completed)").length === runs && !document.querySelector("button.danger")`
	v.await("the end of the run", func() bool { return v.page.MustEval(hasEnded, runs).Bool() })
}

func (v *visitor) doubleClick(label string) {
	v.press(label)
	v.check(v.page.Mouse.Click(proto.InputMouseButtonLeft, 2))
}

// background starts a run from a terminal, and opens its session.
func (v *visitor) background(args ...string) {
	id := strings.TrimSpace(v.apx(append([]string{"run", "--background"}, args...)...))
	v.open("/sessions/" + id)
}

func TestThePageTakesOptionsAnswersAndKeepsDrafts(t *testing.T) {
	v := newVisitor(t)
	v.write(".apc/agents/cody.md", "---\nskills: [absent]\n---\nBe brief.")
	v.check(proto.NetworkEnable{}.Call(v.page))
	v.check(proto.NetworkSetBlockedURLs{Urls: []string{"*/agents"}}.Call(v.page)) //nolint:staticcheck // every Chromium has this form
	v.press("New run")
	v.sees("Load again")
	v.submit(`echo @session n; echo @totals 1 1 0.25; echo "$SCRIPT_OPTIONS" >options; ` + asksTwice)
	v.sees("nothing was started")
	v.check(proto.NetworkDisable{}.Call(v.page))
	v.press("Load again")
	v.lacks("Load again")
	v.choose("agent", "cody")
	v.choose("runtime", "script")
	v.unfold("Options")
	v.enter("name", "Deploy <b>it</b>")
	v.enter("labels", "team=web\nurgent=yes")
	v.enter("max_turns", "many")
	v.choose("ask", "yes")

	v.press("Usage")
	v.sees("There were no runs")
	v.press("New run")
	v.press("Start run")
	v.sees("Most turns must be a number")
	v.enter("max_turns", "7")
	v.enter("model", "large")
	v.press("Start run")
	v.sees("Deploy <b>it</b>", "team=web, urgent=yes", `Warning: the skill "absent"`, "IT ASKS TO USE")
	v.press("Allow")
	v.page.MustElementR(".asking pre", "make clean")
	// A double click whose second half reaches the next question must not answer it.
	v.page.MustElement(".asking .primary").MustEval(`() => this.dispatchEvent(new MouseEvent("click", {detail: 2}))`)
	v.press("Deny")
	v.sees("allow a, deny b", "deny, by a sign-in")
	v.lacks("IT ASKS TO USE")
	v.want(v.read("options"), "large", "7")
	first := v.sessions()[0].ID

	v.unfold("Options")
	v.enter("name", "-")
	v.enter("labels", "urgent=")
	v.enter("prompt", "echo @tool shell "+strings.Repeat("x", 450)+" the-end; "+waitsForGo)
	v.page.MustReload()
	v.press("Send")
	v.sees("follow-up on script", "xxx… Show all")
	v.lacks("urgent")
	v.lacks("Deploy")
	v.press("Show all")
	v.page.MustElementR(".timeline", "the-end")
	v.unfold(first)
	v.sees("allow a, deny b", "running")
	v.write("go", "")
	v.lacks("running")
	v.sees("Total cost: $0.2500 + 1 unknown")
	if draft := v.valueOf("prompt"); draft != "" {
		t.Errorf("a message that was sent is still a draft: %q", draft)
	}
}

func TestThePageTellsAllOfASession(t *testing.T) {
	v := newVisitor(t)
	v.write(".apx/runtimes.toml", detectable+"[runtime.old]\nplugin = 'script'\n[runtime.gone]\nplugin = 'script'\nbinary = 'gone'\n")
	v.apx("run", "--runtime", "old", `apx session close --result shipped >closed; echo '**Bold**'; echo @fail rate_limit spent`)
	v.sees("1 warning")
	v.write(".apx/runtimes.toml", detectable+"[runtime.gone]\nplugin = 'script'\nbinary = 'gone'\n")
	v.press(v.sessions()[0].ID)
	v.sees("Warning: the session had been closed", "finds no runtime old")
	offered := v.page.MustElement("[name=runtime]").MustEval(`() => [...this.options].map(o => (o.selected ? "*" : "") + o.text).join()`).Str()
	if offered != "*old (same session),echo (hand off),script (hand off)" {
		t.Errorf("it offers %s", offered)
	}
	v.press("Show raw")
	v.page.MustElementR(".rendered", `\*\*Bold\*\*`)
	v.press("Show formatted")
	v.page.MustElementR(".rendered", `^Bold`)

	v.write(".apx/projects/shop/agents/cody/sessions/2020-01-02-script-00000000000a.md", "---\nformat: 1\nid: '00000000000a'\nruntime: script\nstatus: completed\nexit_code: 0\n"+
		"started: 2020-01-02T12:00:00Z\nfiles: [src/parser.go]\ncommit: 0123456789abcdef\nuser: ada\nhost: laptop\npermission: edit\ndenied: [make]\n---\n")
	v.open("/sessions/00000000000a")
	v.sees("ada on laptop", "0123456789ab", "allowed commands among its options")
	v.press("src/parser.go")
	v.sees("Changed file", "00000000000a")
	v.lacks("shipped")

	v.background("--runtime", "script", "trap 'echo yes >told' TERM; echo @tool shell deaf; "+waitsForGo)
	v.sees("shelldeaf")
	v.press("Cancel run")
	v.sees("Cancelling…")
	// The page says that before the daemon has heard, and a run that ends first has completed.
	v.await("the signal", func() bool { return v.read("told") != "" })
	v.write("go", "")
	v.sees("cancelled")
}

func TestThePageShowsADiffByFileAndAppliesIt(t *testing.T) {
	v := newVisitor(t)
	v.write(".gitignore", "*\n!*.txt\n")
	v.shell(".", "echo one >a.txt; git init -q; git config user.name T; git config user.email t@example.com; git add -f a.txt .gitignore; git commit -qm Start")
	v.background("--runtime", "script", "--worktree", "echo @session n; seq 900000 >'[a].txt'; echo two >a.txt; echo small >z.txt")
	v.awaitEnd(1)
	v.sees("over 4 MiB", "+two", "+small", "3 files to bring")
	v.unfold(`\[a\].txt`)
	v.sees("This is a part")
	if lines := v.page.MustEval(`() => document.querySelectorAll(".diff span").length`).Int(); lines > 2100 {
		t.Errorf("it drew %d lines", lines)
	}

	v.unfold("Apply to a branch")
	v.enter("branch", "from-page")
	v.press("Create branch")
	v.sees("The branch from-page has it", "It has been put on a branch")
	v.want(v.shell(".", "git show from-page:a.txt; cat a.txt"), "two\none")

	v.write("a.txt", "mine\n")
	v.press("Apply")
	v.sees("nothing was applied")
	v.press("Apply with conflict markers")
	v.sees("conflicts for you to resolve", "All of it has been applied")
	v.want(v.read("a.txt"), "<<<<<<<", "mine", "two")

	v.submit("echo more >>z.txt")
	v.awaitEnd(2)
	v.sees("1 file to bring")
	if applied := len(v.page.MustElements(".changed .applied")); applied != 2 {
		t.Errorf("%d files are marked as applied", applied)
	}
	v.press("Apply")
	v.sees("Applied: 1 file changed")
	v.want(v.read("z.txt"), "small\nmore")

	// Apply would bring what a follow-up from elsewhere has changed, so the diff must show it.
	v.apx("session", "send", "last", `printf 'one\rindex hidden\n' >b.txt; for n in $(seq 520); do echo $n >n$n.txt; done`)
	v.awaitEnd(3)
	v.sees("has changed since this page", "521 files to bring", "+one␍index hidden")
	v.lacks("n500.txt+1")
	v.unfold("504 more files")
	v.sees("n500.txt+1", "has 24 more files")
}

func TestThePageAppliesOnlyWhatItHasShown(t *testing.T) {
	v := newVisitor(t)
	v.trackTextFiles()
	v.apx("run", "--runtime", "script", "--worktree", "echo shown >a.txt; seq 300 >long.txt")
	v.open("/sessions/" + v.sessions()[0].ID)
	v.sees("+shown", "2 files to bring")
	v.lacks("has changed since")

	// A file's lines are fetched when it is opened, and must not be of another state than the list.
	v.shell(".", `cd "$HOME"/.apx/worktrees/????????????/; echo later >b.txt`)
	v.unfold("long.txt")
	v.press("Show the new diff")
	v.sees("has changed since this page", "+later", "3 files to bring")

	v.shell(".", `cd "$HOME"/.apx/worktrees/????????????/; echo unseen >c.txt`)
	v.press("Apply")
	v.sees("nothing was applied", "+unseen", "4 files to bring")
	v.shell(".", "test ! -e a.txt")

	v.press("Apply")
	v.sees("Applied: 4 files changed")
}
