package report

import (
	"strings"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/sdk"
)

func TestResetAfter(t *testing.T) {
	said := time.Unix(1_800_000_000, 0)
	for message, want := range map[string]time.Time{
		"Please retry in 12.5s.":                    said.Add(12500 * time.Millisecond),
		"It will reset after 2h3m4s.":               said.Add(2*time.Hour + 3*time.Minute + 4*time.Second),
		"Try again in 20ms":                         said.Add(20 * time.Millisecond),
		"regain access on 2027-02-01 at 00:00 UTC.": time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC),
		"Retrying after 5000ms...":                  {},
		"try again in 3months":                      {},
		"retry in 99999999999999999999999h":         {},
	} {
		if got := ResetTime(message, said); !got.Equal(want) {
			t.Errorf("%s: got %s, want %s", message, got, want)
		}
	}
}

func TestOnlyTheFirstAnswerAfterARetryIsAnEvent(t *testing.T) {
	var r Report
	before := r.StartAnswer()
	r.Retry(sdk.KindRateLimit, "slow down")
	first := r.StartAnswer()
	if second := r.StartAnswer(); before != nil || len(first) != 1 || second != nil {
		t.Errorf("got %v, then %v and %v", before, first, second)
	}
}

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
