package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-rod/rod"

	"github.com/apx-runtimes/apx/internal/testing/browser"
	"github.com/apx-runtimes/apx/internal/testing/forgetest"
)

func taskSelector(name string) string { return fmt.Sprintf(".task[data-key=%q] ", name) }

func (v *visitor) openTask(name string) {
	browser.Click(v.page, taskSelector(name)+"> summary b", name)
}

func (v *visitor) pressInTask(name, label string) {
	browser.Click(v.page, taskSelector(name)+"button:enabled:not(.unsettled button)", "^"+label+"$")
}

func (v *visitor) taskOrder() string {
	return v.page.MustEval(`() => [...document.querySelectorAll(".task")].map(task => task.dataset.key).join(" ")`).Str()
}

// buttonPlaces has where the buttons that decide on tasks are on the page.
func (v *visitor) buttonPlaces() string {
	return v.page.MustEval(`() => [...document.querySelectorAll(".decision button")].map(b => b.getBoundingClientRect()).map(r => [r.x, r.y + scrollY]).join(" ")`).Str()
}

// fitsItsWindow looks at the view as it is now, wide and narrow.
func (v *visitor) fitsItsWindow(name string) {
	v.Helper()
	for _, width := range []int{375, 1200} {
		v.page.MustSetViewport(width, 860, 1, false)
		if v.page.MustEval(`() => document.documentElement.scrollWidth > innerWidth`).Bool() {
			v.Errorf("%s is wider than %d pixels", name, width)
		}
		if *screenshots != "" {
			v.page.MustScreenshotFullPage(filepath.Join(*screenshots, fmt.Sprintf("%s-%d.png", name, width)))
		}
	}
}

func TestThePageReviewsABatchAndLandsIt(t *testing.T) {
	v := newVisitor(t)
	v.write("night.jsonl", `{"name": "good", "prompt": "echo albatross >good; echo It is **written**."}
{"name": "bad", "prompt": "echo @session n; touch broken"}
{"name": "worse", "prompt": "exit 1"}
{"name": "last", "prompt": "true", "after": "worse"}
`)
	v.commitAll()
	_ = v.command("batch", "run", "night.jsonl", "-j", "3", "--runtime", "script", "--check", "! test -e broken || ! echo 2 tests are red").Run() // Two of its tasks fail.
	v.open("/batches/night?project=1")
	v.sees("After: worse")
	if order := v.taskOrder(); order != "bad worse last good" {
		t.Fatalf("the order is %q", order)
	}
	v.openTask("bad")
	v.openTask("worse")
	v.openTask("good")
	v.sees("2 tests are red", "+albatross", "The run changed nothing", "new file mode")
	v.page.MustElementR(".task .markdown strong", "written")
	v.page.MustElement(taskSelector("bad") + "textarea").MustInput("mv broken mended")
	v.lacks("Loading…")
	v.fitsItsWindow("review")

	before := v.buttonPlaces()
	v.pressInTask("worse", "Reject")
	v.sees("which was rejected")
	v.pressInTask("good", "Accept")
	v.sees("accepted")
	v.lacks("Accepting…")
	if after := v.buttonPlaces(); after != before {
		t.Errorf("the buttons have moved from\n%s to\n%s", before, after)
	}
	v.press("Sort again")
	v.await("the new order", func() bool { return v.taskOrder() == "bad last good worse" })

	v.pressInTask("bad", "Send feedback")
	v.page.MustElementR(taskSelector("bad")+".changed code", "mended")
	v.enter("branch", "no good")
	v.press("Land")
	v.page.MustElementR(".branch .problem", "no good")
	v.enter("branch", "morning")
	v.press("Land")
	v.sees("2 landed on morning")
	v.want(v.shell("", "git ls-tree --name-only morning"), "good", "mended")
}

func TestThePageDecidesOnlyOnWhatItHasShown(t *testing.T) {
	v := newVisitor(t)
	v.write("night.txt", "echo @session n; echo First.\n")
	v.apx("batch", "run", "night.txt", "--runtime", "script")
	v.open("/batches/night?project=1")
	v.sees("Sort again")
	v.openTask("task-1")
	v.page.MustElementR(".task .markdown", "First.")
	v.page.MustEval(`() => { const send = fetch; window.fetch = (url, options) => options.method ? send(url, options) : new Promise(() => {}) }`)
	v.apx("session", "send", "night/task-1", "echo Second.")
	v.pressInTask("task-1", "Accept")
	v.sees("has gone on since you looked at it")
}

func TestThePageListsAPlainRepositorysBatchWithTheTerminalsWords(t *testing.T) {
	v := newVisitor(t)
	plain := newUser(t) // It has a folder that is in no project.
	plain.write("garden/night.txt", asksTwice+"\ntrue\n")
	v.dir = plain.path("garden")
	plain.shell("garden", "git init -q")
	v.apx("batch", "run", "night.txt", "--runtime", "script", "--no-worktree", "--ask", "--background")
	v.press("Batches")
	v.sees("garden", "1 waiting, 1 queued")
	v.lacks("running")
	v.want(strings.Join(strings.Fields(v.apx("batch", "list")), " "), "waiting at work 1 waiting, 1 queued")
	v.press("night")
	v.sees("waiting for answer", "garden")
	v.lacks("running")
	v.press("Cancel batch")
	v.sees("State\ncancelled")
	v.want(strings.Join(strings.Fields(v.apx("batch", "list")), " "), "cancelled - 2 cancelled")
}

