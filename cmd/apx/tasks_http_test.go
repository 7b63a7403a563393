package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const (
	postRun       = "POST /api/projects/{pid}/runtime"
	getSession    = "GET /api/runtime-sessions/{id}"
	postFollowUp  = "POST /api/runtime-sessions/{id}/continue"
	postRetry     = "POST /api/runtime-sessions/{id}/retry"
	postApply     = "POST /api/runtime-sessions/{id}/apply"
	deleteSession = "DELETE /api/runtime-sessions/{id}"
	postBatch     = "POST /api/projects/{pid}/batches"
	getBatch      = "GET /api/projects/{pid}/batches/{name}"
	cancelBatch   = "POST /api/projects/{pid}/batches/{name}/cancel"
	applyBatch    = "POST /api/projects/{pid}/batches/{name}/apply"
)

// The script runtime runs whatever it is asked, apx's own prompts too. The runtime "idle" takes any prompt, and only claims success.
const idleRuntime = "[runtime.idle]\nplugin = 'script'\nargs = ['-c', 'echo @session idle; echo APC_RESULT: all done']\n"

// configureCheck gives the project a check that fails until the file "mended" is in the home.
func (s *station) configureCheck() {
	s.write("check.sh", `test -e "$HOME/mended" || { echo 2 tests are red; exit 1; }; echo all are green`)
	s.write(".apx/runtimes.toml", fmt.Sprintf("%s%s[project.%q]\ncheck = 'sh check.sh'\nsetup = 'echo preparing'\n", detectable, idleRuntime, s.home))
}

func (c *client) idIn(reply string) string {
	c.Helper()
	var r record
	c.check(json.Unmarshal([]byte(reply), &r))
	return r.ID
}

func TestHTTPTellsOfAFailedCheckAndRetries(t *testing.T) {
	c := newClient(t)
	c.configureCheck()
	reply := c.call(200, postRun, object{"runtime": "idle", "prompt": "Mend it.", "check": "sh check.sh", "retries": 1, "wait_for_quota": "1h"}, "1")
	c.want(reply, `"failed":true`, `"check_passed":false`, `2 tests are red`, `"relation":"retry"`)
	first := c.sessions()[1].ID
	c.want(c.call(200, getSession, nil, first), `"done":true,"failed":true`, `"check_output":"2 tests are red`)
	c.want(c.call(200, "GET /api/runtime-sessions?limit=1", nil), `"done":true,"failed":true`)

	c.want(c.call(400, postRetry, object{"prompt": "Something else."}, first), "prompt")
	c.want(c.call(400, postRetry, object{"base": "main"}, first), "new worktree")
	c.want(c.call(400, postRun, object{"runtime": "idle", "prompt": "x", "wait_for_quota": "soon"}, "1"), "wait_for_quota")
	c.write("mended", "")
	c.want(c.call(200, postRetry, object{"background": false}, first), `"failed":false`, `"check_passed":true`)
	c.want(c.call(200, getSession, nil, first), `"done":true,"failed":false`)
	c.want(c.call(400, postRetry, nil, first), "nothing to retry")
}

func TestHTTPQueuesAndInterrupts(t *testing.T) {
	c := newClient(t)
	c.want(c.call(400, postRun, object{"runtime": "script", "prompt": "true", "queue": true}, "1"), "for a follow-up")
	first := c.idIn(c.call(202, postRun, object{"runtime": "script", "prompt": "echo @session n; " + waitsForGo, "background": true}, "1"))
	c.pid()
	c.call(400, postFollowUp, object{"prompt": "true", "queue": true, "interrupt": true}, first)
	c.want(c.call(202, postFollowUp, object{"prompt": "echo queued >>order", "queue": true}, first), `"waiting_for":"slot"`)
	c.want(c.call(409, deleteSession, nil, first), "in use")
	c.call(200, postFollowUp, object{"prompt": "echo urgent >>order", "interrupt": true, "background": false}, first)
	c.want(c.call(200, getSession, nil, first), `"status":"cancelled"`)
	c.want(c.read("order"), "queued\nurgent\n")
}

func TestHTTPAppliesAndDeletes(t *testing.T) {
	c := newClient(t)
	c.write("note", "old\n")
	c.commitAll()
	id := c.idIn(c.call(200, postRun, object{"runtime": "script", "prompt": "cp prepared note", "setup": "echo theirs >prepared"}, "1"))
	c.want(c.call(409, deleteSession, nil, id), "never applied", `"deleted":[]`)
	c.call(400, deleteSession, object{"force": true}, id)
	c.call(400, postApply, object{"message": "Lost"}, id)
	c.call(400, postApply, object{"branch": "b", "conflicts": true}, id)
	c.call(400, postApply, object{"branch": ""}, id)

	c.want(c.call(200, postApply, object{"branch": "fix/note", "message": "Mend the note"}, id), `"branch":"fix/note"`, `"path":"note"`)
	c.want(c.shell("", "git log -1 --format=%s fix/note; cat note"), "Mend the note\nold")
	c.write("note", "mine\n")
	c.want(c.call(409, postApply, nil, id), `"conflicts":["note`)
	c.want(c.call(200, postApply, object{"conflicts": true}, id), `"conflicts":["note`)
	c.want(c.read("note"), "<<<<<<<", "mine", "theirs")

	unwanted := c.idIn(c.call(200, postRun, object{"runtime": "script", "prompt": "touch junk", "worktree": true}, "1"))
	c.want(c.call(200, deleteSession+"?force=true", nil, unwanted), `"deleted":["`+unwanted)
	c.call(404, getSession, nil, unwanted)
}

