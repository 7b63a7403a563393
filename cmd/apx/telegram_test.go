package main

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/apx-runtimes/apx/internal/modelserver"
	"github.com/apx-runtimes/apx/internal/testing/botserver"
)

func TestTheSuperAgentAnswersAtOnceAndReportsLater(t *testing.T) {
	s := newStation(t)
	s.startDaemon()
	s.bot.WriteIn(-100, 7, owner, delegation(waitsForGo+`echo '<<say In my own words.>>'`)+"<<say On it.>>")
	if m := s.message("On it."); m.Chat != -100 || m.Topic != 7 {
		t.Errorf("it answered in %+v", m)
	}
	s.want(s.model.Requests()[1].ToolResults[0], `"status":"launched"`, `"background":true`, `"apc_session":"`)
	s.write("go", "")
	if m := s.message("In my own words."); m.Topic != 7 || !strings.Contains(m.Text, s.sessions()[0].ID) {
		t.Errorf("the report is %+v", m)
	}
	s.want(s.model.Requests()[2].Text(), "[A2A report]", "not from the user", "On it.")
	s.awaitDelivery()
	s.await("the typing indicator", func() bool { return s.bot.Typing() > 0 })
}

func TestWithTheModelDownTheResultGoesDirect(t *testing.T) {
	s := newStation(t)
	s.startDaemon()
	s.bot.Write(owner, delegation(waitsForGo+"echo boom >&2; exit 4"))
	s.message(modelserver.DoneReply)
	s.model.Force(modelserver.Chat, http.StatusServiceUnavailable)
	s.write("go", "")
	s.want(s.message("⚠️ script failed").Text, "exit status 4: boom")
}

func TestReportsChainOnlySoFar(t *testing.T) {
	s := newStation(t)
	s.model.Rewrite(func(string) string { return delegation("true") })
	s.startDaemon()
	s.bot.Write(owner, "never stop")
	s.await("four reports", func() bool { return len(s.bot.Sent("· session")) == 4 })
	s.awaitDelivery()
	requests := s.model.Requests()
	if s.want(requests[len(requests)-1].ToolResults[0], "only 3 reports in a row"); len(s.sessions()) != 4 {
		t.Errorf("%d runs", len(s.sessions()))
	}
}

func TestBackgroundFalseWaitsInAChat(t *testing.T) {
	s := newStation(t)
	s.startDaemon()
	s.bot.Write(owner, toolCall("call_runtime", object{"runtime": "script", "prompt": "echo APC_RESULT: now", "background": false}))
	s.message(modelserver.DoneReply)
	s.awaitDelivery()
	if s.want(s.model.Requests()[1].ToolResults[0], `"result":"now"`); len(s.bot.Sent("")) != 1 {
		t.Errorf("the result was sent as well: %+v", s.bot.Sent(""))
	}
}

func TestAStrangerLearnsTheirIDAndNothingElse(t *testing.T) {
	s := newStation(t)
	s.startDaemon()
	s.bot.Write(stranger, "/run script touch planted")
	s.bot.Write(stranger, "hello")
	s.bot.Write(owner, "/sessions")
	s.message("No sessions yet.")
	s.message("Your user id is 666.")
	if len(s.bot.Sent("")) != 2 || len(s.model.Requests()) > 0 {
		t.Errorf("%+v", s.bot.Sent(""))
	}
}

func TestCommandsNeedNoModel(t *testing.T) {
	s := newStation(t)
	s.configure(object{"super_agent": object{}})
	s.startDaemon()
	s.bot.Write(owner, "hello")
	s.message("no model is configured")
	s.bot.Write(owner, "/run@other_bot script touch planted")
	s.bot.Write(owner, "/run@apx_bot script agent=cody "+waitsForGo)
	s.message("Started script as session")
	s.bot.Write(owner, "/sessions")
	s.message("script (agent cody) · running")
	s.bot.Write(owner, "/cancel")
	s.message("⚠️ script (agent cody) cancelled")
	s.bot.Write(owner, "/run scrpit hello")
	s.message("runtimes: echo, script")

	s.bot.Write(owner, `/run script yes '🙂 _a_ <b>' | head -n 900; cat .apx/config.json; echo the end`)
	s.message("the end")
	if parts := s.bot.Sent("🙂 _a_ <b>"); len(parts) < 3 || len(s.bot.Sent(botserver.Token)) > 0 || len(s.sessions()) != 2 {
		t.Errorf("%d parts, %d with the token, %d runs", len(parts), len(s.bot.Sent(botserver.Token)), len(s.sessions()))
	}
}

