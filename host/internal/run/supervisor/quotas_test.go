package supervisor

import (
	"fmt"
	"testing"
	"time"
)

func TestWhichQuotaIsWaitedFor(t *testing.T) {
	now := time.Unix(1e9, 0)
	in := func(runtime string, wait time.Duration) spentQuota {
		return spentQuota{runtime: runtime, reset: now.Add(wait)}
	}
	unknown := func(runtime string) spentQuota { return spentQuota{runtime: runtime} }
	for name, c := range map[string]struct {
		quotas
		want string
	}{
		"the first that is back":     {quotas{patience: time.Hour, spent: []spentQuota{in("a", time.Hour), in("b", time.Minute)}}, "b 1m0s"},
		"none that is back too late": {quotas{patience: time.Hour, spent: []spentQuota{in("a", time.Hour+1)}}, ""},
		"none without patience":      {quotas{spent: []spentQuota{unknown("a")}}, ""},
		"a first guess":              {quotas{patience: time.Hour, spent: []spentQuota{in("a", time.Hour), unknown("b")}}, "b 30s"},
		"a guess that has doubled":   {quotas{patience: time.Hour, guesses: 3, spent: []spentQuota{unknown("a")}}, "a 4m0s"},
		"the longest guess":          {quotas{patience: time.Hour, guesses: 99, spent: []spentQuota{unknown("a")}}, "a 15m0s"},
		"a last guess":               {quotas{patience: time.Second, spent: []spentQuota{unknown("a")}}, "a 1s"},
		"the one that waited longer": {quotas{patience: time.Hour, spent: []spentQuota{unknown("a"), unknown("b")}}, "a 30s"},
	} {
		got := ""
		if best := c.earliest(now); best != nil {
			got = fmt.Sprint(best.runtime, " ", best.reset.Sub(now))
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestGuessesUseUpThePatience(t *testing.T) {
	now := time.Unix(1e9, 0)
	q := quotas{patience: 5 * time.Minute}
	var waits []time.Duration
	for range 10 {
		q.note(spentQuota{runtime: "a"})
		if best := q.earliest(now); best != nil {
			waits = append(waits, best.reset.Sub(now))
			q.waited("a", best.reset.Sub(now))
		}
	}
	if got := fmt.Sprint(waits); got != "[30s 1m0s 2m0s 1m30s]" {
		t.Errorf("it waited %s", got)
	}
}
