// Package browser drives a headless Chromium for the tests of the web page.
package browser

import (
	"os"
	"os/exec"
	"runtime/debug"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
)

// Start launches a Chromium that reaches only 127.0.0.1, and ends it with the test.
// A step that fails in it fails the test, with the stack that shows which step it was.
func Start(t *testing.T) *rod.Browser {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("needs chromium on PATH")
	} else if err != nil {
		t.Fatal(err)
	}
	// Leakless would run a helper program of the library's own.
	starter := launcher.New().Bin(chromium).Leakless(false).NoSandbox(os.Geteuid() == 0).
		Set("disable-gpu").Set("disable-quic").Set("disable-component-update").Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1").
		Env(append(os.Environ(), "HOME="+t.TempDir())...)
	control, err := starter.Launch()
	if err != nil {
		t.Fatal(err)
	}
	browser := rod.New().ControlURL(control).NoDefaultDevice().WithPanic(func(cause any) { t.Fatalf("%v\n%s", cause, debug.Stack()) }).MustConnect()
	t.Cleanup(func() {
		_ = browser.Close() // Its connection may break first.
		starter.Cleanup()
	})
	return browser
}

// Press clicks the link or the button with that label.
func Press(page *rod.Page, label string) {
	control := page.MustElementR("a, button", "^"+label+"$")
	leaveFor(page, control.MustEval(`() => this.hash ?? ""`).Str(), func() { control.MustClick() })
}

// Open goes to a view by its address, such as /sessions.
func Open(page *rod.Page, place string) {
	leaveFor(page, "#"+place, func() { page.MustEval(`place => { location.hash = place }`, place) })
}

// leaveFor takes a step that leads to that fragment, and returns once the page has taken down the view that it showed.
// The browser tells the page of a new address a moment after the step. A control that a test finds in that moment
// is the old view's, and rod would wait for ever for it to become visible.
func leaveFor(page *rod.Page, fragment string, step func()) {
	page.MustEval(`fragment => {
		const stays = !fragment || new URL(fragment, location.href).hash === location.hash;
		window.hasLeft = stays || new Promise(resolve => addEventListener("hashchange", () => resolve(true), {once: true}));
	}`, fragment)
	step()
	page.MustEval(`() => window.hasLeft`)
}
