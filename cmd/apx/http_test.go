package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
)

// client calls a station's daemon, and holds every JSON response against docs/openapi.yaml.
type client struct {
	*station
	url      string
	document *openapi3.T
	header   http.Header
}

func newClient(t *testing.T) *client {
	c := &client{station: newStation(t)}
	c.url = c.startDaemon().URL
	c.header = http.Header{"Authorization": {"Bearer " + strings.TrimSpace(c.read(".apx/daemon.token"))}}
	var err error
	c.document, err = openapi3.NewLoader().LoadFromFile("../../docs/openapi.yaml")
	c.check(err)
	return c
}

// call takes a route as the document has it, and then the value of each {parameter}.
func (c *client) call(wantStatus int, route string, body any, parameters ...string) string {
	c.Helper()
	method, template, _ := strings.Cut(route, " ")
	path := template
	for _, value := range parameters {
		path = path[:strings.Index(path, "{")] + value + path[strings.Index(path, "}")+1:]
	}
	encoded, _ := json.Marshal(body)
	request, err := http.NewRequest(method, c.url+path, strings.NewReader(string(encoded)))
	c.check(err)
	request.Header, request.Host = c.header, c.header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	c.check(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if c.check(err); response.StatusCode != wantStatus {
		c.Fatalf("%s %s: status %d, want %d: %s", method, path, response.StatusCode, wantStatus, text)
	}
	template, _, _ = strings.Cut(template, "?")
	responses := c.document.Paths.Value(template).GetOperation(method).Responses
	described := responses.Value(strconv.Itoa(wantStatus))
	if wantStatus >= http.StatusBadRequest {
		described = responses.Default()
	}
	var value any
	if media := described.Value.Content.Get(response.Header.Get("Content-Type")); media == nil {
		c.Errorf("%s: %s is not described", route, response.Header.Get("Content-Type"))
	} else if media.Schema != nil {
		c.check(json.Unmarshal(text, &value))
		c.check(media.Schema.Value.VisitJSON(value))
	}
	return string(text)
}

func TestHTTPRunsAndSessions(t *testing.T) {
	c := newClient(t)
	c.want(c.call(200, "GET /api/runtimes", nil), `["echo","script"]`)
	c.want(c.call(200, "GET /api/env/detect", nil), `"id":"echo"`)
	c.want(c.call(200, "GET /api/projects/{pid}/agents", nil, "1"), `"slug":"cody"`)
	c.write("other/.apc/project.json", "{}")
	c.want(c.call(201, "POST /api/projects", object{"path": c.path("other")}), `"id":2`)
	c.want(c.call(200, "GET /api/projects", nil), `"name":"Shop"`, `"name":"other"`)

	c.want(c.call(200, "POST /api/projects/{pid}/agents/{slug}/runtime", object{"runtime": "script", "prompt": "echo @session n1; echo oops >&2; exit 3"}, "1", "cody"),
		`"status":"failed"`, `"exit_code":3`, `"stderr":"oops\n"`)
	c.want(c.call(202, "POST /api/projects/{pid}/runtime-sessions/{id}/continue", object{"prompt": "echo @tool shell ls; " + waitsForGo}, "1", "n1"), `"status":"launched"`)
	c.pid()
	c.call(409, "POST /api/runtime-sessions/{id}/continue", object{"prompt": "true"}, "n1")
	c.want(c.call(200, "GET /api/runtime-sessions?status=running", nil), `"total":1`, `"done":false`, `"project_name":"Shop"`)
	c.want(c.call(200, "POST /api/runtime-sessions/{id}/cancel", nil, "last"), `"status":"cancelled"`)
	c.want(c.call(200, "GET /api/runtime-sessions/{id}/events", nil, "last"), "id: 1\ndata: {\"type\":\"tool\"", `data: {"type":"end"`)
	c.want(c.call(200, "GET /api/projects/{pid}/runtime-sessions?limit=1&offset=1", nil, "1"), `"total":2`, `"page":2`, `"exit_code":3`)
	c.want(c.call(200, "GET /api/runtime-sessions/{id}", nil, "last"), `"prompt":"echo @tool`)
	c.call(404, "GET /api/projects/{pid}/runtime-sessions/{id}", nil, "2", "n1")
	c.want(c.call(200, "POST /api/projects/{pid}/runtime", object{"runtime": "script", "prompt": "sleep 300", "timeoutMs": 200}, "0"), `"status":"timed_out"`)
}

func TestHTTPGivesTheCommandLinesAnswers(t *testing.T) {
	c := newClient(t)
	const start, get, goOn = "POST /api/projects/{pid}/runtime", "GET /api/runtime-sessions/{id}", "POST /api/runtime-sessions/{id}/continue"
	c.write(".apx/runtimes.toml", "[runtime.spent]\nplugin = 'script'\nargs = ['-c', 'echo @fail rate_limit spent']\n")
	var first record
	c.check(json.Unmarshal([]byte(c.call(202, start, object{"runtime": "spent,script", "prompt": waitsForGo + "echo @session n; echo rescued", "background": true}, "1")), &first))
	c.pid()
	c.await("the first attempt's record", func() bool { return strings.Contains(c.call(200, get, nil, first.ID), `"status":"failed"`) })
	c.want(c.call(200, get, nil, first.ID), `"done":false,"failed":false,"fallback":"`+c.sessions()[0].ID)
	c.want(c.call(200, "GET /api/runtime-sessions?runtime=spent", nil), `"done":false,"failed":false`)
	c.write("go", "")
	c.apx("session", "wait", first.ID)
	c.want(c.call(200, get, nil, first.ID), `"done":true,"failed":false`, `"output":"rescued"`)

	c.want(c.call(200, "GET /api/runtime-sessions?runtime=SCRIPT-alias", nil), `"total":2`)
	c.want(c.call(404, "GET /api/projects/{pid}/runtime-sessions?agent=coddy", nil, "1"), "agents: cody")

	c.want(c.call(200, "GET /api/runtime-sessions?runtime=scrpt", nil), `"warnings":["no runtime`)
	c.want(c.call(400, "GET /api/runtime-sessions?statuss=failed", nil), "statuss")
	c.want(c.call(400, start+"?worktree=true", object{"runtime": "script", "prompt": "touch edited"}, "1"), "worktree")
	c.want(c.call(400, goOn, object{"prompt": "touch edited", "worktree": true}, first.ID), "for a worktree, start a new run")
	c.want(c.call(400, goOn, object{"prompt": "touch edited", "permissions": "read-only"}, first.ID), "permissions")
	c.want(c.call(400, start, object{"runtime": "script", "prompt": "touch edited", "work_tree": true}, "1"), "work_tree")
	c.want(c.call(400, "POST /api/projects/{pid}/super-agent/chat", object{"prompt": "x", "permission": "read-only"}, "1"), "permission")
	if len(c.sessions()) != 2 {
		t.Error("a request that was refused ran")
	}
	c.call(200, start, object{"runtime": "script", "prompt": "true", "title": "The Node APX's key", "task_ref": nil}, "1")
}

func TestHTTPDropsAClientThatStopsReading(t *testing.T) {
	c := newClient(t)
	c.apx("run", "--runtime", "script", `yes "$(printf '%0900d' 0)" | head -c 15000000`)
	conn, err := net.Dial("tcp", strings.TrimPrefix(c.url, "http://"))
	c.check(err)
	defer conn.Close()
	_, err = fmt.Fprintf(conn, "GET /api/runtime-sessions/last HTTP/1.1\r\nHost: localhost\r\nAuthorization: %s\r\n\r\n", c.header.Get("Authorization"))
	c.check(err)
	// A write shows that the other end has closed, and unlike a read it lets the response go no further.
	c.await("the daemon to hang up", func() bool {
		_, err := conn.Write([]byte("\n"))
		return err != nil
	})
}

func TestHTTPModels(t *testing.T) {
	c := newClient(t)
	c.want(c.call(200, "POST /api/projects/{pid}/agents/{slug}/exec", object{"prompt": "<<say Small.>>"}, "1", "cody"), `"text":"Small."`)
	c.want(c.call(200, "POST /api/projects/{pid}/super-agent/chat", object{"prompt": delegation("echo APC_RESULT: waited")}, "1"), `"result":"waited"`)
	c.want(c.call(200, "POST /api/projects/{pid}/super-agent/chat/stream", object{"prompt": delegation("true"), "conversation": "last"}, "1"),
		`"type":"tool_start"`, `"type":"session"`, `"type":"text"`, `"type":"final"`)
	requests := c.model.Requests()
	c.want(requests[len(requests)-1].Text(), "waited")
}

func TestHTTPGuards(t *testing.T) {
	c := newClient(t)
	if info, err := os.Stat(c.path(".apx/daemon.token")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the token's file: %v, %v", info, err)
	}
	const start = "POST /api/projects/{pid}/agents/{slug}/runtime"
	run := object{"runtime": "script", "prompt": "true"}
	c.call(404, start, run, "1", "..%2F..%2Fx")
	c.call(404, start, run, "..%2F", "cody")
	c.call(404, "GET /api/runtime-sessions/{id}", nil, "..%2F..%2Fconfig.json")
	c.call(404, "POST /api/projects/{pid}/super-agent/chat", object{"prompt": "x", "conversation": "../../x"}, "1")
	c.want(c.call(400, start, object{"runtime": "script", "prompt": 7}, "1", "cody"), "must hold text")
	c.call(413, start, object{"prompt": strings.Repeat("x", 2<<20)}, "1", "cody")
	c.header.Set("Origin", "http://example.com")
	c.call(403, start, run, "1", "cody")
	c.header.Del("Origin")
	c.header.Set("Host", "rebound.example.com")
	c.call(403, start, run, "1", "cody")
	c.header = http.Header{"Authorization": {"Bearer wrong"}}
	c.call(401, start, run, "1", "cody")
	if c.call(200, "GET /api/health", nil); len(c.sessions()) > 0 {
		t.Error("something ran")
	}
}

func TestHTTPCallsNoRuntimeMissingBecauseTheDaemonStops(t *testing.T) {
	c := newClient(t)
	c.write("slow", "#!/bin/sh\ncd; "+waitsForGo)
	c.check(os.Chmod(c.path("slow"), 0o700))
	c.write(".apx/runtimes.toml", fmt.Sprintf("[runtime.script]\nbinary = %q\n", c.path("slow")))
	stop := c.program("sh", "-c", "until [ -s pid ]; do sleep 0.02; done; apx daemon stop")
	c.check(stop.Start())
	c.call(503, "GET /api/env/detect", nil)
	c.check(stop.Wait())
}
