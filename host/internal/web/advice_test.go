package web

import "testing"

func TestAMessageIsRewordedForThePage(t *testing.T) {
	failed, done := Subject{Name: "abc", Failed: true}, Subject{Name: "abc"}
	for _, c := range []struct {
		about         Subject
		message, want string
	}{
		{failed, "give it longer with --timeout", "give it longer with `apx session retry abc --timeout DURATION`"},
		{done, "--timeout gives it longer", "`apx session send abc --timeout DURATION PROMPT` gives it longer"},
		{Subject{}, "name one with --check", "name one with `apx run --check COMMAND PROMPT`"},
		{failed, "--allow-host example.com allows it", "`apx session retry abc --allow-host example.com` allows it"},
		{failed, "--allow-read '/a b' allows it", "`apx session retry abc --allow-read '/a b'` allows it"},
		{done, "use `apx session send def`", "use `apx session send def PROMPT`"},
		{Subject{}, `--base "nope" names no commit`, "`apx run --base \"nope\" PROMPT` names no commit"},
		{failed, "go on with `apx session send`, or raise --max-turns", "go on with “Follow up”, or raise “Most turns”"},
		{failed, "answer with `apx session send abc TEXT`", "answer with “Follow up”"},
		{failed, "`apx session retry abc` checks again", "“Retry” checks again"},
		{failed, "go on with `apx session retry`", "go on with “Retry”"},
		{failed, "`apx session retry def` checks again", "`apx session retry def` checks again"},
		{done, "`apx session retry abc` goes on later", "`apx session retry abc` goes on later"},
		{failed, "read those edits with `apx session diff abc`, and apply", "read those edits under “Diff”, and apply"},
		{done, "and `apx session diff` has the run's side", "and “Diff” has the run's side"},
		{failed, "on w1, `apx session diff def` has it", "on w1, `apx session diff def` has it"},
		{done, "not with --worktree, so", "not with “Work on a copy of my files” in New run, so"},
		{Subject{}, "--sandbox adds that one", "“Hide my other files and the network from it” in New run adds that one"},
		{done, "--sandbox adds that one", "`apx session send abc --sandbox PROMPT` adds that one"},
		{failed, "`apx check --check x`, \"--model\", a--model and --frozen stay", "`apx check --check x`, \"--model\", a--model and --frozen stay"},
	} {
		if got := Reword(c.message, c.about); got != c.want {
			t.Errorf("%s\nbecame %s\nand not %s", c.message, got, c.want)
		}
	}
}
