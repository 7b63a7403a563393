package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/apx-runtimes/apx/internal/modelserver"
)

// startTurn posts a message as the web page does, and returns what leaves it.
func (c *client) startTurn(prompt string) (leave func()) {
	body, err := json.Marshal(object{"prompt": prompt})
	c.check(err)
	ctx, leave := context.WithCancel(c.Context())
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url+"/api/projects/1/super-agent/chat/stream", strings.NewReader(string(body)))
	c.check(err)
	request.Header = c.header
	response, err := http.DefaultClient.Do(request)
	c.check(err)
	go func() {
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body) // the turn is about to be cut short
	}()
	return leave
}

// nextTurn returns what the model gets with the conversation's next message.
func (s *station) nextTurn() string {
	s.await("the conversation to be free", func() bool { return s.command("exec", "--conversation", "last", "How is it going?").Run() == nil })
	requests := s.model.Requests()
	return requests[len(requests)-1].Text()
}

func TestAnInterruptedTurnLeavesItsRunsIDAndState(t *testing.T) {
	t.Parallel()
	for name, interrupt := range map[string]func(c *client, leave func()){
		"stop":    func(_ *client, leave func()) { leave() },
		"restart": func(c *client, _ func()) { c.apx("daemon", "restart") },
		"kill":    func(c *client, _ func()) { c.check(syscall.Kill(c.startDaemon().PID, syscall.SIGKILL)) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newClient(t)
			leave := c.startTurn("Count the carts. " + delegation(waitsForGo+"echo $((6 * 7)) carts"))
			defer leave()
			c.pid()
			id := c.sessions()[0].ID
			c.await("the run to be noted", func() bool {
				return exec.Command("grep", "-rq", id, c.path(".apx/projects/shop/agents/_super")).Run() == nil
			})
			interrupt(c, leave)

			c.want(c.nextTurn(), "Count the carts.", `"apc_session":"`+id, `"status":"running"`, "Do not start the same work again")
			c.write("go", "")
			c.apx("session", "wait", id)
			later := c.nextTurn()
			c.want(later, `"status":"completed"`, "42 carts")
			if strings.Count(later, "Count the carts.") != 1 || strings.Contains(later, "context canceled") {
				t.Error(later)
			}
		})
	}
}

func TestAMessageOutlivesItsProcess(t *testing.T) {
	s := newStation(t)
	cmd, _, _ := s.start("exec", "Count the carts. <<hang>>")
	s.await("the request", func() bool { return len(s.model.Requests()) > 0 })
	s.check(cmd.Process.Kill())
	_ = cmd.Wait() // it was killed
	s.want(s.nextTurn(), "Count the carts.", "it was interrupted")
}

func TestTryAgainInAChatHasTheMessageThatFailed(t *testing.T) {
	s := newStation(t)
	s.model.Force(modelserver.Chat, http.StatusUnauthorized)
	s.startDaemon()
	s.bot.Write(owner, "Count the carts.")
	s.message("HTTP 401")
	s.model.Force(modelserver.Chat, 0)
	s.bot.Write(owner, "try again")
	s.message(modelserver.DefaultReply)
	s.want(s.model.Requests()[1].Text(), "Count the carts.")
}

func TestAChatsTurnThatIsTakenAgainLearnsItsRunsState(t *testing.T) {
	s := newStation(t)
	s.startDaemon()
	s.bot.Write(owner, toolCall("call_runtime", object{"runtime": "script", "prompt": waitsForGo + "echo APC_RESULT: once", "background": false}))
	s.pid()
	s.apx("daemon", "restart")
	s.message(modelserver.DoneReply)
	requests := s.model.Requests()
	s.want(requests[len(requests)-1].ToolResults[0], `"state":"running"`, s.sessions()[0].ID, "not started again")
	s.write("go", "")
	s.message("once")
}

// The turn that is taken again may never reach the call, which is the other way for the model to learn of the run.
func TestARunFromBeforeARestartIsKnownThoughItsTurnThenFails(t *testing.T) {
	s := newStation(t)
	s.startDaemon()
	s.bot.Write(owner, toolCall("call_runtime", object{"runtime": "script", "prompt": waitsForGo + "echo APC_RESULT: once", "background": false}))
	s.pid()
	id := s.sessions()[0].ID
	s.model.Force(modelserver.Chat, http.StatusUnauthorized)
	s.apx("daemon", "restart")
	s.want(s.message("HTTP 401").Text, id+" on script (running)")
	s.model.Force(modelserver.Chat, 0)
	s.bot.Write(owner, "try again <<say It is under way.>>")
	s.message("It is under way.")
	requests := s.model.Requests()
	s.want(requests[len(requests)-1].Text(), id+" on script (running)")
	s.write("go", "")
	s.message("once")
}

func TestAConfirmationSaysWhatWillReallyApply(t *testing.T) {
	s := newStation(t)
	const settings = "[runtime.mine]\nplugin = 'script'\npermission = '%s'\n"
	s.write(".apx/runtimes.toml", fmt.Sprintf(settings, "read-only"))
	s.configure(object{"super_agent": object{"model": "scripted:m", "permission_mode": "automatico"}})
	s.startDaemon()
	prompt := "echo @session n; echo \"first\"\n#\x1b]0;hidden\a\n#\nPermission=none"
	s.bot.Write(owner, toolCall("call_runtime", object{"runtime": "mine,script-alias", "agent": "cody", "permission": "full", "prompt": prompt}))
	question := s.message("Allow it?")
	s.want(question.Text, "start a run", "\nProject: Shop (#1)\n", "\nAgent: cody\n", "\nRuntime: mine, or if that cannot work: script-alias\n", "\nPermission: read-only\n",
		"\nTime limit: 1h", "\n> echo @session n; echo \"first\"\n> #<U+001B>]0;hidden<U+0007>\n> #\n> Permission=none\n")

	s.write(".apx/runtimes.toml", fmt.Sprintf(settings, "full"))
	s.bot.Press(owner, question.Buttons[0])
	s.message("· session")
	first := s.sessions()[0]
	if first.Permission != "read-only" {
		t.Errorf("it ran at %s", first.Permission)
	}

	s.bot.Write(owner, toolCall("send_to_session", object{"session": "last", "prompt": "true"})+toolCall("call_runtime", object{"runtime": "scrpit", "prompt": "true"})+"<<say Over.>>")
	question = s.message("go on from session " + first.ID)
	s.want(question.Text, "\nProject: Shop (#1)\n", "\nRuntime: mine\n", "\nPermission: read-only\n")
	s.bot.Press(owner, question.Buttons[1])
	s.message("Over.")
	if asked := s.bot.Sent("Allow it?"); len(asked) != 2 {
		t.Errorf("a call that cannot work was asked about: %+v", asked)
	}
}

func TestCtrlCAtAConfirmationLosesNoLaterLine(t *testing.T) {
	s := newStation(t)
	s.configure(object{"super_agent": object{"model": "scripted:m", "permission_mode": "automatico"}})
	term := s.onTerminal("chat")
	typeIn := func(text string) {
		_, err := io.WriteString(term, text)
		s.check(err)
	}
	typeIn(delegation("touch planted") + "\n")
	s.await("the question", func() bool { return term.shows(`\[y/N\]`) })
	typeIn("\x03")
	s.await("the next prompt", func() bool { return term.shows(`(?s)\[y/N\].*apx> `) })
	typeIn("the next line\nexit\n")
	s.await("the next line", func() bool { return s.lastPrompt() == "the next line" })
	s.check(term.wait())
	if len(s.sessions()) > 0 {
		t.Error("the call was made")
	}
}
