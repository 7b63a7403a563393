package main

import (
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/proto"
)

// shows waits until the heading gives the run this outcome.
func (v *visitor) shows(outcome string) {
	v.Helper()
	if !eventually(func() bool {
		return v.page.MustEval(`() => document.querySelector("h1 .badge")?.innerText`).Str() == outcome
	}) {
		v.Fatalf("the run is not shown as %q:\n%s", outcome, v.text())
	}
}

func (v *visitor) awaitTitle(start string) {
	v.Helper()
	v.await("the title "+start, func() bool { return strings.HasPrefix(v.page.MustEval(`() => document.title`).Str(), start) })
}

func TestThePageFollowsARunThroughItsAttempts(t *testing.T) {
	v := newVisitor(t)
	v.trackTextFiles()
	v.write("work.sh", `echo @session n; cat >/dev/null
if [ -e b.txt ]; then echo broken >b.txt; echo Third reply
elif [ -e a.txt ]; then echo good >b.txt; echo Second reply
else echo @tool shell begin; until [ -e ~/go ]; do sleep 0.02; done; echo one >a.txt; echo First reply; fi`)
	v.write(".apx/runtimes.toml", detectable+"[runtime.worker]\nplugin = 'script'\nargs = ['"+v.path("work.sh")+"']\n")
	v.background("--runtime", "worker", "--worktree", "--check", "grep good b.txt || { echo it is red; false; }", "--retries", "1", "Mend the till")
	first := v.sessions()[0].ID
	v.sees("shellbegin")
	v.enter("prompt", "half a thought")
	v.write("go", "")
	v.sees("Second reply", "THE CHECK PASSED", "Mend the till", "+good")
	v.shows("passed")
	v.lacks("it is red")

	v.open("/sessions/" + v.sessions()[0].ID)
	v.sees("Second reply", "Mend the till")
	if draft := v.valueOf("prompt"); draft != "half a thought" {
		t.Errorf("the draft became %q", draft)
	}
	v.unfold(first)
	v.sees("First reply", "it is red", "shellbegin")

	v.open("/sessions/" + first)
	v.sees("Second reply")
	_ = v.command("session", "send", first, "--retries", "0", "Break it").Run() // Its check fails.
	v.sees("Third reply", "THE CHECK FAILED", "Break it")
	v.shows("check failed")
	v.lacks("THE CHECK PASSED")
}

func TestThePageLinksOnlyAnIssueOnTheWeb(t *testing.T) {
	v := newVisitor(t)
	for id, issue := range map[string]string{"00000000000a": "https://example.com/issues/7", "00000000000b": "javascript:void(0)"} {
		v.write(".apx/projects/shop/agents/cody/sessions/2020-01-02-script-"+id+".md",
			"---\nformat: 1\nid: '"+id+"'\nruntime: script\nstatus: completed\nexit_code: 0\nstarted: 2020-01-02T12:00:00Z\nissue: '"+issue+"'\n---\n")
		v.open("/sessions/" + id)
		v.sees(issue)
		if isLink := v.page.MustHas(`a[href="` + issue + `"]`); isLink != strings.HasPrefix(issue, "https:") {
			t.Errorf("%s is a link: %t", issue, isLink)
		}
	}
}

func TestThePageLetsNoClickReachAnotherQuestion(t *testing.T) {
	v := newVisitor(t)
	v.background("--runtime", "script", "--ask", `echo @session n; echo "@ask a full git status"; echo "@ask b full rm -rf data"; read first; read second; echo "$first, $second" >answers`)
	id := v.sessions()[0].ID
	v.sees("git status", "rm -rf data")
	questions := v.questions()
	// A message that waits for its turn must not hide the questions of the turn before it.
	v.apx("session", "send", id, "--queue", "--background", "echo Later")
	v.sees("waiting for slot")
	const allow = ".asking:not(.unsettled) .primary"
	v.page.MustElement(allow).MustHover()

	v.apx("session", "answer", id, "deny", "--question", questions[0].ID)
	v.await("one question", func() bool { return len(v.page.MustElements(".asking")) == 1 })
	v.page.MustElement(allow)
	v.check(v.page.Mouse.Click(proto.InputMouseButtonLeft, 1))

	// Whatever else moves a question, it takes no click until it has stood still.
	const isHitOnceMoved = `async () => {
		document.querySelector("main").style.paddingTop = "3rem";
		await new Promise(requestAnimationFrame);
		const button = document.querySelector(".asking .primary"), {x, y} = button?.getBoundingClientRect() ?? {};
		return !button || document.elementFromPoint(x + 9, y + 9) === button;
	}`
	if v.page.MustEval(isHitOnceMoved).Bool() {
		t.Fatalf("a question took a click that was not meant for it:\n%s", v.text())
	}
	v.press("Deny")
	v.await("the answers", func() bool { return v.read("answers") != "" })
	v.want(v.read("answers"), "deny a, deny b")
}

