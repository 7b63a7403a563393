//go:build released

package released

import "testing"

func TestConversationsGoOn(t *testing.T) {
	forEachRelease(t, func(u *user) {
		s := newStation(u)
		s.apx("exec", "cody", "My cart is blue. <<say Noted, blue.>>")
		s.apx("exec", s.toolCall("call_runtime", object{"runtime": "script", "prompt": "echo APC_RESULT: $((6 * 7)) carts"})+"<<say Counted.>>")
		withAgent := s.wholeHistory("cody")
		withTools := s.wholeHistory()
		s.upgrade()

		s.apx("exec", "cody", "--conversation", "last", "Which colour?")
		s.wantText(s.lastModelRequest().Text(), "My cart is blue.", "Noted, blue.")
		s.wantHistory(withAgent)
		s.apx("exec", "--conversation", "last", "How many?")
		s.wantText(s.lastModelRequest().Text(), "42 carts", "Counted.")
		s.wantHistory(withTools)
	})
}

// wholeHistory takes one more turn in the last conversation, and returns the messages that the model got.
func (s *station) wholeHistory(agent ...string) []any {
	s.Helper()
	args := append([]string{"exec", "--conversation", "last"}, agent...)
	s.apx(append(args, "Go on.")...)
	return s.history()
}

// history returns the messages of the model's last request but for the system prompt, which a release may reword.
func (s *station) history() []any {
	s.Helper()
	return s.decode(string(s.lastModelRequest().Body))["messages"].([]any)[1:]
}

// wantHistory checks that the model's last request starts with these messages.
func (s *station) wantHistory(want []any) {
	s.Helper()
	got := s.history()
	for _, loss := range losses("messages", want, got[:min(len(got), len(want))]) {
		s.Error(loss)
	}
}

func TestTodaysDaemonDeliversWhatTheOldOneOwed(t *testing.T) {
	forEachRelease(t, func(u *user) {
		const group, topic = -100, 7
		s := newStation(u)
		s.startDaemon()

		// One run ends while no daemon is there, and the other only under today's.
		first := `until [ -e "$HOME/stopped" ] || [ ! -d "$HOME" ]; do sleep 0.02; done; echo ended before $((6 * 7))`
		s.bot.WriteIn(group, topic, owner, s.toolCall("call_runtime", object{"runtime": "script", "prompt": first})+"<<say On it.>>")
		s.message("On it.")
		firstID := s.text(s.json(0, "session", "get", "last"), "id")
		s.bot.Write(owner, "/run script agent=cody "+held+"echo ended after $((6 * 7))")
		s.message("Started script")
		s.awaitHeld()

		s.upgrade()
		s.apx("daemon", "stop")
		if alive(s.pid) {
			s.Fatal("today's apx has not stopped the old daemon")
		}
		s.write("stopped", "")
		s.apx("session", "wait", firstID)
		// What a chat is waiting for is never pruned.
		s.apx("session", "prune", "--older-than", "1ms")
		if owed := s.pendingCallbacks(); owed != 2 {
			s.Fatalf("%d results are owed, want 2", owed)
		}

		s.startDaemon()
		if m := s.message("ended before 42"); m.Chat != group || m.Topic != topic {
			s.Errorf("the result went astray: %+v", m)
		}
		s.letGo()
		if m := s.message("ended after 42"); m.Chat != owner {
			s.Errorf("the result went astray: %+v", m)
		}
		s.await("the callbacks to go", func() bool { return s.pendingCallbacks() == 0 })

		s.bot.WriteIn(group, topic, owner, "<<say Still here.>>")
		s.message("Still here.")
		s.wantText(s.lastModelRequest().Text(), "On it.")
		if results := s.bot.Sent("✅"); len(results) != 2 {
			s.Errorf("want each result once, got %+v", results)
		}
	})
}
