package main

import "testing"

func TestHTTPListsATaskOnceWithTheAttemptThatDecides(t *testing.T) {
	c := newClient(t)
	c.write("chores.txt", "echo @session n; echo APC_RESULT: albatross\n")
	c.apx("batch", "run", "chores.txt", "--runtime", "script", "--check", "true")
	first := c.sessions()[0].ID
	_ = c.command("session", "send", first, "echo petrel; exit 3").Run() // It fails.
	c.apx("session", "send", first, "echo APC_RESULT: gannet")
	for _, query := range []string{"", "grep=albatross", "grep=petrel", "status=failed", "outcome=passed,unchanged", "grep=albatross&outcome=passed,unchanged"} {
		c.want(c.call(200, "GET /api/runs?"+query, nil), `"total":1`, `"name":"`+first+`"`, `"attempts":3`, `"batch":"chores"`, `"result":"gannet"`, `"error":""`)
	}
	c.want(c.call(200, "GET /api/runs?outcome=failed", nil), `"total":0`)

	_ = c.command("session", "send", first, "exit 4").Run() // It fails.
	c.want(c.call(200, "GET /api/runs?grep=albatross&outcome=failed", nil), `"total":1`, `"attempts":4`, `"exit_code":4`)
}

func TestHTTPListsAnAnsweredRunOnceAndAPlainFollowUpApart(t *testing.T) {
	c := newClient(t)
	_ = c.command("run", "--runtime", "script", "echo @session n; echo APC_BLOCKED: which albatross").Run() // It is blocked.
	first := c.sessions()[0].ID
	c.apx("session", "send", first, "echo APC_RESULT: gannet")
	for _, query := range []string{"", "grep=albatross", "grep=gannet", "outcome=done"} {
		c.want(c.call(200, "GET /api/runs?"+query, nil), `"total":1`, `"name":"`+first+`"`, `"outcome":"done"`, `"blocked":""`, `"result":"gannet"`)
	}

	c.apx("run", "--runtime", "script", "--name", "Plain", "echo @session m; echo APC_RESULT: petrel")
	_ = c.command("session", "send", "last", "exit 3").Run() // It fails.
	c.want(c.call(200, "GET /api/runs?grep=plain", nil), `"total":2`)
	c.want(c.call(200, "GET /api/runs?grep=plain&outcome=done", nil), `"total":1`, `"result":"petrel"`)
	c.want(c.call(200, "GET /api/runs?grep=plain&outcome=failed", nil), `"total":1`, `"exit_code":3`)
}