func TestConfirmationIsAskedForInTheChat(t *testing.T) {
	s := newStation(t)
	s.configure(object{"super_agent": object{"model": "scripted:m", "permission_mode": "automatico"}})
	s.startDaemon()
	s.bot.Write(owner, delegation("echo first")+"<<say Dropped.>>")
	question := s.message("echo first")
	s.bot.Press(stranger, question.Buttons[0])
	s.bot.Press(owner, question.Buttons[1])
	s.message("Dropped.")
	s.bot.Write(owner, delegation("echo second"))
	s.bot.Press(owner, s.message("echo second").Buttons[0])
	s.message("· session")
	if runs := s.sessions(); len(runs) != 1 || runs[0].Output != "second" {
		t.Errorf("%+v", runs)
	}
}

func TestTelegramsErrors(t *testing.T) {
	s := newStation(t)
	limited := false
	s.bot.Refuse(func(method string, m botserver.Message) *botserver.Refusal {
		switch {
		case method != "sendMessage":
		case !limited:
			limited = true
			return &botserver.Refusal{Code: 429, Description: "Too Many Requests", Parameters: object{"retry_after": 1}}
		case m.Chat == -1:
			return &botserver.Refusal{Code: 400, Description: "group chat was upgraded", Parameters: object{"migrate_to_chat_id": -1001234567890}}
		case m.Topic == 9:
			return &botserver.Refusal{Code: 400, Description: "Bad Request: message thread not found"}
		case m.Chat == -3:
			return &botserver.Refusal{Code: 403, Description: "Forbidden: bot was kicked"}
		}
		return nil
	})
	s.startDaemon()
	s.bot.WriteIn(-1, 0, owner, "/run script echo moved")
	s.bot.WriteIn(-2, 9, owner, "/run script echo topicless")
	s.bot.WriteIn(-3, 0, owner, "/run script echo kicked")
	if moved, topicless := s.message("moved"), s.message("topicless"); moved.Chat != -1001234567890 || topicless.Chat != -2 {
		t.Errorf("%+v, %+v", moved, topicless)
	}
	s.await("the mark", func() bool { return strings.Contains(s.apx("daemon", "status"), "undeliverable: session") })
	s.want(s.apx("daemon", "status"), "for chat -3", "bot was kicked")

	s.bot.Refuse(nil)
	s.apx("daemon", "restart")
	s.message("kicked")
}

func TestTheTokenIsInNoLog(t *testing.T) {
	s := newStation(t)
	s.config["telegram"].(object)["api_url"] = "http://127.0.0.1:1"
	s.configure(nil)
	s.startDaemon()
	s.await("the error", func() bool { return strings.Contains(s.apx("daemon", "status"), "connection refused") })
	if seen := s.apx("daemon", "status") + s.apx("daemon", "logs"); strings.Contains(seen, "not-a-real-secret") {
		t.Error(seen)
	}
}

func TestAClosedSessionIsDeliveredWhileItsProcessGoesOn(t *testing.T) {
	s := newStation(t)
	s.startDaemon()
	s.bot.Write(owner, "/run script apx session close --result 'closed early'; "+waitsForGo)
	s.message("closed early")
	s.awaitDelivery()
	s.write("go", "")
	s.apx("session", "wait", "last")
	s.apx("daemon", "stop")
	if results := s.bot.Sent("✅"); len(results) != 1 {
		t.Errorf("%+v", results)
	}
}

func TestARunCanRestartTheDaemon(t *testing.T) {
	s := newStation(t)
	before := s.startDaemon()
	s.bot.Write(owner, "/run script apx daemon restart; echo APC_RESULT: restarted")
	s.message("APC_RESULT: restarted")
	// The new daemon has shed that run, so a run of its own is not inside it.
	s.bot.Write(owner, `/run script echo "depth $APX_RUN_DEPTH"`)
	if s.message("depth 1"); s.startDaemon().PID == before.PID {
		t.Error("it is the same daemon")
	}
}

