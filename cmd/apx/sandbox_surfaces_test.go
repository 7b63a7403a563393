package main

import (
	"strings"
	"testing"
)

// readsKey says whether a file in the home, beside the project, can be seen.
const readsKey = "echo @session s; cat ~/key 2>/dev/null || echo hidden"

// enterSandboxProject registers a second project, since the first is the home itself.
func (s *station) enterSandboxProject(t *testing.T) {
	if !hasSandbox() {
		t.Skip("needs bubblewrap")
	}
	s.write("key", "the key")
	s.enterRepository()
	s.apx("init")
}

func TestAConfinedSessionIsOpenedOnATerminalOnlyUnconfined(t *testing.T) {
	u := newSandboxUser(t)
	u.confined(readsKey)
	u.env = append(u.env, "SCRIPT_INTERACTIVE=echo opened")

	refused := u.onTerminal("session", "resume", "last", "--continue")
	u.await("the refusal", func() bool { return refused.shows("ran in the sandbox, which has no terminal") })
	opened := u.onTerminal("session", "resume", "last", "--continue", "--no-sandbox")
	u.await("the CLI", func() bool { return opened.shows("opened") })
}

func TestHTTPTakesTheSandbox(t *testing.T) {
	c := newClient(t)
	c.enterSandboxProject(t)

	reply := c.call(200, postRun, object{"runtime": "script", "prompt": readsKey, "sandbox": true}, "2")
	c.want(reply, `"sandbox":true`, `"output":"hidden"`)
	reply = c.call(200, postFollowUp, object{"prompt": readsKey, "allow_read": []string{"../key"}, "background": false}, c.idIn(reply))
	c.want(reply, `"sandbox":true`, `"output":"the key"`)
	c.want(c.call(400, postRun, object{"runtime": "script", "prompt": "true", "allow_host": []string{"a b"}}, "2"), "is not a host")
}

func TestAModelCanAskForTheSandboxButNotWidenOrLeaveIt(t *testing.T) {
	s := newStation(t)
	s.enterSandboxProject(t)
	call := s.toolCaller(t)
	task := func(key string, value any) object {
		return object{"runtime": "script", "project": "project", "prompt": readsKey, key: value}
	}

	s.want(call(false, "call_runtime", task("sandbox", true)), `"sandbox":true`, `"output":"hidden"`)
	s.want(call(false, "send_to_session", object{"session": "last", "prompt": readsKey}), `"output":"hidden"`)
	s.want(call(true, "call_runtime", task("allow_read", []string{"~/key"})), "do not fit the schema")

	s.shell("project", "git -c user.name=a -c user.email=a@b commit -q --allow-empty -m start")
	call(false, "run_batch", object{"name": "b", "runtime": "script", "project": "project", "prompts": []string{"! test -e ~/key"}, "sandbox": true})
	batch := object{"name": "b", "project": "project"}
	s.await("the batch", func() bool { return strings.Contains(call(false, "get_batch", batch), `"active":false`) })
	s.want(call(false, "get_batch", batch), `"passed":true`)

	s.want(call(false, "call_runtime", task("sandbox", false)), `"output":"the key"`)
	s.write(".apx/runtimes.toml", "sandbox = true\n"+detectable)
	s.want(call(false, "call_runtime", task("sandbox", false)), `"output":"hidden"`)
}
