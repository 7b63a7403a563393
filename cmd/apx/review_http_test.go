package main

import (
	"encoding/json"
	"strings"
	"testing"
)

// trackTextFiles makes the home a repository with one commit, which ignores all but .txt files.
func (u *user) trackTextFiles() {
	u.Helper()
	u.write(".gitignore", "*\n!*.txt\n")
	u.shell(".", "git init -q; git add -f .gitignore; git -c user.name=T -c user.email=t@example.com commit -qm Start")
}

func TestHTTPAppliesOnlyTheStateThatWasReviewed(t *testing.T) {
	c := newClient(t)
	c.trackTextFiles()
	id := c.idIn(c.call(200, postRun, object{"runtime": "script", "worktree": true, "prompt": "echo @session n; echo one >a.txt"}, "1"))
	state := func() string {
		var review struct{ State string }
		c.check(json.Unmarshal([]byte(c.call(200, "GET /api/runtime-sessions/{id}/files", nil, id)), &review))
		return review.State
	}
	reviewed := state()
	c.apx("session", "send", id, "echo two >a.txt")

	c.want(c.call(409, postApply, object{"state": reviewed}, id), "has changed since")
	c.want(c.call(409, postApply, object{"state": reviewed, "branch": "late"}, id), "has changed since")
	c.call(400, postApply, object{"state": ""}, id)
	c.call(400, postApply, object{"state": nil}, id)
	c.shell(".", "test ! -e a.txt && ! git rev-parse -q --verify late")

	c.call(200, postApply, object{"state": state(), "branch": "late"}, id)
	c.call(200, postApply, object{"state": state()}, id)
	c.want(c.read("a.txt"), "two")
}

func TestHTTPGivesADiffByFileUsageAndPools(t *testing.T) {
	c := newClient(t)
	c.trackTextFiles()
	id := c.idIn(c.call(200, postRun, object{"runtime": "script", "worktree": true, "prompt": "echo star >'*.txt'; echo plain >a.txt"}, "1"))
	const getFiles, getDiff = "GET /api/runtime-sessions/{id}/files", "GET /api/runtime-sessions/{id}/diff?file={path}"
	c.want(c.call(200, getFiles, nil, id), `"unapplied":["*.txt","a.txt"]`, `"branched":false`)
	if diff := c.call(200, getDiff, nil, id, "*.txt"); !strings.Contains(diff, "+star") || strings.Contains(diff, "a.txt") {
		t.Errorf("a path was taken for a pattern: %s", diff)
	}
	c.call(404, getDiff, nil, id, "b.txt")
	c.call(400, getDiff, nil, id, "../a.txt")
	c.call(400, getDiff, nil, id, "%00")
	c.call(200, postApply, nil, id)
	c.want(c.call(200, getFiles, nil, id), `"unapplied":[]`, `"path":"a.txt"`)

	const getAgentWarnings = "GET /api/projects/{pid}/agent-warnings"
	c.want(c.call(200, getAgentWarnings, nil, "1"), `"warnings":[]`)
	c.write(".apc/agents/Bad Name.md", "Be brief.")
	c.want(c.call(200, getAgentWarnings, nil, "1"), "Bad Name.md is not an agent")

	c.want(c.call(200, "GET /api/usage?project=1", nil), `"total":{"group":"total","runs":1`)
	c.want(c.call(200, "GET /api/usage?project=0", nil), `"total":null`)
	c.want(c.call(200, "GET /api/pools", nil), `"pools":[]`)
	c.call(404, "GET /api/pools/{name}", nil, "absent")
	c.check(joinPool(newTeam(t).home, c.home))
	c.want(c.call(200, "GET /api/pools/{name}", nil, "team"), `"workers":[]`)
}
