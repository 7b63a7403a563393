package report

import (
	"testing"
	"time"

	"github.com/apx-runtimes/apx/sdk"
)

func TestResetTime(t *testing.T) {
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