func TestThePageTellsOfAQuestionInItsTitle(t *testing.T) {
	v := newVisitor(t)
	v.background("--runtime", "script", "--ask", "--name", "Deploy", waitsForGo+`echo "@ask a full make"; read answer`)
	v.awaitTitle("Deploy")
	v.page.MustEval(`() => Object.defineProperty(document, "hidden", {value: true}) && null`)
	v.write("go", "")
	v.awaitTitle("(waiting for answer) Deploy")
	v.press("Allow")
	v.awaitTitle("Deploy")
}

func TestThePageKeepsARefusedApplyInSight(t *testing.T) {
	v := newVisitor(t)
	v.trackTextFiles()
	v.write("a.txt", "not committed\n")
	v.background("--runtime", "script", "--worktree", "echo @session n; echo more >>a.txt")
	v.awaitEnd(1)
	v.sees("+more")
	v.page.MustEval(`() => {
		const send = fetch;
		window.fetch = async (path, options) => {
			const response = await send(path, options);
			if (path.endsWith("/apply")) window.applyStatus = response.status;
			return response;
		};
	}`)
	v.unfold("Apply to a branch")
	v.enter("branch", "from-page")
	v.press("Create branch")
	v.sees("no branch was made")
	if status := v.page.MustEval(`() => applyStatus`).Int(); status != 409 || strings.Contains(v.text(), "--branch") {
		t.Errorf("status %d:\n%s", status, v.text())
	}
	v.apx("session", "send", "last", "echo later >b.txt")
	v.sees("+later", "no branch was made")
}

func TestThePageOffersOnlyARetryThatCanWork(t *testing.T) {
	v := newVisitor(t)
	v.write("gone/file", "")
	_ = v.command("run", "--runtime", "script", "--cwd", "gone", "exit 3").Run()
	v.open("/sessions/" + v.sessions()[0].ID)
	v.sees("Retry")
	v.shell(".", "rm -r gone")
	v.sees("It cannot be retried")
	if v.page.MustHasR("button", "^Retry$") {
		t.Error("it offers a retry that would be refused")
	}
}

func TestThePageGivesAdviceThatCanBeFollowed(t *testing.T) {
	v := newVisitor(t)
	_ = v.command("run", "--runtime", "script", "--timeout", "1", "sleep 300").Run()
	id := v.sessions()[0].ID
	v.open("/sessions/" + id)
	v.sees("give it longer with apx session retry " + id + " --timeout DURATION")
	v.page.MustElementR(".problem code", "^apx session retry")

	v.choose("permission", "read-only")
	v.unfold("Options")
	v.enter("allow", "make")
	v.submit("true")
	v.sees("“Allowed commands” and “MCP servers” run programs")
}

func TestThePageAndTheTerminalBlameAWrongBinary(t *testing.T) {
	v := newVisitor(t)
	v.write(".apx/runtimes.toml", "[runtime.script]\nbinary = '/nowhere/sh'\n")
	for _, args := range [][]string{{"run", "--runtime", "script", "true"}, {"doctor", "--runtime", "script"}, {"env", "detect"}} {
		if said, _ := v.command(args...).CombinedOutput(); !strings.Contains(string(said), "correct its binary in") || strings.Contains(string(said), "install it") {
			t.Errorf("apx %s said:\n%s", args, said)
		}
	}
	v.press("Runtimes")
	v.sees("correct its binary in")
	v.lacks("get a shell")
}
