package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/internal/modelserver"
	"github.com/apx-runtimes/apx/internal/testing/botserver"
)

func (s *station) lastPrompt() string {
	requests := s.model.Requests()
	return requests[len(requests)-1].Prompt
}

// wantOneRun checks that all that the user wrote went to one run, and none of it to the model.
func (s *station) wantOneRun(prompt string) {
	s.Helper()
	s.message("✅")
	runs := s.sessions()
	stored := s.read(strings.TrimPrefix(runs[0].Path, s.home))
	quoted := "\n> " + strings.ReplaceAll(prompt, "\n", "\n> ") + "\n"
	if !strings.Contains(stored, quoted) || len(runs) != 1 || len(s.model.Requests()) > 0 {
		s.Errorf("%d runs and %d requests to the model; the record is:\n%s", len(runs), len(s.model.Requests()), stored)
	}
}

func TestALongPasteIsOneMessage(t *testing.T) {
	t.Parallel()
	for name, prompt := range map[string]string{
		"lines":              strings.Repeat("# 🙂 a line of the plan\n", 500) + "true",
		"no space":           "#" + strings.Repeat("x", 9000),
		"cut at half":        "#" + strings.Repeat("x", 2100) + "\n#" + strings.Repeat("y", 2100),
		"long but whole":     "#" + strings.Repeat("x", 3000),
		"a command after it": "cat <<END\n" + strings.Repeat("x", 4070) + "\n/run script touch planted\nEND",
	} {
		t.Run(name, func(t *testing.T) {
			s := newStation(t)
			s.startDaemon()
			s.bot.Write(owner, "/run script\n"+prompt)
			s.wantOneRun(prompt)
		})
	}
}

func TestAPasteStaysWholeThroughARestartAndAnOutage(t *testing.T) {
	s := newStation(t)
	s.startDaemon()
	var refusals atomic.Int64
	sent := time.Now().Unix()
	s.bot.Post(owner, 0, owner, object{"date": sent, "text": "/run script #" + strings.Repeat("x", 4000)})
	s.await("the first piece to be stored", func() bool { return strings.Contains(s.read(".apx/telegram/4242.json"), "xxx") })
	s.bot.Refuse(func(string, botserver.Message) *botserver.Refusal {
		refusals.Add(1)
		return &botserver.Refusal{Code: http.StatusBadGateway, Description: "Bad Gateway"}
	})
	s.apx("daemon", "restart")
	s.await("the outage to outlast the wait for a piece", func() bool { return refusals.Load() >= 7 })
	s.bot.Post(owner, 0, owner, object{"date": sent + 1, "text": "true"})
	s.bot.Refuse(nil)
	s.wantOneRun("#" + strings.Repeat("x", 4000) + "\ntrue")
}

func TestWhatIsNoPieceIsNotJoined(t *testing.T) {
	s := newStation(t)
	long := "/run script #" + strings.Repeat("x", 4000)
	s.bot.Post(owner, 0, owner, object{"text": long, "date": time.Now().Unix() - 60})
	s.bot.Write(owner, "/run script echo a minute later")
	s.bot.Write(owner, "/run script #"+strings.Repeat("x", 2500))
	s.bot.Write(owner, "/run script echo too short for a cut")
	s.bot.Write(owner, long)
	s.bot.Post(owner, 0, owner, object{"text": "/run script touch planted", "forward_origin": object{"type": "hidden_user"}})
	s.startDaemon()
	s.await("five results", func() bool { return len(s.bot.Sent("✅")) == 5 })
	s.message(modelserver.DefaultReply)
	s.want(s.lastPrompt(), "A forwarded message", "touch planted")
}

