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
	sees := func(selector, phrase string) {
		t.Helper()
		const shows = `(selector, phrase) => [...document.querySelectorAll(selector)].some(e => e.innerText.includes(phrase))`
		if !eventually(func() bool { return page.MustEval(shows, selector, phrase).Bool() }) {
			t.Fatalf("no %s has %q:\n%s", selector, phrase, page.MustElement("body").MustText())
		}
	}

	sees("main", "There are no sessions yet")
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
