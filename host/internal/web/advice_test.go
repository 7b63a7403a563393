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
		{failed, "go on with `apx session send`, or raise --max-turns", "go on with `apx session send abc PROMPT`, or raise “Most turns”"},
		{failed, "`apx check --check x`, \"--model\", a--model and --frozen stay", "`apx check --check x`, \"--model\", a--model and --frozen stay"},
	} {
		if got := Reword(c.message, c.about); got != c.want {
			t.Errorf("%s\nbecame %s\nand not %s", c.message, got, c.want)
		}
	}
}
