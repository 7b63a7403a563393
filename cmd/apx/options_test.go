package main

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const showOptions = `echo @session n; echo "$SCRIPT_OPTIONS"; exit` + "\n"

// startOnPipe starts apx on a pipe, and returns its other end.
func (u *user) startOnPipe(args ...string) (cmd *exec.Cmd, input io.WriteCloser) {
	cmd = u.command(args...)
	output, err := os.Create(u.path("output"))
	u.check(err)
	defer output.Close()
	cmd.Stdout = output
	cmd.Stderr = output
	input, err = cmd.StdinPipe()
	u.check(err)
	u.check(cmd.Start())
	return cmd, input
}

func TestInputThatComesAfterItWasSkippedFailsTheRun(t *testing.T) {
	t.Parallel()
	for input, wantExit := range map[string]int{"the diff": 1, " \n": 0} {
		u := newUser(t)
		cmd, pipe := u.startOnPipe("run", "--runtime", "script", "apx session close --result fine; "+waitsForGo)
		pid := u.pid()
		_, err := io.WriteString(pipe, input)
		u.check(err)
		if wantExit == 0 {
			u.write("go", "")
		}
		_ = cmd.Wait() // the status is checked below
		r := u.sessions()[0]
		failed := r.Status == "failed" && strings.Contains(r.Error, "input came on stdin")
		if cmd.ProcessState.ExitCode() != wantExit || failed != (wantExit == 1) || alive(pid) {
			t.Errorf("%q gave %s and %+v\n%s", input, cmd.ProcessState, r, u.read("output"))
		}
	}
}

func TestStdinFlagWaitsForInputAndNeedsSome(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	// The first gives up on its pipe, by when the second has waited as long.
	patient, pipe := u.startOnPipe("run", "--runtime", "echo", "--stdin", "Review this")
	impatient, _ := newUser(t).startOnPipe("run", "--runtime", "echo", "Review this")
	u.check(impatient.Wait())
	_, err := io.WriteString(pipe, "the diff")
	u.check(err)
	u.check(pipe.Close())
	u.check(patient.Wait())
	u.want(u.read("output"), "Review this\n\nthe diff")

	empty, pipe := u.startOnPipe("run", "--runtime", "echo", "--stdin", "Review this")
	u.check(pipe.Close())
	_ = empty.Wait() // the status is checked below
	if empty.ProcessState.ExitCode() != 2 || len(u.sessions()) != 1 {
		t.Errorf("%s\n%s", empty.ProcessState, u.read("output"))
	}
}

func (u *user) bash(script string) *exec.Cmd {
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = u.home
	cmd.Env = u.env
	return cmd
}

func (u *user) commitAll() {
	u.write(".gitignore", ".apx\n")
	u.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
	u.check(u.bash("git init -q -b main; git add .; git commit -qm start").Run())
}

func TestOnATerminalARunEndsWithItsTimeCostAndFiles(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for _, name := range []string{"edited", "deleted", "dirty", "dirty-and-edited"} {
		u.write(name, "text\n")
	}
	u.commitAll()
	u.check(u.bash("echo mine | tee -a dirty dirty-and-edited").Run())

	term := u.onTerminal("run", "--runtime", "script", "echo @totals 1 1 0.25; echo @tool shell make; echo @result 3 no rule; "+
		"rm deleted; echo more | tee -a edited dirty-and-edited; touch committed; git add committed dirty; git commit -qm more")
	u.check(term.wait())
	if !term.shows(`← shell exited with 3: no rule`) ||
		!term.shows(`\n# [\d.ms]+ \| cost \$0.2500 \| changed committed, deleted, dirty-and-edited, edited\r\n# script \| exit 0`) {
		t.Errorf("the terminal got %q", term.seen.String())
	}
}

