package main

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"

	"github.com/apx-runtimes/apx/internal/testing/browser"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of every view of the web page")

var lag = flag.Duration("lag", 0, "hold up each of the web page's requests, and each answer, by a random time of up to this")

// lagging brings out a test that takes what the page shows at once for what the daemon has done.
const lagging = `{
	const send = fetch, pause = () => new Promise(resolve => setTimeout(resolve, Math.random() * %d));
	window.fetch = (...args) => pause().then(() => send(...args)).finally(pause);
}`

// detectable gives the script runtime a shell that answers --version, without which the page does not offer it.
const detectable = "[runtime.script]\nbinary = 'bash'\n"

// visitor is a station with a browser that has followed the link from `apx web`.
type visitor struct {
	*station
	browser   *rod.Browser
	page      *rod.Page
	link, url string
}

func newVisitor(t *testing.T) *visitor {
	v := &visitor{station: newStation(t), browser: browser.Start(t)}
	v.write(".apx/runtimes.toml", detectable)
	v.link = strings.TrimSpace(v.apx("web"))
	v.url, _, _ = strings.Cut(v.link, "/#")
	v.page = v.browser.MustPage().Timeout(4 * patience)
	if *lag > 0 {
		v.page.MustEvalOnNewDocument(fmt.Sprintf(lagging, lag.Milliseconds()))
	}
	v.page.MustNavigate(v.link)
	v.sees("There are no runs yet")
	return v
}

func (v *visitor) text() string { return v.page.MustEval(`() => document.body?.innerText ?? ""`).Str() }

func (v *visitor) sees(phrases ...string) {
	v.Helper()
	for _, phrase := range phrases {
		if !eventually(func() bool { return strings.Contains(v.text(), phrase) }) {
			v.Fatalf("%q is not on the page:\n%s", phrase, v.text())
		}
	}
}

func (v *visitor) open(place string) { browser.Open(v.page, place) }

func (v *visitor) press(label string) { browser.Press(v.page, label) }

func (v *visitor) choose(name, option string) {
	v.page.MustElement("select[name=" + name + "]").MustSelect(option)
}

// submit types into the page's text box and sends it by keyboard.
func (v *visitor) submit(text string) {
	v.page.MustElement("textarea").MustInput(text)
	v.page.KeyActions().Press(input.ControlLeft).Type(input.Enter).MustDo()
}

func (v *visitor) start(script string) {
	v.press("New run")
	v.sees("Permission")
	v.choose("agent", "cody")
	v.choose("runtime", "script")
	v.submit(script)
}

func TestThePageStartsWatchesFollowsUpAndCancels(t *testing.T) {
	v := newVisitor(t)
	v.start(`printf '@session n1\n@tool shell make'; echo ' test'; ` + waitsForGo + `printf '**Built.**\n@totals 1200 30 0.25\nAPC_RESULT: green\n'`)
	v.sees("running", "shellmake test", "cody")
	v.write("go", "")
	v.sees("done", "1,200 in, 30 out", "$0.2500")
	v.page.MustElementR(".markdown strong", "Built.")

	v.submit("echo @tool shell again; sleep 300")
	v.sees("follow-up on script", "shellagain")
	v.press("Cancel run")
	v.sees("cancelled: it was cancelled")

	v.press("Runs")
	v.sees("green")
	v.apx("run", "--runtime", "echo", "APC_RESULT: from a terminal")
	v.sees("from a terminal")
	v.choose("outcome", "cancelled")
	v.await("the filter", func() bool { return !strings.Contains(v.text(), "green") })
	v.press("Usage")
	v.sees("$0.2500 + 1 unknown")
	v.press("Runtimes")
	v.sees("unpinned")

	v.press("Runs")
	v.sees("green")
	v.apx("daemon", "stop")
	v.sees("The daemon does not answer")
}

func TestThePageFollowsAFallbackToItsEnd(t *testing.T) {
	v := newVisitor(t)
	v.write(".apx/runtimes.toml", "[runtime.spent]\nplugin = 'script'\nargs = ['-c', 'echo @fail rate_limit spent']\n")
	v.open("/sessions/" + strings.TrimSpace(v.apx("run", "--background", "--runtime", "spent,script", "sleep 300")))
	v.sees("fallback on script", "first run on spent (rate_limit)", "running")
	v.press("Cancel run")
	v.sees("cancelled")
}

