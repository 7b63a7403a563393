package quota

import (
	"fmt"
	"testing"
	"time"
)

func TestWhichQuotaIsWaitedFor(t *testing.T) {
	now := time.Unix(1e9, 0)
	in := func(runtime string, wait time.Duration) Spent {
		return Spent{Runtime: runtime, Reset: now.Add(wait)}
	}
	unknown := func(runtime string) Spent { return Spent{Runtime: runtime} }
	for name, c := range map[string]struct {
		Waits
		want string
	}{
		"the first that is back":     {Waits{Patience: time.Hour, spent: []Spent{in("a", time.Hour), in("b", time.Minute)}}, "b 1m0s"},
		"none that is back too late": {Waits{Patience: time.Hour, spent: []Spent{in("a", time.Hour+1)}}, ""},
		"none without patience":      {Waits{spent: []Spent{unknown("a")}}, ""},
		"a first guess":              {Waits{Patience: time.Hour, spent: []Spent{in("a", time.Hour), unknown("b")}}, "b 30s"},
		"a guess that has doubled":   {Waits{Patience: time.Hour, guesses: 3, spent: []Spent{unknown("a")}}, "a 4m0s"},
		"the longest guess":          {Waits{Patience: time.Hour, guesses: 99, spent: []Spent{unknown("a")}}, "a 15m0s"},
		"a last guess":               {Waits{Patience: time.Second, spent: []Spent{unknown("a")}}, "a 1s"},
		"the one that waited longer": {Waits{Patience: time.Hour, spent: []Spent{unknown("a"), unknown("b")}}, "a 30s"},
	} {
		got := ""
		if best := c.Earliest(now); best != nil {
			got = fmt.Sprint(best.Runtime, " ", best.Reset.Sub(now))
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestGuessesUseUpThePatience(t *testing.T) {
	now := time.Unix(1e9, 0)
	q := Waits{Patience: 5 * time.Minute}
	var waits []time.Duration
	for range 10 {
		q.Note(Spent{Runtime: "a"})
		if best := q.Earliest(now); best != nil {
			waits = append(waits, best.Reset.Sub(now))
			q.Waited("a", best.Reset.Sub(now))
		}
	}
	if got := fmt.Sprint(waits); got != "[30s 1m0s 2m0s 1m30s]" {
		t.Errorf("it waited %s", got)
	}
}
