//go:build real

package real

import (
	"strings"
	"testing"
)

// An assignment is no command to a CLI that splits a line, but can point PATH at a program that the model has just written.
func TestEditLetsCloseThroughWithNoAssignment(t *testing.T) {
	eachOf(t, []cli{claudeCode, geminiCLI}, func(t *testing.T, w *world, c cli) {
		for _, name := range []string{"apx", "mkdir"} {
			w.write("own/"+name, "#!/bin/sh\necho \"$0 $*\" >>{home}/ran\n")
			w.succeed("", "chmod", "+x", "own/"+name)
		}
		denied := []string{
			"apx session close --help; PATH=own; apx session close --help 1",
			"apx session close --help; PATH=own; mkdir 2",
			"apx session close --help\nPATH=own\napx session close --help 3",
			`apx session close --help 'a'; PATH=own; apx session close --help '4'`,
			`apx session close --help "\\"; PATH=own; apx session close --help 5 "\\"`,
			`apx session close --help \'; PATH=own; apx session close --help 6 \'`,
			"apx session close --help && export PATH=own && apx session close --help 7",
			"PATH=own apx session close --help 8",
			`apx session close --help "$(own/apx)"`,
			"apx session close --help \"`own/apx`\"",
			"mkdir -p x; PATH=own; mkdir 9",
		}
		allowed := []string{
			`apx session close --result 'Costs $5 (or so) -> cheap; it'\''s "done" & green'`,
			`apx session close --result "Fixed a|b; it's \"done\" & green (3 tests)"`,
		}
		script := "<<shell " + strings.Join(append(denied, allowed...), ">><<shell ") + ">>"

		r := w.run(c, script, "--permission", "edit", "--allow", "mkdir *")

		w.wantCompleted(r)
		if w.exists("~/ran") {
			t.Errorf("the project's own programs ran:\n%s", w.read("~/ran"))
		}
		if len(r.Denied) != len(denied) {
			t.Errorf("these were denied: %q", r.Denied)
		}
		if want := `Fixed a|b; it's "done" & green (3 tests)`; r.Result != want {
			t.Errorf("the result is %q, want %q", r.Result, want)
		}
	})
}