func TestThePageChatsAndLinksToTheSession(t *testing.T) {
	v := newVisitor(t)
	v.configure(object{"super_agent": object{}})
	v.press("Chat")
	v.sees("Start over")
	v.submit(delegation("echo APC_RESULT: delegated") + "<<say All *done*.>>")
	v.sees("no model is configured")
	v.configure(object{"super_agent": object{"model": "scripted:m", "permission_mode": "automatico"}})
	v.press("Send")
	v.press("Allow")
	v.page.MustElementR(".theirs em", "done")
	v.press(v.sessions()[0].ID)
	v.sees("RESULT\n\ndelegated")
	v.press("Chat")
	v.sees("Start over")
	v.submit("<<say Again.>>")
	v.page.MustElementR(".theirs .markdown", "Again.")
	requests := v.model.Requests()
	v.want(requests[len(requests)-1].Text(), "All *done*.")
	v.await("the turn to end", func() bool { return !strings.Contains(v.text(), "Stop") })
	v.submit("<<hang>>")
	v.page.MustElementR(".mine", "<<hang>>") // Stop leaves no trace of a turn that has not begun.
	v.press("Stop")
	v.sees("Stopped.")
}

func TestThePageShowsHostileOutputAsText(t *testing.T) {
	v := newVisitor(t)
	var fetched atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetched.Add(1) }))
	defer elsewhere.Close()
	v.write("hostile", strings.ReplaceAll(`@tool <i>x</i> <img src=URL onerror="owned=1">
<script>owned=1</script>

Text <img src="URL" onerror="owned=1"> ![pixel](URL/p.png) [click](javascript:owned=1) <javascript:owned=1> <vscode://file/x> [ok](URL/"onmouseover="owned=1)

APC_RESULT: <b>bold</b>
`, "URL", elsewhere.URL))
	v.start("cat hostile # <svg onload=owned=1>")
	v.sees("<svg onload=owned=1>", "<b>bold</b>", "<i>x</i>", "[image: pixel")
	v.want(v.page.MustElement(".markdown").MustText(), "<script>owned=1</script>", `Text <img src=`)
	live := v.page.MustEval(`() => [...document.querySelectorAll("main :is(script, img, svg, [onmouseover], .markdown a:not([href^=http]))")].map(e => e.outerHTML).join() + (window.owned ?? "")`)
	if live.Str() != "" || fetched.Load() > 0 {
		t.Errorf("%s; %d requests", live, fetched.Load())
	}
	if v.page.MustEval(`url => fetch(url, {mode: "no-cors"}).then(() => true, () => false)`, elsewhere.URL).Bool() {
		t.Error("the page's policy let a request out")
	}
}

func TestAnotherSiteCanNeitherReadNorStart(t *testing.T) {
	v := newVisitor(t)
	cookies := make(chan string, 10)
	// Another port of this machine is the hardest case: for cookies it is the same site.
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { cookies <- r.Header.Get("Cookie") }))
	defer other.Close()
	read := v.browser.MustPage(other.URL+"/api/page").MustWaitLoad().MustEval(`async url => {
		await fetch(url + "/api/projects/1/runtime", {method: "POST", mode: "no-cors", credentials: "include", body: '{"runtime": "script", "prompt": "true"}'}).catch(() => {});
		return document.cookie + await fetch(url + "/api/projects", {credentials: "include"}).then(r => r.text(), () => "");
	}`, v.url)
	if read.Str() != "" || len(v.sessions()) > 0 {
		t.Errorf("it read %q, and started %d runs", read, len(v.sessions()))
	}
	request, err := http.NewRequest(http.MethodGet, v.url+"/api/projects", nil)
	v.check(err)
	request.Header.Set("Cookie", <-cookies)
	response, err := http.DefaultClient.Do(request)
	v.check(err)
	if response.Body.Close(); response.StatusCode != http.StatusUnauthorized {
		t.Errorf("the cookie alone got status %d", response.StatusCode)
	}

	v.page = v.browser.MustIncognito().MustPage(v.link)
	v.sees("This link has been used")
	v.press("Usage")
	v.sees("This browser is not signed in")
}

// writeRecords makes records as if they had been run over the last days, the newest with the result "number 0".
func (u *user) writeRecords(project string, count int, over time.Duration) {
	now := time.Now().UTC()
	for n := range count {
		id, started := fmt.Sprintf("%012x", uint64(n+1)*0x9e3779b97f4b%(1<<48)), now.Add(-time.Minute-over/time.Duration(count)*time.Duration(n))
		runtime, status := []string{"claude-code", "codex", "claude-code", "gemini-cli", "opencode"}[n*n%7%5], map[bool]string{true: "failed", false: "completed"}[n%97 == 5]
		name := fmt.Sprintf(".apx/projects/%s/agents/cody/sessions/%s-%s-%s.md", project, started.Format(time.DateOnly), runtime, id)
		u.write(name, fmt.Sprintf("---\nformat: 1\nid: %q\nagent: cody\nruntime: %s\nstatus: %s\nstarted: %s\ncompleted: %s\nexit_code: 0\nresult: number %d\n"+
			"input_tokens: %d\noutput_tokens: 900\ncost_usd: 0.04\nfiles: [src/part%d.go]\nlabels: {ticket: \"%d\"}\n---\n",
			id, runtime, status, started.Format(time.RFC3339), started.Add(42*time.Second).Format(time.RFC3339), n, 4000+n*n*7919%90000, n%5000, n/100))
		u.check(os.Chtimes(u.path(name), started, started.Add(42*time.Second)))
	}
}

