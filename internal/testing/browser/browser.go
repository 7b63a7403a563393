// Package browser drives a headless Chromium for the tests of the web page.
package browser

import (
	"os"
	"os/exec"
	"runtime/debug"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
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
func Press(page *rod.Page, label string) { Click(page, "a, button", "^"+label+"$") }

// Click clicks, with the mouse, the element whose text matches a pattern. The page may replace or move that element at any moment,
// and rod would then miss it or wait for it for ever. So this looks for it again until the page has had the click.
func Click(page *rod.Page, selector, pattern string) {
	const listen = `(selector, pattern) => {
		window.isDone = false;
		window.removeEventListener("click", window.noteClick, true);
		window.noteClick = ({target}) => {
			const clicked = target.closest(selector);
			if (clicked && new RegExp(pattern).test(clicked.innerText)) window.isDone = (` + leaving + `)(clicked.hash);
		};
		window.addEventListener("click", window.noteClick, true);
	}`
	page.MustEval(listen, selector, pattern)
	for patience := 2 * time.Second; !page.MustEval(`() => window.isDone`).Bool(); patience *= 2 {
		_ = page.MustElementR(selector, pattern).Timeout(patience).Click(proto.InputMouseButtonLeft, 1)
	}
}

// Open goes to a view by its address, such as /sessions.
func Open(page *rod.Page, place string) {
	page.MustEval(`place => { const left = (`+leaving+`)("#" + place); location.hash = place; return left }`, place)
}

// leaving is called just before the page goes to a fragment, if any. It gives true once the page has taken down the view that it showed.
// The page hears of a new address a moment late, and a control that a test finds in that moment is the old view's.
const leaving = `fragment => !fragment || new URL(fragment, location.href).hash === location.hash ||
	new Promise(resolve => addEventListener("hashchange", () => resolve(true), {once: true}))`