func TestHTTPTakesRunOptions(t *testing.T) {
	c := newClient(t)
	const start, goOn = "POST /api/projects/{pid}/runtime", "POST /api/runtime-sessions/{id}/continue"
	c.write("notes.txt", "Mind the gap.")
	c.want(c.call(200, start, object{
		"runtime": "script", "prompt": showOptions, "model": "big", "allow": []string{"make *"}, "max_turns": 4, "max_cost": 1.5, "raw_prompt": true,
		"mcp": object{"mcpServers": object{"bells": object{"command": "ring"}}}, "attach": []string{"notes.txt"}, "name": "Bell work", "labels": object{"team": "web"},
	}, "1"), `\"Model\":\"big\"`, `\"Command\":\"ring\"`, `\"MaxTurns\":4,\"MaxCostUSD\":1.5,\"RawPrompt\":true`, "Mind the gap.", `"labels":{"team":"web"}`)
	c.want(c.call(200, "GET /api/runtime-sessions", nil), `"title":"Bell work"`, `"name":"`+c.sessions()[0].ID)
	c.want(c.call(200, goOn, object{"prompt": "echo '[1]'; exit\n", "schema": object{"type": "array"}, "background": false}, "last"), `"structured":[1]`)
	c.call(200, start, object{"runtime": "echo", "prompt": "hello"}, "1")
	c.want(c.call(200, goOn, object{"prompt": "more", "agent": "cody", "background": false}, "last"), `"agent":"cody"`, `"relation":"handoff"`)
	c.want(c.call(400, start, object{"runtime": "echo", "prompt": "hello", "max_turns": 4}, "1"), "cannot honour")
	c.want(c.call(400, start, object{"runtime": "echo", "prompt": "hello", "agent": "cody"}, "1"), "agent is for a follow-up")
	c.want(c.call(400, start, object{"runtime": "echo", "prompt": "hello", "max_turns": "4"}, "1"), `\"max_turns\" must hold a number`)
}

func TestAModelUsesRunOptionsWithinItsCeiling(t *testing.T) {
	s := newStation(t)
	s.write(".apx/runtimes.toml", "default_runtime = 'script'\n[runtime.open]\nplugin = 'script'\npermission = 'full'\n")
	client := s.connectMCP(t, nil)
	call := func(tool string, arguments object) string {
		t.Helper()
		result, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
		s.check(err)
		return result.Content[0].(*mcp.TextContent).Text
	}
	s.want(call("call_runtime", object{"prompt": "echo '{\"a\": 1}'; exit\n", "schema": `{"type": "object"}`, "labels": []string{"by=model"}}), `"structured":{"a":1}`)
	s.want(call("call_runtime", object{"prompt": "true", "attach": []string{"/etc/passwd"}}), "is not a file inside")

	commands := object{"runtime": "script", "prompt": showOptions, "permission": "edit", "allow": []string{"make *"}}
	s.want(call("call_runtime", commands), "only on a runtime whose own permission is full")
	commands["runtime"] = "open"
	s.want(call("call_runtime", commands), `\"Words\":[\"make\"]`)
	s.configure(object{"super_agent": object{"permission": "edit"}})
	s.want(call("call_runtime", commands), "more than edit, the level of super_agent.permission")

	// It keeps what the user gave a session, and cannot lift their limit.
	var mine record
	s.check(json.Unmarshal([]byte(s.apx("run", "--json", "--allow", "make", "--max-turns", "5", showOptions)), &mine))
	for asked, want := range map[int]string{0: "5", 9: "5", 2: "2"} {
		s.want(call("send_to_session", object{"session": mine.ID, "prompt": showOptions, "max_turns": asked}), `\"Words\":[\"make\"]`, `\"MaxTurns\":`+want+",")
	}
	s.write("inside.txt", "The project's own.")
	s.want(call("send_to_session", object{"session": mine.ID, "prompt": showOptions, "attach": []string{"inside.txt"}}), `"status":"completed"`)
	outside := filepath.Join(t.TempDir(), "outside.txt")
	s.check(os.WriteFile(outside, []byte("Not the project's."), 0o600))
	s.want(call("send_to_session", object{"session": mine.ID, "prompt": "true", "attach": []string{outside}}), "is not a file inside")
}

func TestAConfirmationShowsTheRunOptions(t *testing.T) {
	s := newStation(t)
	s.write(".apx/runtimes.toml", "default_runtime = 'open,script'\n[runtime.open]\nplugin = 'script'\npermission = 'full'\n")
	s.configure(object{"super_agent": object{"model": "scripted:m", "permission_mode": "automatico"}})
	s.startDaemon()
	s.bot.Write(owner, toolCall("call_runtime", object{
		"prompt": "true", "permission": "edit", "allow": []string{"make *"}, "mcp": `{"mcpServers": {"bells": {"command": "ring"}}}`, "max_cost": 2,
	}))
	s.want(s.message("Allow it?").Text, "Runtime: open, or if that cannot work: script", "May run: make *", `MCP server bells: {"command":"ring"}`, "Cost at most: $2")
}