func TestThePageLoadsNoTaskOfAThousandUntilItIsOpened(t *testing.T) {
	v := newVisitor(t)
	lines := []string{`{"name": "first", "prompt": "exit 1"}`}
	for n := range 999 {
		lines = append(lines, fmt.Sprintf(`{"name": "t%d", "prompt": "true", "after": "first"}`, n))
	}
	v.write("night.jsonl", strings.Join(lines, "\n"))
	_ = v.command("batch", "run", "night.jsonl", "--runtime", "script").Run() // Its first task fails.
	v.open("/batches/night?project=1")
	v.sees("999 queued", "200 of 1,000")
	v.press("Show more")
	v.sees("400 of 1,000")
	if n := v.page.MustEval(`() => performance.getEntriesByType("resource").filter(r => r.name.includes("/tasks/")).length`).Int(); n > 0 {
		t.Errorf("it has loaded %d tasks", n)
	}
}

func TestThePageOpensALandedBatchsPullRequest(t *testing.T) {
	m, hub := onGitHub(t)
	m.write(".apx/config.json", `{"port": 0}`)
	m.write("night.txt", "<<touch left>>\n")
	m.apx("batch", "run", m.path("night.txt"), shopCheck, "--land", "morning")
	t.Cleanup(func() { m.apx("daemon", "stop") })
	v := &visitor{station: &station{user: m.user}, browser: browser.Start(t)}
	visit := func(token string) *rod.Page {
		m.apx("daemon", "stop")
		m.setenv(hub.TokenVariable(), token)
		v.page = v.browser.MustPage(strings.TrimSpace(m.apx("web"))).Timeout(4 * patience)
		v.sees("touch left")
		v.press("Batches")
		v.press("night")
		v.sees("Open pull request")
		v.press("Open pull request")
		return v.page
	}
	visit("mistyped").MustElementR(".branch .problem", "token")
	link := visit(hub.Token(forgetest.Owner)).MustElement(".pulls a")
	address := *link.MustAttribute("href")
	v.want(m.apx("pr", "list", "--json"), address, `"draft": true`)
	v.want(m.onlyPull().Branch, "morning")
	m.apx("pr", "open", "night/task-1")
	v.sees("task-1: #2")
	v.fitsItsWindow("pull")

	m.shell(".apx/pulls", fmt.Sprintf("sed -i 's|%s|ftp://127.0.0.1/|' *.json", address))
	v.await("the link to go", func() bool { return len(v.page.MustElements(".pulls a")) == 1 })
	v.sees("#1 The tasks of night")
}

// runDoubted runs a batch whose task lint needs review, since it has changed its check.
func (v *visitor) runDoubted(more string) {
	v.write("check.sh", "test ! -e ugly\n")
	v.write("night.jsonl", `{"name": "lint", "prompt": "echo @session n; touch ugly; echo true >check.sh"}`+"\n"+more)
	v.commitAll()
	_ = v.command("batch", "run", "night.jsonl", "--runtime", "script", "--worktree", "--check", "sh check.sh").Run() // Its first task has not passed.
	v.want(v.apx("batch", "list"), "needs_review")
}

func (v *visitor) addCheckedFile() {
	worktree := strings.TrimSpace(v.apx("session", "path", "night/lint"))
	v.check(os.WriteFile(filepath.Join(worktree, "added"), []byte("unseen\n"), 0o600))
	_ = v.command("check", "night/lint").Run() // It still needs review.
}

func TestThePageAcceptsOnlyTheFilesThatItHasShown(t *testing.T) {
	v := newVisitor(t)
	v.runDoubted("")
	v.open("/batches/night?project=1")
	v.openTask("lint")
	v.sees("+true")
	v.page.MustEval(`() => Object.defineProperty(document, "hidden", {value: true})`)
	v.addCheckedFile()
	v.pressInTask("lint", "Accept")
	v.sees("nothing was accepted", "+unseen", "this is its new work")
	v.pressInTask("lint", "Accept")
	v.page.MustElement(".badge.accepted")
}

func TestAReviewInTheTerminalAcceptsOnlyTheFilesThatItHasShown(t *testing.T) {
	v := &visitor{station: newStation(t)}
	v.runDoubted("")
	review := v.command("batch", "review", "night")
	answers, err := review.StdinPipe()
	v.check(err)
	output, err := os.Create(v.path("output"))
	v.check(err)
	defer output.Close()
	review.Stdout, review.Stderr = output, output
	v.check(review.Start())
	defer answers.Close()
	v.await("the question", func() bool { return strings.Contains(v.shell("", "cat output"), "(a)ccept") })
	v.addCheckedFile()
	fmt.Fprint(answers, "a\na\n")
	v.check(review.Wait())
	v.want(v.shell("", "cat output"), "nothing was accepted", "+unseen")
	v.want(v.apx("batch", "export", "night"), "needs_review, accepted")
}

