package main

import (
	"strings"
	"testing"
)

func TestHTTPGivesADiffByFileUsageAndPools(t *testing.T) {
	c := newClient(t)
	c.write(".gitignore", "*\n!*.txt\n")
	c.shell(".", "git init -q; git add -f .gitignore; git -c user.name=T -c user.email=t@example.com commit -qm Start")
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
