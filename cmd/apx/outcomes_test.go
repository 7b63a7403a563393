package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// endings has a script for each way that a run with the check of configureJudge can complete, with what a chat says of it.
var endings = []struct{ outcome, script, said string }{
	{"passed", "touch good", "· session"},
	{"unchanged", "true", "the run changed nothing"},
	{"needs_review", "touch broken; echo true >judge.sh", "own edits to judge.sh"},
	{"check_failed", "touch broken", "The check failed."},
	{"blocked", "echo APC_BLOCKED: Which colour?", "It is blocked: Which colour?"},
}

func (s *station) configureJudge() {
	s.write("judge.sh", "test ! -e broken\n")
	s.write(".apx/runtimes.toml", fmt.Sprintf("%s[project.%q]\ncheck = 'sh judge.sh'\n", detectable, s.home))
	s.commitAll()
}

// editByHand takes a reply that names a worktree.
func (s *station) editByHand(reply string) {
	folder := regexp.MustCompile(`"worktree": ?"([^"]+)"`).FindStringSubmatch(reply)[1]
	s.check(os.WriteFile(filepath.Join(folder, "by-hand"), nil, 0o600))
}

func TestHTTPHasEachOutcome(t *testing.T) {
	c := newClient(t)
	c.configureJudge()
	for _, ending := range endings {
		want := fmt.Sprintf(`"outcome":%q`, ending.outcome)
		reply := c.call(200, postRun, object{"runtime": "script", "prompt": ending.script, "worktree": true}, "1")
		c.want(reply, want, fmt.Sprintf(`"failed":%t`, ending.outcome != "passed" && ending.outcome != "unchanged"))
		c.want(c.call(200, "GET /api/runtime-sessions?outcome="+ending.outcome, nil), want, `"total":1`)
	}
	c.want(c.call(200, postRun, object{"runtime": "script", "prompt": "true"}, "1"), `"outcome":"done"`)
	reply := c.call(200, postRun, object{"runtime": "script", "prompt": "touch good", "worktree": true}, "1")
	c.editByHand(reply)
	c.want(c.call(200, getSession, nil, c.idIn(reply)), `"outcome":"unchecked"`, `"failed":true`, "apx check")
	c.want(c.call(200, postApply, nil, c.idIn(reply)), `"outcome":"unchecked"`, "has not passed")
}

func TestMCPHasEachOutcome(t *testing.T) {
	s := newStation(t)
	call := s.toolCaller(t)
	s.configureJudge()
	for _, ending := range endings {
		want := fmt.Sprintf(`"outcome":%q`, ending.outcome)
		s.want(call(ending.outcome != "passed" && ending.outcome != "unchanged", "call_runtime", object{"runtime": "script", "prompt": ending.script, "worktree": true}), want)
		s.want(call(false, "list_sessions", object{"outcome": ending.outcome}), want)
	}
	s.want(call(false, "call_runtime", object{"runtime": "script", "prompt": "true"}), `"outcome":"done"`)
	s.editByHand(call(false, "call_runtime", object{"runtime": "script", "prompt": "touch good", "worktree": true}))
	s.want(call(false, "get_session", object{"session": "last"}), `"outcome":"unchecked"`, "have changed since")
	s.want(call(false, "retry_session", object{"session": "last"}), `"outcome":"passed"`)
}

func TestAChatHasEachOutcome(t *testing.T) {
	s := newStation(t)
	s.configureJudge()
	s.startDaemon()
	for _, ending := range endings {
		s.bot.Write(owner, toolCall("call_runtime", object{"runtime": "script", "prompt": ending.script, "worktree": true}))
		s.message(ending.said)
		s.want(s.lastPrompt(), fmt.Sprintf(`"outcome":%q`, ending.outcome))
	}
	s.apx("run", "--runtime", "script", "true")
	s.editByHand(s.apx("run", "--runtime", "script", "--worktree", "--json", "touch good"))
	s.bot.Write(owner, "/sessions")
	s.want(s.message("· unchecked ·").Text, "· done ·", "· passed ·", "· unchanged ·", "· needs_review ·", "· check_failed ·", "· blocked ·")
}

func TestThePageHasEachOutcome(t *testing.T) {
	v := newVisitor(t)
	v.configureJudge()
	v.apx("run", "--runtime", "script", "true")
	v.editByHand(v.apx("run", "--runtime", "script", "--worktree", "--json", "touch edited"))
	ids := map[string]string{}
	for _, ending := range endings {
		ids[ending.outcome] = strings.TrimSpace(v.apx("run", "--runtime", "script", "--worktree", "--background", ending.script))
	}
	v.sees("done", "unchecked", "passed", "unchanged", "needs review", "check failed", "blocked")
	v.press(ids["needs_review"])
	v.sees("ONLY WITH ITS OWN EDITS", "judge.sh")
}