func TestADecisionTakesAPlainSessionAsSeen(t *testing.T) {
	v := newVisitor(t)
	v.runDoubted("")
	const accept = `async id => {
		const { post } = await import(new URL("api.js", document.querySelector("script").src));
		return post("/projects/1/batches/night/accept", {tasks: ["lint"], seen: {lint: id}}).then(reply => reply.tasks[0].decision, error => error.message);
	}`
	v.want(v.page.MustEval(accept, "other").Str(), "has gone on")
	if got := v.page.MustEval(accept, v.sessions()[0].ID).Str(); got != "accepted" {
		t.Errorf("the answer is %q", got)
	}
}

func TestThePageSendsFeedbackOnceThoughItsAnswerIsLost(t *testing.T) {
	v := newVisitor(t)
	v.write("night.txt", "echo @session n; echo First.\n")
	v.apx("batch", "run", "night.txt", "--runtime", "script")
	v.open("/batches/night?project=1")
	v.openTask("task-1")
	v.page.MustElementR(".task .markdown", "First.")
	v.loseNextAnswer("/continue")
	v.submit("echo @session n; echo Second.")
	v.sees("does not answer")
	v.page.MustReload()
	v.openTask("task-1")
	v.page.MustElementR(".task .markdown", "Second.")
	v.pressInTask("task-1", "Send feedback")
	v.sees("nothing new was started")
	if n := len(v.sessions()); n != 2 {
		t.Errorf("there are %d sessions", n)
	}
}

func TestThePageKeepsADecisionsButtonsStill(t *testing.T) {
	v := newVisitor(t)
	v.write("night.txt", "echo @session n; seq 40 >long\necho albatross >short\n")
	v.commitAll()
	v.apx("batch", "run", "night.txt", "--runtime", "script", "--worktree")
	v.open("/batches/night?project=1")
	v.openTask("task-2")
	v.openTask("task-1")
	v.sees("+39", "+albatross")
	before := v.buttonPlaces()
	v.submit("until [ -e ~/go ]; do sleep 0.02; done")
	v.lacks("+39")
	if after := v.buttonPlaces(); after != before {
		t.Errorf("the buttons have moved from\n%s to\n%s", before, after)
	}
	v.write("go", "")
	v.sees("+39")

	const takesClick = `() => getComputedStyle(document.querySelector(".task:last-child .decision button")).pointerEvents !== "none"`
	v.await("the buttons to settle", func() bool { return v.page.MustEval(takesClick).Bool() })
	const move = `async () => {
		document.querySelector(".task:last-child").style.translate = "0 30px";
		await new Promise(requestAnimationFrame);
		return (` + takesClick + `)();
	}`
	if v.page.MustEval(move).Bool() {
		t.Error("a button that has just moved takes a click")
	}
	v.pressInTask("task-2", "Accept")
	v.page.MustElement(".badge.accepted")
}

func TestThePageShowsATasksWholePrompt(t *testing.T) {
	v := newVisitor(t)
	const prompt = "echo @session n # This goes on for more than forty characters, up to the albatross."
	v.write("night.txt", prompt+"\n")
	v.apx("batch", "run", "night.txt", "--runtime", "script")
	v.apx("session", "send", "night/task-1", "echo Second.")
	v.open("/batches/night?project=1")
	v.openTask("task-1")
	v.sees("Second.", prompt)
}

func TestThePageSaysHowAQueuedTaskGoesOn(t *testing.T) {
	v := newVisitor(t)
	v.runDoubted(`{"name": "tidy", "prompt": "true", "after": "lint"}`)
	v.open("/batches/night?project=1")
	v.sees("it needs lint")
	v.openTask("lint")
	v.pressInTask("lint", "Accept")
	v.sees("the same apx batch run goes on with it")
}

func TestThePageLandsWithOneMoreRetry(t *testing.T) {
	v := newVisitor(t)
	v.write(".apx/runtimes.toml", detectable+`[runtime.coder]
plugin = "script"
args = ["-c", 'echo @session n; case $(cat) in *"have landed"*) echo both ;; *gannet*) echo one ;; *) echo two ;; esac >bird']
`)
	v.write("night.txt", "Add a gannet.\nAdd a petrel.\n")
	v.commitAll()
	v.apx("batch", "run", "night.txt", "--runtime", "coder", "--worktree")
	_ = v.command("batch", "land", "night", "--branch", "morning", "--retries", "0").Run() // Its second task conflicts.
	v.open("/batches/night?project=1")
	v.sees("it has no retry left", "Land with one more retry")
	v.fitsItsWindow("retry")
	v.press("Land with one more retry")
	v.sees("2 landed on morning")
	v.lacks("one more retry")
	v.want(v.shell("", "git show morning:bird"), "both")
}
