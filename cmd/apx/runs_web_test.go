package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/proto"
)

func (v *visitor) seesRows(count int) {
	v.Helper()
	v.await(fmt.Sprint(count, " rows"), func() bool { return len(v.page.MustElements("tbody tr")) == count })
}

func TestThePageListsRunsAndFindsThemByAnyAttempt(t *testing.T) {
	v := newVisitor(t)
	v.write(".apx/runtimes.toml", detectable+spentRuntime+idleRuntime)
	v.apx("run", "--runtime", "spent,script", "--name", "The albatross", "true")
	first := v.sessions()[1].ID
	_ = v.command("run", "--runtime", "idle", "--check", "false", "--retries", "1", "--name", "The gannet", "Feed it.").Run() // It fails its check.
	_ = v.command("run", "--runtime", "script", "--name", "The petrel", "exit 3").Run()                                       // It fails.
	v.sees("The petrel", "2 attempts", first)
	v.seesRows(3)

	v.choose("outcome", "failed, or its check did")
	v.lacks("albatross")
	v.sees("The gannet", "The petrel")
	v.seesRows(2)
	for _, query := range []string{"grep=ALBATROSS", "grep=" + first[:8], "grep=" + first + "&outcome=done", "runtime=spent&outcome=done"} {
		v.open("/sessions?" + query)
		v.sees("The albatross")
		v.seesRows(1)
	}

	v.press("Usage")
	v.sees("TOTALS")
	v.want(v.page.MustElement("tbody tr:last-child").MustText(), "3 (5 attempts)")
	v.choose("measure", "Runs")
	v.choose("days", "Last 7 days")
	v.page.MustReload()
	v.sees("TOTALS")
	if got := v.valueOf("measure") + " " + v.valueOf("days"); got != "Runs 7" {
		t.Errorf("after a reload, the choices are %q", got)
	}
}

func TestThePageTakesFilesAndDatesAsTheTerminalDoes(t *testing.T) {
	v := newVisitor(t)
	v.shell(".", "git init -q")
	agent := "reviewer-of-payments-north"
	for n, file := range []string{"parser.go", "src/parser.go"} {
		started := time.Date(2020, 3, 31, 2+18*n, 0, 0, 0, time.UTC).Format(time.RFC3339)
		v.write(fmt.Sprintf(".apx/projects/shop/agents/%s/sessions/2020-03-31-codex-%012d.md", agent, n), fmt.Sprintf(
			"---\nformat: 1\nid: '%012d'\nagent: %s\nruntime: codex\nstatus: completed\nexit_code: 0\nstarted: %s\nresult: number %[1]d\nfiles: [%[4]s]\n---\n", n, agent, started, file))
	}
	v.page.MustSetViewport(1400, 860, 1, false)
	v.sees("number 0", "number 1")
	if v.page.MustEval(`() => [...document.querySelectorAll("tbody .short")].some(e => e.scrollWidth > e.clientWidth)`).Bool() {
		t.Error("a name is cut, with room to spare")
	}
	v.check(proto.EmulationSetTimezoneOverride{TimezoneID: "Asia/Tokyo"}.Call(v.page))
	for query, wanted := range map[string]string{
		"file=./parser.go": "number 0", "file=" + v.path("src/parser.go"): "number 1", "since=2020-04-01": "number 1", "until=2020-03": "number 0",
	} {
		v.open("/sessions?" + query)
		v.sees(wanted)
		v.seesRows(1)
	}
}

func TestUsageCountsAPoolsTaskOnceWhereTheWorkerSharesTheHome(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	_, err := startResident(team.command("pool", "work", "team", "--no-sandbox"), team.path("worker.log"), "working:")
	team.check(err)
	team.apx("run", "--pool", "team", "--runtime", "script", "echo @totals 3 4 0.5")
	other := newUser(t)
	t.Cleanup(func() { killProcessesOf(other.home) })
	other.commitProject()
	team.check(joinPool(team.home, other.home))
	other.apx("run", "--pool", "team", "--runtime", "script", "echo @totals 10 10 1")
	for _, filter := range []string{"--refresh", "--grep=@totals"} {
		team.want(strings.Join(strings.Fields(team.apx("usage", "--all", filter)), " "), "script 2 13 14 $1.50")
	}
}
