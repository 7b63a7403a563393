package claudefamily

import (
	"strconv"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
)

func use(id string) Content { return Content{{Type: "tool_use", ID: id, Name: "Read"}} }
func end(id string) Content { return Content{{Type: "tool_result", ToolUseID: id}} }

func TestAnAnswerIsOneTurn(t *testing.T) {
	var calls Calls
	var got []string
	ended := func(id string) {
		for _, e := range calls.Ended(end(id)) {
			got = append(got, strings.Replace(string(e.Type), string(sdk.EventToolResult), id, 1))
		}
	}
	calls.Said(Event{}, "first", use("a"))
	calls.Said(Event{}, "first", use("b"))
	ended("a")
	calls.Said(Event{ParentToolUseID: "b"}, "a sub-agent's", use("sub"))
	ended("sub")
	ended("b")
	calls.Said(Event{}, "second", use("c"))
	ended("c")
	calls.Said(Event{}, "second", use("late"))
	ended("late")
	ended("unknown")
	if line := strings.Join(got, " "); line != "a sub b turn c turn late" {
		t.Errorf("got %s", line)
	}
}

func TestCallsThatNeverEndAreBounded(t *testing.T) {
	var calls Calls
	for i := range 2 * maxOpenCalls {
		calls.Said(Event{}, "", use(strconv.Itoa(i)))
	}
	if len(calls.open) > maxOpenCalls {
		t.Errorf("it keeps %d calls", len(calls.open))
	}
}