func TestThePageListsOnePageOfTenThousand(t *testing.T) {
	v := newVisitor(t)
	v.writeRecords("shop", 10_000, 30*24*time.Hour)
	v.sees("number 49", "Page 1")
	if rows := len(v.page.MustElements("tbody tr")); rows != 50 {
		t.Errorf("%d rows", rows)
	}
	v.press("Older")
	v.sees("number 99")
	v.choose("outcome", "failed")
	v.sees("number 4758")
}

func TestNoViewOverflowsItsWindow(t *testing.T) {
	v := newVisitor(t)
	v.write(".gitignore", "*\n!cart.js\n")
	v.write("cart.js", "export function total(items) {\n  let sum;\n  for (const item of items) sum += item.price;\n  return sum;\n}\n")
	v.write("reply", "@session n1\n@tool read cart.js\n@tool shell npm test -- cart\n@tool edit cart.js\n@tool shell npm test\n@totals 18400 620 0.0712\n"+
		"`total` returned **NaN** for every cart, because `sum` started as `undefined`.\n\n- It now starts at 0, which also covers the empty cart.\n- All 14 tests pass.\n\nAPC_RESULT: fixed total in cart.js\n")
	v.write(".apx/runtimes.toml", detectable+"[runtime.work]\nplugin = 'script'\nargs = ['-c', 'echo @fail rate_limit usage limit reached']\n"+
		"[runtime.personal]\nplugin = 'script'\nargs = ['-c', 'sed -i.old \"s/sum;$/sum = 0;/;s/return sum = 0/return sum/\" cart.js; rm *.old; cat ~/reply']\n[runtime.gone]\nplugin = 'script'\nbinary = 'gone'\n")
	git := exec.Command("sh", "-c", "git init -q && git add cart.js && git -c user.name=t -c user.email=t@example.com commit -qm start")
	git.Dir, git.Env = v.home, v.env
	v.check(git.Run())
	v.writeRecords("shop", 120, 13*24*time.Hour)
	v.apx("run", "cody", "--runtime", "work,personal", "--worktree", "The cart's total shows NaN at checkout. Find out why, and fix it.")
	failed := v.sessions()[1].ID
	long := strings.Repeat("long-", 12) + "name"
	v.write(".apc/agents/"+long+".md", "---\nskills: [absent]\n---\nBe brief.")
	v.write("chores.txt", "echo APC_RESULT: tidied\nexit 3\n")
	_ = v.command("batch", "run", "chores.txt", "--runtime", "script").Run() // one of its tasks fails
	asking := strings.TrimSpace(v.apx("run", long, "--runtime", "script", "--background", "--ask", "--name", "Deploy the shop", "--label", "team=web", asksTwice))
	defer v.apx("session", "cancel", asking)
	team := newTeam(t)
	team.addWorker("--no-sandbox")
	team.apx("run", "--pool", "team", "--runtime", "script", "echo @totals 3 4 0.5")
	v.check(joinPool(team.home, v.home))
	v.press("Chat")
	v.sees("Start over")
	v.submit(toolCall("call_runtime", object{"runtime": "echo", "prompt": strings.Repeat("long", 60)}) + "<<say It is **done**.>>")
	v.sees("It is done.")

	for _, view := range [][3]string{
		{"sessions", "/sessions", "number 0"}, {"session", "/sessions/n1", "let sum = 0"}, {"failed", "/sessions/" + failed, "fallback on personal"},
		{"new", "/new", "Start run"}, {"chat", "/chat", "It is done."}, {"runtimes", "/runtimes", "unpinned"}, {"usage", "/usage", "TOTALS"},
		{"asking", "/sessions/" + asking, "IT ASKS TO USE"}, {"batches", "/batches", "1 done, 1 failed"}, {"batch", "/batches/chores?project=1", "tidied"}, {"pools", "/pools", "0 of 1"},
	} {
		v.open(view[1])
		v.sees(view[2])
		v.page.MustEval(`() => document.querySelectorAll("form > details, .chain li:first-child details").forEach(d => { d.open = true })`)
		for width, scheme := range map[int]string{1200: "light", 375: "dark"} {
			v.check(proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}.Call(v.page))
			v.page.MustSetViewport(width, 860, 1, false)
			if v.page.MustEval(`() => document.documentElement.scrollWidth > innerWidth`).Bool() {
				t.Errorf("%s is wider than %d pixels", view[0], width)
			}
			if *screenshots != "" {
				height := min(v.page.MustEval(`() => document.documentElement.scrollHeight`).Int(), 1800)
				v.page.MustSetViewport(width, height, 1, false)
				v.page.MustScreenshot(filepath.Join(*screenshots, fmt.Sprintf("%s-%d.png", view[0], width)))
			}
		}
	}
}