func TestHTTPFindsTheBatchOfARepositoryInNoProject(t *testing.T) {
	c := newClient(t)
	c.dir = t.TempDir()
	c.check(os.WriteFile(filepath.Join(c.dir, "night.txt"), []byte("touch made"), 0o600))
	c.check(c.program("sh", "-c", "git init -q && git add . && git -c user.name=T -c user.email=t@example.com commit -qm Start").Run())
	c.apx("batch", "run", "night.txt", "--runtime", "script")
	query := "?repository=" + regexp.MustCompile(`repo-\w+`).FindString(c.call(200, "GET /api/projects/{pid}/batches", nil, "0"))
	c.want(c.call(200, getBatch+query, nil, "0", "night"), `"passed":true`)
	c.want(c.call(200, applyBatch+query, nil, "0", "night"), `"path":"made"`)
}

func TestHTTPRunsABatch(t *testing.T) {
	c := newClient(t)
	c.commitAll()
	defaults := object{"runtime": "script", "worktree": true, "check": "test ! -e bad"}
	c.want(c.call(400, postBatch, object{"name": "b", "defaults": defaults, "tasks": []any{"true", object{"promt": "true"}}}, "1"), "tasks:2", "promt")
	c.want(c.call(400, postBatch, object{"name": "b", "defaults": defaults, "tasks": []any{"true", 7}}, "1"), "tasks:2")
	c.want(c.call(400, postBatch, object{"name": "b", "defaults": object{"runtime": "script", "chek": "true"}, "tasks": []any{"true"}}, "1"), "chek")
	c.call(400, postBatch, object{"name": "../b", "defaults": defaults, "tasks": []any{"true"}}, "1")
	c.want(c.call(200, "GET /api/projects/{pid}/batches", nil, "1"), `"data":[]`)

	tasks := []any{"# two lines\necho 1 >one", object{"name": "clash", "prompt": "echo 2 >one"}, "touch bad"}
	request := object{"name": "b", "jobs": 2, "defaults": defaults, "tasks": tasks}
	c.want(c.call(202, postBatch, request, "1"), `"due":3`)
	c.await("the batch", func() bool { return strings.Contains(c.call(200, getBatch, nil, "1", "b"), `"active":false`) })
	c.want(c.call(200, getBatch, nil, "1", "b"), `"passed":false`, `"passed":2`, `"failed":1`, `"name":"clash"`)
	c.want(c.call(202, postBatch, request, "1"), `"due":0`)
	c.want(c.call(200, "GET /api/projects/{pid}/batches", nil, "1"), `"name":"b"`)
	c.call(404, getBatch, nil, "1", "other")

	c.call(400, applyBatch, object{"branch": "all"}, "1", "b")
	c.want(c.call(409, applyBatch, nil, "1", "b"), `"path":"one"`, `"conflicts":["one`, `"not_passed":1`)
	if c.read("one") != "1\n" || c.has("bad") {
		t.Errorf("one has %q, or the failed task was applied", c.read("one"))
	}
}

func TestHTTPCancelsABatchAndGoesOnWithIt(t *testing.T) {
	c := newClient(t)
	request := object{"name": "slow", "defaults": object{"runtime": "script"}, "tasks": []any{waitsForGo + "true #", "true"}}
	c.call(202, postBatch, request, "1")
	c.pid()
	c.want(c.call(409, postBatch, request, "1"), "at work already")
	c.want(c.call(200, cancelBatch, nil, "1", "slow"), `"active":false`, `"cancelled":2`)
	c.want(c.call(200, applyBatch, nil, "1", "slow"), `"applied":[]`)
	c.write("go", "")
	c.want(c.call(202, postBatch, request, "1"), `"due":2`)
	c.await("the batch", func() bool { return strings.Contains(c.call(200, getBatch, nil, "1", "slow"), `"active":false`) })
}

// signIn makes the client go on as the web page, without the token.
func (c *client) signIn() {
	var link struct{ URL string }
	c.check(json.Unmarshal([]byte(c.call(200, "POST /api/web/link", nil)), &link))
	_, code, _ := strings.Cut(link.URL, "sign-in/")
	response, err := http.Post(c.url+"/api/web/sign-in", "application/json", strings.NewReader(`{"code": "`+code+`"}`))
	c.check(err)
	defer response.Body.Close()
	var signIn struct{ Key string }
	c.check(json.NewDecoder(response.Body).Decode(&signIn))
	cookie := response.Cookies()[0]
	c.header = http.Header{"Cookie": {cookie.Name + "=" + cookie.Value}, "X-Apx-Key": {signIn.Key}}
}

func TestHTTPKeepsCommandsAndDeletingFromASignIn(t *testing.T) {
	c := newClient(t)
	c.signIn()
	id := c.idIn(c.call(200, postRun, object{"runtime": "script", "prompt": "exit 1"}, "1"))
	c.want(c.call(400, postRun, object{"runtime": "script", "prompt": "true", "check": "true"}, "1"), "need the token")
	c.want(c.call(400, postRetry, object{"check": ""}, id), "need the token")
	c.want(c.call(400, postRun, object{"runtime": "script", "prompt": "true", "allow_read": []string{"/etc"}}, "1"), "needs the token")
	c.want(c.call(400, postRetry, object{"sandbox": false}, id), "needs the token")
	c.want(c.call(400, postApply, nil, id), "ran in your own files")
	c.call(401, deleteSession, nil, id)
	c.call(401, postBatch, object{"name": "b", "tasks": []any{"true"}}, "1")
	c.call(401, applyBatch, nil, "1", "b")
	c.call(401, "POST /api/web/link", nil)
}
