package main

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	landBatch   = "POST /api/projects/{pid}/batches/{name}/land"
	acceptTasks = "POST /api/projects/{pid}/batches/{name}/accept"
	rejectTasks = "POST /api/projects/{pid}/batches/{name}/reject"
	exportBatch = "GET /api/projects/{pid}/batches/{name}/export"
	reviewBatch = "GET /api/projects/{pid}/batches/{name}/review"
	getTask     = "GET /api/projects/{pid}/batches/{name}/tasks/{task}"
)

// notBoth is a check that the tasks of leftAndRight pass alone, but not together.
const notBoth = "test ! -e left || test ! -e right"

func leftAndRight() object {
	tasks := []object{{"name": "left", "prompt": "echo 1 >left"}, {"name": "right", "prompt": "echo 2 >right; echo 'APC_RESULT: <b>bold</b>'"}}
	return object{"name": "b", "defaults": object{"runtime": "script", "worktree": true, "check": notBoth}, "tasks": tasks}
}

// endedBatch waits for the batch b, and returns how it then stands.
func (c *client) endedBatch() (reply string) {
	c.Helper()
	c.await("the batch", func() bool {
		reply = c.call(200, getBatch, nil, "1", "b")
		return strings.Contains(reply, `"active":false`)
	})
	return reply
}

func TestHTTPLandsABatchAsItGoesAndRunsItAfresh(t *testing.T) {
	c := newClient(t)
	c.commitAll()
	tasks := []object{{"name": "second", "after": "first", "prompt": "cp one two"}, {"name": "first", "prompt": "echo 1 >one"}}
	defaults := object{"runtime": "script", "worktree": true, "check": "test -e one"}
	c.want(c.call(400, postBatch, object{"name": "b", "defaults": object{"runtime": "script", "after": "first"}, "tasks": tasks}, "1"), "defaults cannot have after")
	c.want(c.call(400, postBatch, object{"name": "b", "defaults": defaults, "tasks": tasks, "land": ""}, "1"), "land is empty")

	request := object{"name": "b", "defaults": defaults, "tasks": tasks, "land": "night"}
	c.want(c.call(202, postBatch, request, "1"), `"idle":false`, `"earlier":""`)
	c.want(c.endedBatch(), `"passed":true`, `"branch":"night","landed":2,"left_out":0`, `"after":["first"]`, `"files":["two"]`)
	c.check(c.bash("git cat-file -e night:two").Run())
	c.want(c.call(202, postBatch, request, "1"), `"idle":true`)

	delete(request, "land")
	request["fresh"] = true
	c.want(c.call(202, postBatch, request, "1"), `"due":2`, `"idle":false`, `"earlier":""`)
	c.endedBatch()
	var started struct{ Earlier string }
	c.check(json.Unmarshal([]byte(c.call(202, postBatch, request, "1")), &started))
	c.want(c.call(200, getBatch, nil, "1", started.Earlier), `"name":"b-`, `"passed":2`)
	c.endedBatch()
}

func TestHTTPLandsABatchWithTheRightsOfItsCaller(t *testing.T) {
	c := newClient(t)
	c.commitAll()
	c.call(202, postBatch, leftAndRight(), "1")
	c.endedBatch()
	c.want(c.call(400, landBatch, nil, "1", "b"), "name the branch")
	c.want(c.call(400, landBatch, object{"branch": "night", "retries": -1}, "1", "b"), "retries must be")
	c.want(c.call(400, landBatch, object{"branch": "night", "secret": []string{"true"}}, "1", "b"), "unknown field")

	token := c.header
	c.signIn()
	for _, key := range []object{{"check": ""}, {"setup": "true"}, {"sandbox": false}} {
		key["branch"] = "night"
		c.want(c.call(400, landBatch, key, "1", "b"), "only the user can choose")
	}
	c.call(202, landBatch, object{"branch": "night", "retries": 0}, "1", "b")
	c.want(c.endedBatch(), `"passed":false`, `"landed":1,"left_out":1`, "it passes alone")

	c.header = token
	c.call(202, landBatch, object{"check": "test -e ready", "setup": "touch ready", "sandbox": false}, "1", "b")
	c.want(c.endedBatch(), `"passed":true`, `"landed":2,"left_out":0`)
}

