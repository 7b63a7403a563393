package main

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	prometheus "github.com/prometheus/common/model"
)

// wantMetrics has Prometheus's own parser read them.
func (u *user) wantMetrics(text string, lines ...string) {
	u.Helper()
	parser := expfmt.NewTextParser(prometheus.LegacyValidation)
	_, err := parser.TextToMetricFamilies(strings.NewReader(text))
	u.check(err)
	u.want(text, lines...)
}

func TestAPoolOverHTTPWithMetrics(t *testing.T) {
	c := newClient(t)
	team := newTeam(t)
	_, worker := team.addWorker("--no-sandbox", "--metrics", "0")
	t.Cleanup(func() { killProcessesOf(c.home) })
	c.check(joinPool(team.home, c.home))
	c.shell(strings.TrimPrefix(c.dir, c.home), "git init -q; git -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m Start")

	const script = "echo @tool shell ls; echo @totals 3 4 0.5; echo new >made.txt"
	c.want(c.call(200, "POST /api/projects/{pid}/runtime", object{"runtime": "script", "pool": "team", "prompt": script}, "1"), `"status":"completed"`, `"pool":"team"`)
	c.want(c.call(200, "GET /api/runtime-sessions/{id}/events", nil, "last"), `"type":"tool"`, `"type":"end"`)
	c.want(c.call(200, "GET /api/runtime-sessions/{id}/diff", nil, "last"), "made.txt")
	c.call(400, "POST /api/runtime-sessions/{id}/continue", object{"prompt": "true", "pool": "team"}, "last")
	c.want(c.call(202, "POST /api/projects/{pid}/runtime", object{"runtime": "other", "pool": "team", "prompt": "true", "background": true}, "1"), "no worker has other")
	c.wantMetrics(c.call(200, "GET /api/metrics", nil),
		`apx_runs{runtime="script",status="completed"} 1`, `apx_runs_waiting{for="worker"} 1`, `apx_cost_usd{runtime="script"} 0.5`)
	c.want(c.call(200, "POST /api/runtime-sessions/{id}/cancel", nil, "last"), `"status":"cancelled"`)

	c.await("the worker's count", func() bool { return strings.Contains(worker.said(), "outcome=completed") })
	response, err := http.Get(regexp.MustCompile(`url=(\S+)`).FindStringSubmatch(worker.said())[1])
	c.check(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	c.check(err)
	c.wantMetrics(string(text), "apx_worker_connected 1", `apx_worker_tasks_total{runtime="script",outcome="completed"} 1`, `apx_worker_cost_usd_total{runtime="script"} 0.5`)
}

// Both are over the size of one message, and so go in parts.
func TestAPoolCarriesLargeFilesAndPrompts(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.addWorker("--no-sandbox")
	team.shell("project", "head -c 9000000 /dev/urandom >big")
	run := team.command("run", "--pool", "team", "-r", "script")
	run.Stdin = strings.NewReader("tr a b <big >changed\n#" + strings.Repeat("x", 2<<20))
	team.check(run.Run())
	team.apx("session", "apply", "last")
	team.shell("project", "tr a b <big | cmp - changed")
}

func TestAWorkerKeepsOnlyItsLatestTasks(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	worker, _ := team.addWorker("--no-sandbox", "--keep", "1")
	team.apx("run", "--pool", "team", "-r", "script", "echo @session old; echo old >old.txt")
	old := team.sessions()[0].ID
	team.apx("run", "--pool", "team", "-r", "script", "echo @session new; echo new >new.txt")
	latest := team.sessions()[0].ID

	team.await("the worker to tidy up", func() bool {
		return worker.count(".apx/projects/*/agents/*/sessions/*.md") == 1 && !worker.has(".apx/worktrees/*/old.txt")
	})

	team.want(team.apx("session", "send", latest, "--json", "cat new.txt"), `"relation": "follow_up"`, `"output": "new"`)
	handedOff, _ := team.command("session", "send", old, "--json", "true").Output() // it fails, since a brief is no script
	team.want(string(handedOff), `"relation": "handoff"`)
	team.apx("session", "apply", old)
	team.want(team.read("project/old.txt"), "old")
}
