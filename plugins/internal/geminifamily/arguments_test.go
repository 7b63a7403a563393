package geminifamily

import (
	"strings"
	"testing"
)

func TestABadArgumentIsTheLineBeforeTheHelp(t *testing.T) {
	for stderr, want := range map[string]string{
		"Warning: no colour\nUnknown argument: x\n\nUsage: cli\n--help\nUsage: more": "Unknown argument: x",
		"Invalid values:\nArgument: mode, Given: x\nUsage: cli":                      "Invalid values: Argument: mode, Given: x",
		"Warning: no colour": "",
	} {
		var b BadArgument
		for line := range strings.SplitSeq(stderr, "\n") {
			b.Line(line)
		}
		if b.Message != want {
			t.Errorf("got %q, want %q", b.Message, want)
		}
	}
}