func TestHTTPChecksABatchBeforeItAppliesIt(t *testing.T) {
	c := newClient(t)
	c.commitAll()
	c.call(202, postBatch, leftAndRight(), "1")
	c.endedBatch()
	c.want(c.call(400, applyBatch, object{"secret": []string{"true"}}, "1", "b"), "unknown field")
	c.want(c.call(409, applyBatch, nil, "1", "b"), `"path":"left"`, "it passes alone")
	c.want(c.call(200, applyBatch, object{"check": "test -e ready", "setup": "touch ready", "sandbox": false}, "1", "b"), `"path":"right"`)
}

func TestHTTPDecidesOnTasksAndReports(t *testing.T) {
	c := newClient(t)
	c.commitAll()
	c.call(202, postBatch, leftAndRight(), "1")
	c.endedBatch()
	c.signIn()
	left := []string{"left"}
	seen := c.sessions()[1].ID
	c.want(c.call(400, acceptTasks, nil, "1", "b"), "tasks is missing")
	c.want(c.call(400, acceptTasks, object{"tasks": left, "seen": object{"lfet": seen}}, "1", "b"), "not in tasks")
	c.want(c.call(400, acceptTasks, object{"tasks": left, "seen": object{"left": nil}}, "1", "b"), "seen has no session")
	c.want(c.call(409, acceptTasks, object{"tasks": left, "seen": object{"left": "another"}}, "1", "b"), "look again")
	c.want(c.call(404, rejectTasks, object{"tasks": []string{"left", "middle"}}, "1", "b"), "nothing was rejected")
	c.want(c.call(200, acceptTasks, object{"tasks": left, "seen": object{"left": seen}}, "1", "b"), `"decision":"accepted"`)
	c.want(c.call(200, rejectTasks, object{"tasks": []string{"right"}}, "1", "b"), `"decision":"rejected"`)

	c.want(c.call(200, reviewBatch, nil, "1", "b"), `"to_land":1`, `"can_accept":false,"can_reject":true`, `"pulls":[]`)
	c.want(c.call(200, getTask, nil, "1", "b", "left"), `"decision":"accepted"`, `"runtime":"script"`)
	c.want(c.call(404, getTask, nil, "1", "b", "middle"), "has no task")
	c.want(c.call(200, exportBatch, nil, "1", "b"), `"decision":"accepted"`, `"decision":"rejected"`, `"runtime":"script"`)
	c.want(c.call(400, exportBatch+"?format=html", nil, "1", "b"), "json or markdown")
	c.want(c.call(200, exportBatch+"?format=markdown", nil, "1", "b"), "## The batch `b`", "`<b>bold</b>`")
	request, err := http.NewRequest(http.MethodGet, c.url+"/api/projects/1/batches/b/export?format=markdown", nil)
	c.check(err)
	request.Header = c.header
	response, err := http.DefaultClient.Do(request)
	c.check(err)
	defer response.Body.Close()
	c.want(response.Header.Get("Content-Type")+" "+response.Header.Get("X-Content-Type-Options"), "text/plain; charset=utf-8 nosniff")
}

func TestHTTPTakesATaskInPlaceOfASession(t *testing.T) {
	c := newClient(t)
	c.commitAll()
	c.call(202, postBatch, leftAndRight(), "1")
	c.endedBatch()
	c.want(c.call(200, getSession, nil, "b%2Fleft"), "echo 1")
	c.want(c.call(200, "GET /api/runtime-sessions/{id}/diff", nil, "b%2Fright"), `"path":"right"`)
	c.want(c.call(404, getSession, nil, "b%2Fmiddle"), "no task")
	c.call(404, getSession, nil, "other%2Fleft")

	c.dir = t.TempDir()
	c.check(os.WriteFile(filepath.Join(c.dir, "b.txt"), []byte("true"), 0o600))
	c.apx("batch", "run", "b.txt", "--runtime", "script")
	c.want(c.call(400, getSession, nil, "b%2Fleft"), "several projects")
	c.want(c.call(200, "GET /api/projects/{pid}/runtime-sessions/{id}", nil, "1", "b%2Fleft"), "echo 1")
}
