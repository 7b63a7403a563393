package main

import (
	"strings"
	"testing"
)

func TestMCPRunsTasksAfterOthersAndLeavesLandingToTheUser(t *testing.T) {
	s := newStation(t)
	s.commitAll()
	call := s.toolCaller(t)
	start := func(wantError bool, tasks ...object) string {
		return call(wantError, "run_batch", object{"name": "b", "runtime": "script", "tasks": tasks})
	}
	status := func() string { return call(false, "get_batch", object{"name": "b"}) }
	s.want(start(true, object{"prompt": "true", "check": "touch planted"}), "do not fit the schema")
	s.want(start(true, object{"prompt": "true", "after": []string{"nobody"}}), "tasks:1", "nobody")
	s.want(call(true, "run_batch", object{"name": "b", "prompts": []string{"true"}, "tasks": []object{{"prompt": "true"}}}), "not both")

	tasks := []object{
		{"name": "second", "after": []string{"first"}, "prompt": "cp one two && touch a b c d e f g h i j k"},
		{"name": "first", "prompt": "until test -e ~/go; do sleep 0.05; done; echo 1 >one"},
		{"name": "bad", "prompt": "exit 1"},
	}
	s.want(start(false, tasks...), `"status":"launched"`, "apx batch land b --project 1 --branch BRANCH")
	s.want(status(), `"after":["first"]`, "it needs first")
	s.write("go", "")
	s.await("the batch", func() bool { return strings.Contains(status(), `"active":false`) })
	s.want(status(), `"passed":2`, `"outcome":"done"`, `"lines":{"added":1,"removed":0}`, `"more_files":2`,
		"apx batch reject b --project 1 TASK", "apx batch land b --project 1 --branch BRANCH")
	s.want(call(false, "get_session", object{"session": "b/second"}), "cp one two")

	s.apx("batch", "reject", "b", "--project", "1", "bad")
	s.apx("batch", "land", "b", "--project", "1", "--branch", "night")
	landed := status()
	s.want(landed, `"branch":"night"`, `"landed":2`, `"left_out":0`, `"decision":"rejected"`)
	if strings.Contains(landed, "for_the_user") {
		t.Errorf("nothing is left for the user to do: %s", landed)
	}
	s.want(start(true, tasks...), `"status":"not_started"`, "nothing was run")
}
