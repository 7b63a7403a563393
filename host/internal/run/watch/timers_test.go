package watch

import (
	"testing"
	"time"

	"github.com/apx-runtimes/apx/sdk"
)

func TestTimers(t *testing.T) {
	type step struct {
		second int
		event  sdk.Event
	}
	retry := func(kind sdk.FailureKind) sdk.Event { return sdk.Event{Type: sdk.EventRetry, Kind: kind} }
	limited := retry(sdk.KindRateLimit)
	text := sdk.Event{Type: sdk.EventText}
	done := sdk.Event{Type: sdk.EventDone}
	// The deadline is at second 100.
	for _, c := range []struct {
		name        string
		CanFallBack bool
		steps       []step
		due         int
		end         sdk.End
		failure     sdk.FailureKind
		onCancel    sdk.End
	}{
		{"silence", true, nil, 100, sdk.EndTimeout, "", sdk.EndCancel},
		{"done may linger", false, []step{{10, done}}, 13, sdk.EndDone, "", sdk.EndDone},
		{"a second done adds no time", false, []step{{10, done}, {12, done}}, 13, sdk.EndDone, "", sdk.EndDone},
		{"text after done adds no time", false, []step{{10, done}, {12, text}}, 13, sdk.EndDone, "", sdk.EndDone},
		{"done just before the deadline is no timeout", false, []step{{99, done}}, 100, sdk.EndDone, "", sdk.EndDone},
		{"retries with nothing to fall back to", false, []step{{10, limited}}, 100, sdk.EndTimeout, sdk.KindRateLimit, sdk.EndCancel},
		{"retries give way", true, []step{{10, limited}}, 30, sdk.EndDone, sdk.KindRateLimit, sdk.EndCancel},
		{"from the first retry, for the last reason", true, []step{{10, limited}, {25, retry(sdk.KindUnavailable)}}, 30, sdk.EndDone, sdk.KindUnavailable, sdk.EndCancel},
		{"progress forgets retries", true, []step{{10, limited}, {15, text}}, 100, sdk.EndTimeout, "", sdk.EndCancel},
		{"patience starts again after progress", true, []step{{10, limited}, {15, text}, {20, limited}}, 40, sdk.EndDone, sdk.KindRateLimit, sdk.EndCancel},
		{"done forgets retries", true, []step{{10, limited}, {29, done}}, 32, sdk.EndDone, "", sdk.EndDone},
		{"a retry that another runtime would not mend", true, []step{{10, limited}, {11, retry(sdk.KindRuntime)}}, 100, sdk.EndTimeout, sdk.KindRuntime, sdk.EndCancel},
		{"the deadline comes before patience ends", true, []step{{90, limited}}, 100, sdk.EndTimeout, sdk.KindRateLimit, sdk.EndCancel},
		{"a bad login ends it at once", false, []step{{10, retry(sdk.KindAuth)}}, 10, sdk.EndDone, sdk.KindAuth, sdk.EndCancel},
	} {
		t.Run(c.name, func(t *testing.T) {
			at := func(second int) time.Time { return time.Unix(1_000_000+int64(second), 0) }
			timers := Timers{Deadline: at(100), CanFallBack: c.CanFallBack}
			for _, s := range c.steps {
				timers.observe(s.event, at(s.second))
			}
			due, why := timers.next()
			var failure sdk.FailureKind
			if why.failure != nil {
				failure = why.failure.Kind
			}
			if !due.Equal(at(c.due)) || why.end != c.end || failure != c.failure {
				t.Errorf("%s (%s) after %s, want %s (%s) after %ds", why.end, failure, due.Sub(at(0)), c.end, c.failure, c.due)
			}
			if got := timers.interrupted(sdk.EndCancel).end; got != c.onCancel {
				t.Errorf("a cancel gives %s, want %s", got, c.onCancel)
			}
		})
	}
}

func TestAChainThatCanWaitGivesUpOnlyOnAQuota(t *testing.T) {
	now := time.Unix(1e9, 0)
	for kind, want := range map[sdk.FailureKind]time.Duration{sdk.KindRateLimit: retryPatience, sdk.KindUnavailable: time.Hour} {
		timers := Timers{Deadline: now.Add(time.Hour), WaitsForQuota: true}
		timers.observe(sdk.Event{Type: sdk.EventRetry, Kind: kind}, now)
		if due, _ := timers.next(); due.Sub(now) != want {
			t.Errorf("%s is retried for %s, want %s", kind, due.Sub(now), want)
		}
	}
}

func TestTheTimeoutPausesWhileAPersonIsAsked(t *testing.T) {
	at := func(second int) time.Time { return time.Unix(1_000_000+int64(second), 0) }
	timers := Timers{Deadline: at(100)}
	timers.setWaiting(true, at(10))
	timers.setWaiting(true, at(50))
	if due, _ := timers.next(); due.Before(at(1_000_000)) {
		t.Errorf("while it waits, it is due after %s", due.Sub(at(0)))
	}
	timers.setWaiting(false, at(500))
	timers.setWaiting(false, at(550))
	if due, why := timers.next(); !due.Equal(at(590)) || why.end != sdk.EndTimeout {
		t.Errorf("%s after %s", why.end, due.Sub(at(0)))
	}
}
