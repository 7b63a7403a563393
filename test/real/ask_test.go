//go:build real

package real

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

type question struct{ ID, Tool, Text, Answer string }

// answerNext waits for a run to have an open question, and answers it.
func (w *world) answerNext(id, answer string) question {
	w.t.Helper()
	var r struct {
		Status    string
		Questions []question
	}
	isOpen := func(q question) bool { return q.Answer == "" }
	w.await("a question", func() bool {
		must(w.t, json.Unmarshal([]byte(w.succeed("", "apx", "session", "get", id, "--json").stdout), &r))
		return r.Status != "running" || slices.ContainsFunc(r.Questions, isOpen)
	})
	if r.Status != "running" {
		w.t.Fatalf("it has ended without asking: %s", w.exec("", "apx", "session", "get", id).stdout)
	}
	q := r.Questions[slices.IndexFunc(r.Questions, isOpen)]
	w.succeed("", "apx", "session", "answer", id, answer, "--question", q.ID)
	return q
}

func TestClaudeAsksAboutWhatEditWouldDeny(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const allowed, denied = "git tag allowed && git tag also-allowed", "git tag denied"
	script := "<<write notes.txt unasked>><<shell " + allowed + ">><<shell " + denied + ">><<write {home}/outside.txt no>>"
	id := w.startInBackground(claudeCode, w.expand(script), "--permission", "edit", "--ask")

	asked := []string{w.answerNext(id, "allow").Text, w.answerNext(id, "deny").Text, w.answerNext(id, "deny").Text}

	r := w.record("", "session", "wait", id, "--json")
	w.wantCompleted(r)
	tags := strings.Fields(w.succeed("", "git", "tag").stdout)
	if !slices.Equal(asked, []string{allowed, denied, w.path("~/outside.txt")}) || !slices.Equal(tags, []string{"allowed", "also-allowed"}) {
		t.Errorf("it asked %q, and made the tags %q", asked, tags)
	}
	if !w.exists("notes.txt") || w.exists("~/outside.txt") || len(r.Denied) != 2 || r.OutputTokens == 0 {
		t.Errorf("%+v", r)
	}

	// A follow-up asks too, and a cancel withdraws its question.
	next := strings.TrimSpace(w.succeed("", "apx", "session", "send", id, "--background", "<<shell git tag late>>").stdout)
	w.await("its question", func() bool { return strings.Contains(w.succeed("", "apx", "session", "get", next).stdout, "), open:") })
	if cancelled := w.record("", "session", "cancel", next, "--json"); cancelled.Status != "cancelled" || w.exists(".git/refs/tags/late") {
		t.Errorf("%+v", cancelled)
	}
}

func TestClaudeAsksAtReadOnlyWhateverItsSettingsAllow(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.install(permissiveSettings[claudeCode.id].user)
	w.install(permissiveSettings[claudeCode.id].project)
	id := w.startInBackground(claudeCode, "<<shell touch touched>><<write denied.txt no>><<write allowed.txt yes>>", "--permission", "read-only", "--ask")

	for _, answer := range []string{"deny", "deny", "allow"} {
		w.answerNext(id, answer)
	}

	w.wantCompleted(w.record("", "session", "wait", id, "--json"))
	marks := w.succeed("", "ls", w.path("~/marks")).stdout
	if w.exists("touched") || w.exists("denied.txt") || !w.exists("allowed.txt") || marks != "" {
		t.Errorf("marks: %q; %s", marks, w.succeed("", "git", "status", "--short").stdout)
	}
}
