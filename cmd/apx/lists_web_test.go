package main

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestThePageSearchesSessionsAndKeepsItsPlace(t *testing.T) {
	v := newVisitor(t)
	v.writeRecords("shop", 60, 30*24*time.Hour)
	v.sees("number 49", strconv.Itoa(time.Now().Add(-time.Minute).Year()))

	v.page.MustEval(`() => getSelection().selectAllChildren(document.querySelector("tbody a"))`)
	selected := v.sessions()[0].ID
	v.apx("run", "--runtime", "echo", "--label", "team=web", "APC_RESULT: the Albatross")
	v.sees("the Albatross")
	if now := v.page.MustEval(`() => String(getSelection())`).Str(); now != selected {
		t.Errorf("after a redraw, the selection is %q and not %q", now, selected)
	}

	left := v.page.MustEval(`() => { scrollTo(0, 700); [...document.querySelectorAll("tbody a")][20].click(); return scrollY }`).Int()
	v.sees("REPLY")
	v.page.MustEval(`() => history.back()`)
	v.sees("the Albatross")
	if back := v.page.MustEval(`() => scrollY`).Int(); back != left || left == 0 {
		t.Errorf("it was left at %d, and came back at %d", left, back)
	}

	v.enter("grep", "aLBATROSS")
	v.lacks("number 0")
	v.enter("label", "team=api")
	v.sees("No run matches")
	v.press("Clear them")
	v.sees("number 0")
	v.choose("agent", "cody")
	v.lacks("Albatross")
	v.enter("until", "10d")
	v.lacks("number 0")
	v.enter("since", time.Now().AddDate(0, 0, -20).Format(time.DateOnly))
	v.lacks("number 59")
	v.sees("number 30")

	v.open("/sessions?runtime=retired&colour=red")
	v.sees("retired (not available)", "No run matches", `"colour", which is no filter`)
	v.open("/sessions?offset=500")
	v.sees("past the end")
	v.press("Go to the first")
	v.sees("number 0")
}

func TestThePageAddsUpUsageAndNamesEachPin(t *testing.T) {
	v := newVisitor(t)
	v.writeRecords("shop", 40, 80*24*time.Hour)
	v.write(".apx/projects/shop/agents/cody/sessions/old-aider-00000000000a.md",
		fmt.Sprintf("---\nformat: 1\nid: '00000000000a'\nruntime: aider\nstatus: completed\nexit_code: 0\nstarted: %s\n---\n", time.Now().AddDate(0, 0, -41).Format(time.RFC3339)))
	for n := range 9 {
		v.write(".apx/runtimes.toml", fmt.Sprintf("[runtime.v%d]\nplugin = 'script'\n", n))
		v.apx("run", "--runtime", fmt.Sprint("v", n), "true")
	}
	v.press("Usage")
	v.sees("Every project's runs from", "apx usage --all --since")
	colours := func() map[string]string {
		found := map[string]string{}
		for _, entry := range v.page.MustElements("figcaption span:not(:has(.unknown))") {
			found[entry.MustText()] = entry.MustEval(`() => getComputedStyle(this.firstChild).backgroundColor`).Str()
		}
		return found
	}
	before := colours()
	v.choose("measure", "Cost")
	v.choose("days", "Last 90 days")
	v.sees("aider")
	v.want(v.page.MustElement("tbody tr:last-child").MustText(), "Total", "50", "$1.60 + 10 unknown")
	v.page.MustElement(`.bars [title*="aider unknown"] .unknown`)
	owners := map[string]string{}
	for name, colour := range colours() {
		if owners[colour] != "" || before[name] != "" && before[name] != colour {
			t.Errorf("%s had %q and has %q, as has %q", name, before[name], colour, owners[colour])
		}
		owners[colour] = name
	}
	v.choose("project", "No project")
	v.sees("There were no runs", "--project 0")

	script := strings.TrimSpace(v.shell(".", "command -v apx-runtime-script"))
	v.write(".apx/runtimes.toml", fmt.Sprintf("[runtime.mine]\nplugin = 'script'\ndev_plugin = %q\n[runtime.aliased]\nplugin = 'script-alias'\n[runtime.gone]\nplugin = 'script'\nbinary = 'gone'\n", script))
	v.apx("plugin", "pin", "script")
	v.press("Runtimes")
	v.sees("the daemon's own PATH")
	for name, pin := range map[string]string{"mine": "dev", "aliased": "pinned", "script": "pinned", "echo": "unpinned"} {
		if got := v.page.MustElementR("tbody tr", "^"+name).MustElement("[data-title=Pin]").MustText(); got != pin {
			t.Errorf("%s is %s, want %s", name, got, pin)
		}
	}
}

func TestThePageShowsBatchesAndPools(t *testing.T) {
	v := newVisitor(t)
	v.write("chores.txt", "echo APC_RESULT: tidied\nsleep 300\necho never\n")
	v.apx("batch", "run", "chores.txt", "--runtime", "script", "-j", "1", "--background")
	v.press("Batches")
	v.sees("1 done, 1 running, 1 queued")
	v.press("chores")
	v.press("1 done")
	v.sees("Showing only done", "tidied")
	v.lacks("sleep 300")
	v.press("Cancel batch")
	v.sees("State\ncancelled")

	v.press("Pools")
	v.sees("knows no pool")
	team := newTeam(t)
	team.addWorker("--no-sandbox")
	v.check(joinPool(team.home, v.home))
	v.write(".apx/pools/broken.toml", "url = ")
	team.apx("run", "--pool", "team", "--runtime", "other", "--background", "true")
	v.press("Pools")
	v.sees("POOL TEAM", "0 of 1", "echo, script", "1 queued", "no worker has other", "broken.toml")
}
