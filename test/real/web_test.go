//go:build real

package real

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod"

	"github.com/apx-runtimes/apx/internal/testing/browser"
)

// openPage starts the daemon, and returns its page in a Chromium that is signed in.
func (w *world) openPage() *rod.Page {
	w.setenv("APX_PORT=0")
	link := strings.TrimSpace(w.succeed("", "apx", "web", "--no-open").stdout)
	return browser.Start(w.t).MustPage(link).Timeout(5 * time.Minute)
}

// seerOf returns a function that waits until an element of the page has a phrase.
func (w *world) seerOf(page *rod.Page) func(selector, phrase string) {
	const shows = `(selector, phrase) => [...document.querySelectorAll(selector)].some(e => e.innerText.includes(phrase))`
	return func(selector, phrase string) {
		w.t.Helper()
		if !eventually(func() bool { return page.MustEval(shows, selector, phrase).Bool() }) {
			w.t.Fatalf("no %s has %q:\n%s", selector, phrase, page.MustElement("body").MustText())
		}
	}
}

func TestThePageTakesARunThroughAFailedCheckAndARetryToABranch(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("~/.apx/runtimes.toml", "default_runtime = 'claude-code'\n"+w.read("~/.apx/runtimes.toml")+
		"\n[project.'~/project']\ncheck = 'grep -qx hello greeting || { echo FAIL: the greeting is misspelt; exit 1; }'\n")
	w.model.Rewrite(func(prompt string) string {
		if strings.Contains(prompt, "FAIL: the greeting is misspelt") && !strings.Contains(prompt, "Write a greeting") {
			return "<<shell echo hello | tee greeting>><<say It is spelt right now.>>"
		}
		return prompt
	})
	page := w.openPage()
	defer w.succeed("", "apx", "daemon", "stop")
	sees := w.seerOf(page)

	sees("main", "There are no runs yet")
	browser.Press(page, "New run")
	sees("[name=runtime]", "Default (claude-code)")
	page.MustElement("[name=permission]").MustSelect("full")
	page.MustElement("[name=worktree]").MustClick()
	sees(".outlook", "grep -qx hello greeting")
	page.MustElement("[name=prompt]").MustInput("Write a greeting. <<shell echo helo | tee greeting>>")
	browser.Press(page, "Start run")
	sees("h1", "check failed")
	sees("main", "FAIL: the greeting is misspelt")

	browser.Press(page, "Retry")
	sees("h1", "passed")
	sees(".markdown", "It is spelt right now.")
	browser.Click(page, "summary", "^Apply to a branch$")
	page.MustElement("[name=branch]").MustInput("greeting")
	browser.Press(page, "Create branch")
	if !eventually(func() bool { return w.exec("", "git", "show", "refs/heads/greeting:greeting").stdout == "hello\n" }) {
		t.Fatalf("the branch lacks the work:\n%s", page.MustElement("body").MustText())
	}
	if changed := w.succeed("", "git", "status", "--porcelain").stdout; changed != "" || len(w.attempts()) != 2 {
		t.Errorf("after %d attempts, the checkout has %q", len(w.attempts()), changed)
	}
}

func TestThePageStartsFollowsUpHandsOffAndCancels(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	page := w.openPage()
	defer w.succeed("", "apx", "daemon", "stop")
	press := func(label string) { browser.Press(page, label) }
	send := func(runtime, prompt, button string) {
		page.MustElementR("[name=runtime] option", "^"+regexp.QuoteMeta(runtime))
		page.MustElement("[name=runtime]").MustSelect(runtime)
		page.MustElement("[name=prompt]").MustInput(w.expand(prompt))
		press(button)
	}
	sees := w.seerOf(page)

	sees("main", "There are no runs yet")
	press("New run")
	page.MustElement("[name=agent]").MustSelect("reviewer")
	send("claude-code", "Remember the albatross. <<write {project}/log.txt seen>><<say Noted the **seabird**.>>", "Start run")
	sees(".markdown strong", "seabird")
	sees(".timeline", "log.txt")
	wantAll(t, "log.txt", w.read("log.txt"), "seen")

	send("claude-code (same session)", "Which bird? <<say The big one.>>", "Send")
	sees(".markdown", "The big one.")
	sees(".chain", "follow-up on claude-code")
	wantAll(t, "the follow-up's request", w.lastRequest().Text(), agentPrompt, "Remember the albatross")

	send("codex (hand off)", "Take it from here. <<hang>>", "Send")
	sees(".chain", "hand-off on codex")
	if !eventually(func() bool { return w.modelSaw("Take it from here.") }) {
		t.Fatal("codex never asked the model")
	}
	wantAll(t, "the hand-off's request", w.lastRequest().Text(), "The big one.")
	press("Cancel run")
	sees("h1", "cancelled")
	if !eventually(func() bool { return !strings.Contains(strings.Join(w.processes(), "\n"), "codex") }) {
		t.Errorf("still running: %q", w.processes())
	}
}