func TestTheNodeAPXsCallbacksAreDelivered(t *testing.T) {
	s := newStation(t)
	s.write(".apx/projects/shop/agents/cody/sessions/2026-05-02-04.md",
		"---\nid: 2026-05-02-04\nagent: cody\nstatus: ✅ Completed\nstarted: 2026-05-02T09:00:00Z\ncompleted: 2026-05-02T09:01:00Z\nresult: 3 files changed\nruntime: aider\n---\n")
	s.write(".apx/pending-callbacks/2026-05-02-04.json", fmt.Sprintf(`{"session_id": "2026-05-02-04", "channel": "telegram", "chat_id": "%d", "tg_channel": "main", "agent": null,
		"session_path": "/home/user/.apx/projects/shop/agents/cody/sessions/2026-05-02-04.md", "created": "2026-05-02T09:00:00Z"}`, owner))
	s.startDaemon()
	s.want(s.message("✅ aider (agent cody)").Text, "3 files changed")
	s.awaitDelivery()
}

func TestAHundredBackgroundRunsAreAllDelivered(t *testing.T) {
	s := newStation(t)
	s.configure(object{"delivery": object{}})
	s.startDaemon()
	s.check(syscall.Mkfifo(s.path("gate"), 0o600))
	gate, err := os.OpenFile(s.path("gate"), os.O_RDWR, 0)
	s.check(err)
	defer gate.Close()
	for i := range 100 {
		s.bot.Write(owner, delegation(fmt.Sprintf("read line <gate; echo '<<say Report %d.>>'", i)))
	}
	for i := range 100 {
		s.await("all to be running", func() bool { return len(s.bot.Sent(modelserver.DoneReply)) > i })
	}
	_, err = gate.WriteString(strings.Repeat("\n", 100))
	s.check(err)
	s.awaitDelivery()
	for i := range 100 {
		if reports := s.bot.Sent(fmt.Sprintf("Report %d.", i)); len(reports) != 1 {
			t.Errorf("run %d has %d reports", i, len(reports))
		}
	}
}

func TestAReplyOutlastsAnOutage(t *testing.T) {
	s := newStation(t)
	failures := 0
	s.bot.Refuse(func(method string, _ botserver.Message) *botserver.Refusal {
		if method == "sendMessage" && failures < 8 {
			failures++
			return &botserver.Refusal{Code: http.StatusBadGateway, Description: "Bad Gateway"}
		}
		return nil
	})
	s.startDaemon()
	s.bot.Write(owner, "<<say Still here.>>")
	s.message("Still here.")
}

func TestAReplayedTurnIsToldWhatItHadStarted(t *testing.T) {
	s := newStation(t)
	s.model.Rewrite(func(string) string { return delegation("echo A; "+waitsForGo) + "<<hang>>" })
	s.startDaemon()
	s.bot.Write(owner, "do A and B")
	s.await("the first launch", func() bool { return len(s.model.Requests()) == 2 })
	s.model.Rewrite(func(string) string { return delegation("echo B") + delegation("echo B") })
	s.apx("daemon", "restart")
	s.await("the second launch", func() bool { return len(s.model.Requests()) >= 5 })
	s.model.Rewrite(nil)
	results := s.model.Requests()[4].ToolResults
	s.want(results[0], "this call was not run", "echo A")
	s.want(results[1], `"status":"launched"`)
	s.write("go", "")
	s.message("✅")
}

func TestAResultDoesNotWaitForEverBehindATurn(t *testing.T) {
	s := newStation(t)
	s.startDaemon()
	s.bot.Write(owner, delegation("echo ready")+"<<hang>>")
	s.want(s.message("✅").Text, "ready")
}

func TestAChatGetsTheEndOfAChainOnce(t *testing.T) {
	s := newStation(t)
	s.write(".apx/runtimes.toml", "[runtime.gone]\nplugin = 'script'\nbinary = '/opt/gone'\n")
	s.startDaemon()
	s.bot.Write(owner, "/run gone,script "+waitsForGo+"echo rescued")
	s.pid()
	s.apx("daemon", "restart")
	s.write("go", "")
	s.want(s.message("✅ script").Text, "gone failed (not_installed)", "rescued")
	if s.awaitDelivery(); len(s.bot.Sent("⚠️")) > 0 {
		t.Errorf("%+v", s.bot.Sent(""))
	}
}
