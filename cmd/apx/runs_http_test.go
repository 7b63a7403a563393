package main

import "testing"

func TestHTTPForetellsStartsOnceAndListsARun(t *testing.T) {
	c := newClient(t)
	c.configureCheck()
	c.want(c.call(200, "GET /api/repositories", nil), "[]")
	c.want(c.call(200, "GET /api/projects/{pid}/outlook?worktree=true", nil, "1"), `"check":"sh check.sh"`)
	body := object{"runtime": "idle", "prompt": "Mend it.", "project_check": true, "retries": 1, "uuid": "0123abcd-4567-4000-8000-000000000000"}
	c.want(c.call(200, postRun, body, "1"), `"outcome":"check_failed"`)
	c.want(c.call(200, postRun, body, "1"), `"outcome":"check_failed"`, "had been started already")
	c.want(c.call(200, "GET /api/runs?outcome=failed,check_failed", nil), `"name":"0123abcd4567"`, `"attempts":2`, `"total":1`)

	body["uuid"] = "short"
	c.want(c.call(400, postRun, body, "1"), "UUID")
	c.want(c.call(400, "GET /api/runs?since=today&zone=Nowhere", nil), "is not a time zone")
	c.want(c.call(404, "GET /api/runs?repository=repo-000000000000", nil), "no plain repository")
}
