package main

import (
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/internal/modelserver"
)

func TestAChatIsToldOfAFailedCheck(t *testing.T) {
	s := newStation(t)
	s.configureCheck()
	s.startDaemon()
	s.bot.Write(owner, toolCall("call_runtime", object{"runtime": "script", "prompt": "echo '<<say All is well.>>'", "check": true}))
	s.want(s.message("All is well.").Text, "The check failed.")
	s.want(s.lastPrompt(), `"check_passed":false`, "2 tests are red")

	// After a restart, a result goes as it is.
	s.bot.Write(owner, toolCall("call_runtime", object{"runtime": "script", "prompt": waitsForGo, "check": true})+"<<say On it.>>")
	s.message("On it.")
	s.apx("daemon", "restart")
	s.write("go", "")
	s.want(s.message("⚠️ script check failed").Text, "2 tests are red")
	s.bot.Write(owner, "/sessions")
	s.message("· check_failed ·")
}

func TestASessionThatClosesItselfIsNoSuccessBeforeItsCheck(t *testing.T) {
	s := newStation(t)
	s.configureCheck()
	s.startDaemon()
	// It goes on for longer than the reconciler waits.
	script := "apx session close --result 'closed early'; sleep 4"
	s.bot.Write(owner, toolCall("call_runtime", object{"runtime": "script", "prompt": script, "check": true}))
	s.want(s.message("· session").Text, "check failed")
}

func TestAReplyToABusySessionIsQueued(t *testing.T) {
	s := newStation(t)
	s.startDaemon()
	s.bot.Write(owner, "/run script echo @session n; "+waitsForGo+"echo first >order")
	s.bot.Reply(owner, s.message("Started"), "echo second >>order")
	s.bot.Reply(owner, s.message("Queued"), "echo third >>order")
	s.await("both to be queued", func() bool { return len(s.bot.Sent("Queued")) == 2 })
	s.write("go", "")
	s.await("three results", func() bool { return len(s.bot.Sent("✅")) == 3 })
	s.want(s.read("order"), "first\nsecond\nthird\n")
}

func TestTheQuestionShowsWhatATaskWillRun(t *testing.T) {
	s := newStation(t)
	s.configure(object{"super_agent": object{"model": "scripted:m", "permission_mode": "automatico"}})
	s.configureCheck()
	s.commitAll()
	s.startDaemon()
	refuse := func(tool string, arguments object, wish string) string {
		t.Helper()
		s.bot.Write(owner, toolCall(tool, arguments)+"<<say Did not "+wish+".>>")
		question := s.message(wish)
		s.bot.Press(owner, s.bot.Sent("Allow it?")[len(s.bot.Sent("Allow it?"))-1].Buttons[1])
		s.message("Did not " + wish)
		if strings.Contains(question.Text, "dry run") {
			t.Error(question.Text)
		}
		return question.Text
	}
	s.want(refuse("call_runtime", object{"runtime": "idle", "prompt": "Mend it.", "base": "main", "retries": 2, "wait_for_quota_s": 60}, "start a run"),
		"Worktree: a new one", "Base: main", "Setup: echo preparing", "Check: sh check.sh", "Retries: 2", "Wait for quota: 1m0s")
	s.want(refuse("run_batch", object{"name": "b", "runtime": "idle", "prompts": []string{"One.", "Two.\nCheck: none"}, "jobs": 2, "worktree": true}, "run the batch b-"),
		"Tasks: 2", "At once: 2", "Check: sh check.sh", "Time limit: 1h", "Prompt 1:\n> One.", "Prompt 2:\n> Two.\n> Check: none")
	tasks := []object{{"name": "one", "prompt": "One."}, {"prompt": "Two.", "after": []string{"one"}}}
	s.want(refuse("run_batch", object{"name": "named", "runtime": "idle", "tasks": tasks}, "run the batch named-"), "Name of task 1: one", "Task 2 comes after: one\nPrompt 2:")

	id := strings.TrimSpace(s.apx("run", "--background", "--runtime", "idle", "--check", "false own", "Paint it."))
	s.await("its end", func() bool { return s.sessions()[0].Status != "running" })
	s.want(refuse("retry_session", object{"session": id}, "retry session "+id), "Check: false own", "> Paint it.")
	s.want(refuse("send_to_session", object{"session": id, "prompt": "Stop.", "interrupt": true}, "go on from"), "stop that turn")
	if len(s.sessions()) != 1 {
		t.Errorf("%+v", s.sessions())
	}
}

func TestAReplayedTurnStartsNoSecondBatch(t *testing.T) {
	s := newStation(t)
	named := func(name string) string {
		return toolCall("run_batch", object{"name": name, "runtime": "script", "prompts": []string{"echo ran >>count"}})
	}
	s.model.Rewrite(func(string) string { return named("first") + "<<hang>>" })
	s.startDaemon()
	s.bot.Write(owner, "do them all")
	s.await("the launch", func() bool { return len(s.model.Requests()) == 2 })
	s.model.Rewrite(func(string) string { return named("renamed") })
	s.apx("daemon", "restart")
	s.message(modelserver.DoneReply)

	last := s.model.Requests()[len(s.model.Requests())-1]
	s.want(last.Prompt, "Before a restart", "the batch first-")
	s.want(last.ToolResults[0], "this call was not run", "the batch first-")
	s.await("the task", func() bool { return s.read("count") != "" })
	if batches := s.apx("batch", "list"); strings.Contains(batches, "renamed") {
		t.Error(batches)
	}
}

func TestAReplayedTurnRetriesOnce(t *testing.T) {
	s := newStation(t)
	s.configureCheck()
	id := strings.TrimSpace(s.apx("run", "--background", "--runtime", "idle", "--check", "false", "Paint it."))
	s.await("its end", func() bool { return s.sessions()[0].Status != "running" })
	retry := toolCall("retry_session", object{"session": id})
	s.model.Rewrite(func(string) string { return retry + "<<hang>>" })
	s.startDaemon()
	s.bot.Write(owner, "try again")
	s.await("the launch", func() bool { return len(s.model.Requests()) == 2 })
	s.want(s.model.Requests()[1].ToolResults[0], `"status":"launched"`)
	s.await("the retry's end", func() bool { return s.sessions()[0].Status != "running" })
	s.model.Rewrite(func(string) string { return retry })
	s.apx("daemon", "restart")
	s.message(modelserver.DoneReply)
	s.awaitDelivery()
	if len(s.sessions()) != 2 {
		t.Errorf("%+v", s.sessions())
	}
}

func TestAReportStartsNoBatch(t *testing.T) {
	s := newStation(t)
	s.model.Rewrite(func(prompt string) string {
		if strings.Contains(prompt, "[A2A report]") {
			return toolCall("run_batch", object{"name": "b", "runtime": "script", "prompts": []string{"true"}})
		}
		return prompt
	})
	s.startDaemon()
	s.bot.Write(owner, delegation("true"))
	s.message("· session")
	requests := s.model.Requests()
	s.want(requests[len(requests)-1].ToolResults[0], "only the user's own message")
}