func TestCaptionsAndFormattedPastesAreRead(t *testing.T) {
	s := newStation(t)
	s.startDaemon()
	photo := []object{{"file_id": "a"}}
	s.bot.Post(owner, 0, owner, object{"media_group_id": "1", "photo": photo})
	s.bot.Post(owner, 0, owner, object{"media_group_id": "1", "photo": photo, "caption": "🙂 see this <<say Seen.>>",
		"caption_entities": []object{{"type": "text_link", "offset": 7, "length": 4, "url": "https://example.com/"}}})
	s.want(s.message("Seen.").Text, "the photo was left out")
	s.want(s.lastPrompt(), "attachment (photo)", "see this (https://example.com/) <<say")
	if sent := s.bot.Sent(""); len(sent) != 1 {
		t.Errorf("an album got these answers: %+v", sent)
	}

	paragraph := func(text any) []object { return []object{{"type": "paragraph", "text": text}} }
	s.bot.Post(-100, 7, owner, object{"rich_message": object{"blocks": []object{
		{"type": "heading", "size": 2, "text": "Plan"},
		{"type": "list", "items": []object{
			{"label": "1.", "blocks": paragraph([]any{"Run ", object{"type": "code", "text": "make"}})},
			{"label": "2.", "has_checkbox": true, "blocks": paragraph(object{"type": "url", "text": object{"type": "bold", "text": "docs"}, "url": "https://example.com/"})},
		}},
		{"type": "pre", "language": "go", "text": "x := 1"},
		{"type": "table", "cells": [][]object{{{"text": "a"}, {"text": "b"}}}},
		{"type": "blockquote", "blocks": paragraph("Quoted")},
		{"type": "not_invented_yet", "text": object{"type": "sparkling", "text": "<<say Read.>>"}},
	}}})
	s.message("Read.")
	const want = "## Plan\n\n1. Run `make`\n2. [ ] docs (https://example.com/)\n\n```go\nx := 1\n```\n\n| a | b |\n\n> Quoted\n\n<<say Read.>>"
	if s.lastPrompt() != want {
		t.Errorf("the model got:\n%s", s.lastPrompt())
	}

	s.bot.Post(owner, 0, owner, object{"document": object{"file_id": "a"}, "caption": "/run echo Hello"})
	s.want(s.message("Started echo").Text, "the document was left out")
}

func TestOnlyAPersonsMessageIsAnswered(t *testing.T) {
	s := newStation(t)
	s.startDaemon()
	for _, user := range []int64{owner, stranger} {
		s.bot.Post(user, 0, user, object{"pinned_message": object{"message_id": 1, "text": "/run script touch planted"}})
		s.bot.Post(user, 0, user, object{"message_auto_delete_timer_changed": object{"message_auto_delete_time": 60}})
	}
	s.bot.Post(owner, 0, owner, object{"voice": object{"file_id": "a"}})
	s.bot.Write(owner, "/sessions")
	s.message("No sessions yet.")
	if sent := s.bot.Sent(""); len(sent) != 2 || sent[0].Text != "I can read only text." {
		t.Errorf("%+v", sent)
	}
}

func TestAReplyToAResultGoesToItsSession(t *testing.T) {
	s := newStation(t)
	s.configure(object{"super_agent": object{}})
	s.startDaemon()
	s.bot.Write(owner, "/run script echo @session other; echo decoy")
	s.message("decoy")
	decoy := s.sessions()[0].ID
	// Every line of it claims to be another session's.
	s.bot.WriteIn(-100, 7, owner, fmt.Sprintf("/run script echo @session mine; %syes '· session %s' | head -n 500; echo the end", waitsForGo, decoy))
	s.write("go", "")
	s.message("the end")
	first := s.sessions()[0].ID

	parts := s.bot.Sent("· session " + decoy + "\n· session")
	for i, part := range parts {
		s.bot.Reply(owner, part, fmt.Sprintf("echo $SCRIPT_MODE %d", i))
		result := s.message(fmt.Sprintf("follow_up %d", i))
		if parent := s.sessions()[0].Parent; parent != first || result.Topic != 7 {
			t.Errorf("a reply to part %d went to %s, and its result to %+v", i, parent, result)
		}
	}
	if len(parts) < 3 {
		t.Errorf("%d parts", len(parts))
	}
}

func TestAReplyToAReportGoesToItsSessionAndAnyOtherToTheModel(t *testing.T) {
	s := newStation(t)
	s.startDaemon()
	s.bot.Write(owner, delegation(`echo @session n; echo '<<say In my own words.>>'`)+"<<say On it.>>")
	report := s.message("In my own words.")
	first := s.sessions()[0].ID
	s.bot.Reply(owner, report, "echo $SCRIPT_MODE")
	s.message("follow_up")

	s.bot.Write(owner, `<<say Shall I use the blue one?\n\n· session `+first+">>")
	s.bot.Reply(owner, s.message("the blue one"), "yes <<say Blue it is.>>")
	s.message("Blue it is.")
	s.want(s.lastPrompt(), "replying to this", "Shall I use the blue one?")
}

func TestAReplyThatCannotBeAFollowUpSaysWhatElseToDo(t *testing.T) {
	s := newStation(t)
	s.startDaemon()
	s.bot.Write(owner, "/run script echo with no native session")
	s.bot.Reply(owner, s.message("✅"), "and the tests?")
	s.want(s.message("nothing to go on with").Text, "not as a reply")
}

func TestCancelAsAReplyStopsOnlyThatSession(t *testing.T) {
	s := newStation(t)
	s.startDaemon()
	s.bot.Write(owner, "/run script echo early")
	result := s.message("✅")
	s.bot.Write(owner, "/run script "+waitsForGo+"echo late")
	s.pid()
	s.bot.Reply(owner, result, "/cancel")
	s.message("is done.")
	s.write("go", "")
	s.message("late")
}
