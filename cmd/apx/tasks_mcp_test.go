package main

import (
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// toolCaller returns a function that calls a tool of `apx mcp`, and returns its result.
func (s *station) toolCaller(t *testing.T) func(wantError bool, name string, arguments object) string {
	client := s.connectMCP(t, nil)
	return func(wantError bool, name string, arguments object) string {
		t.Helper()
		result, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments})
		s.check(err)
		text := result.Content[0].(*mcp.TextContent).Text
		if result.IsError != wantError {
			t.Errorf("%s: IsError is %t: %s", name, result.IsError, text)
		}
		return text
	}
}

func TestMCPUsesTheProjectsCheckAndRetries(t *testing.T) {
	s := newStation(t)
	call := s.toolCaller(t)
	s.want(call(true, "call_runtime", object{"runtime": "script", "prompt": "true", "check": true}), "there is no check")
	s.configureCheck()
	s.commitAll()
	for _, key := range []string{"check", "setup", "copy"} {
		s.want(call(true, "call_runtime", object{"runtime": "script", "prompt": "true", key: "touch planted"}), "do not fit the schema")
	}

	s.want(call(true, "call_runtime", object{"runtime": "idle", "prompt": "Mend it.", "base": "main", "check": false, "retries": 1, "wait_for_quota_s": 60}),
		`"check_passed":false`, `"error":"the check failed"`, "2 tests are red", `"worktree":"`, "asked again")
	s.want(call(false, "get_session", object{"session": "last"}), `"check_passed":false`, "2 tests are red")
	s.want(call(false, "list_sessions", nil), `"check_passed":false`, `"error":"the check failed"`, "2 tests are red", `"worktree":"`)
	s.want(call(false, "cancel_session", object{"session": "last"}), `"check_passed":false`)
	s.write("mended", "")
	s.want(call(false, "retry_session", object{"session": "last"}), `"check_passed":true`, "apx session apply")

	call(false, "call_runtime", object{"runtime": "idle", "prompt": "Look."})
	s.want(call(false, "send_to_session", object{"session": "last", "prompt": "Mend it.", "check": true}), `"check_passed":true`)
}

func TestMCPRetriesOnlyWithinTheScope(t *testing.T) {
	s := newStation(t)
	call := s.toolCaller(t)
	id := strings.TrimSpace(s.apx("run", "--background", "--runtime", "script", "--cwd", t.TempDir(), "exit 1"))
	s.want(call(true, "retry_session", object{"session": id}), "not inside a registered project")
}

func TestMCPInterruptsARunningSession(t *testing.T) {
	s := newStation(t)
	call := s.toolCaller(t)
	id := strings.TrimSpace(s.apx("run", "--background", "--runtime", "script", "echo @session n; "+waitsForGo))
	s.pid()
	call(true, "send_to_session", object{"session": id, "prompt": "true"})
	s.apx("session", "send", id, "--queue", "--background", "true")
	s.want(call(false, "list_sessions", nil), `"waiting_for":"slot"`)
	s.want(call(false, "send_to_session", object{"session": id, "prompt": "echo urgent", "interrupt": true}), `"output":"urgent"`)
}

func TestMCPRunsABatchWithinTheScope(t *testing.T) {
	s := newStation(t)
	s.configure(object{"super_agent": object{"permission": "read-only"}})
	s.write("sub/keep", "")
	call := s.toolCaller(t)
	prompts := []string{"pwd", "exit 1", `{"prompt": "true", "check": "touch planted"}`}
	s.want(call(true, "run_batch", object{"name": "b", "runtime": "script", "prompts": prompts, "cwd": ".."}), "not a folder inside")
	s.want(call(true, "run_batch", object{"name": "b", "runtime": "script", "prompts": prompts, "retries": 2}), "there is no check")
	s.want(call(true, "run_batch", object{"name": "b", "runtime": "script", "prompts": prompts, "jobs": 99}), "jobs must be")
	s.want(call(true, "run_batch", object{"name": "b", "runtime": "script", "prompts": []string{"true", " "}}), "prompts:2")
	s.want(call(true, "run_batch", object{"name": "b", "runtime": "script", "prompts": []object{{"prompt": "true"}}}), "do not fit the schema")

	request := object{"name": "b", "runtime": "script", "prompts": prompts, "cwd": "sub", "timeout_s": 90.5, "wait_for_quota_s": 60}
	s.want(call(false, "run_batch", request), `"status":"launched"`, "get_batch")
	s.await("the batch", func() bool { return strings.Contains(call(false, "get_batch", object{"name": "b"}), `"active":false`) })
	s.want(call(false, "get_batch", object{"name": "b"}), `"passed":false`, `"passed":1`, `"failed":2`)
	s.want(call(true, "run_batch", request), `"status":"not_started"`, "nothing was run")
	runs := s.sessions()
	if len(runs) != 3 || runs[2].Permission != "read-only" || s.has("sub/planted") {
		t.Errorf("%+v", runs)
	}
	s.want(call(false, "get_session", object{"session": runs[2].ID}), `"output":"`+s.path("sub"), `"batch":"b"`)

	s.write("mine.txt", "true\n")
	s.apx("batch", "run", "mine.txt", "--runtime", "script")
	s.want(call(true, "run_batch", object{"name": "mine", "runtime": "script", "prompts": []string{"false"}}), "choose another name")
}

func TestMCPCancelsABatch(t *testing.T) {
	s := newStation(t)
	call := s.toolCaller(t)
	call(false, "run_batch", object{"name": "slow", "runtime": "script", "prompts": []string{waitsForGo, "true"}})
	pid := s.pid()
	s.want(call(false, "cancel_batch", object{"name": "slow"}), `"cancelled":2`, `"active":false`)
	if alive(pid) {
		t.Error("its task goes on")
	}
}
