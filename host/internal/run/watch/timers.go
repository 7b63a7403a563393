package watch

import (
	"time"

	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/pace"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	// doneGrace is how long a CLI may linger after it has said that it is done.
	doneGrace = 3 * time.Second
	// retryPatience is how long a CLI may go on retrying while another runtime could take over.
	retryPatience = 20 * time.Second
)

// ending is why a CLI has ended, or is to be stopped.
type ending struct {
	end     sdk.End
	failure *session.Failure
}

// Timers decide when a CLI that does not end by itself is stopped. They read no clock and start nothing.
type Timers struct {
	Deadline    time.Time
	CanFallBack bool
	// WaitsForQuota tells that the chain can wait for a reset, which costs no timeout.
	WaitsForQuota bool

	// retry is the failure that the CLI is retrying, until it makes progress.
	retry *session.Failure
	// giveUpAt is when retrying has gone on too long, and lingerUntil when a CLI that is done has. Each is zero while it does not apply.
	giveUpAt    time.Time
	lingerUntil time.Time
	// waitingSince is set while a person is being asked.
	waitingSince time.Time
}

// setWaiting keeps the time that a person takes from counting against the timeout.
func (t *Timers) setWaiting(waiting bool, now time.Time) {
	switch {
	case waiting && t.waitingSince.IsZero():
		t.waitingSince = now
	case !waiting && !t.waitingSince.IsZero():
		t.Deadline = t.Deadline.Add(now.Sub(t.waitingSince))
		t.waitingSince = time.Time{}
	}
}

// observe takes in a retry, a sign of progress, or done.
func (t *Timers) observe(event sdk.Event, now time.Time) {
	if event.Type != sdk.EventRetry {
		t.retry = nil
		t.giveUpAt = time.Time{}
		if event.Type == sdk.EventDone && t.lingerUntil.IsZero() {
			t.lingerUntil = now.Add(doneGrace)
		}
		return
	}
	t.retry = &session.Failure{Kind: event.Kind, Message: event.Text}
	switch {
	case event.Kind == sdk.KindAuth: // no wait mends that
		t.giveUpAt = now
	case !t.hasWayOut(event.Kind):
		t.giveUpAt = time.Time{}
	case t.giveUpAt.IsZero():
		t.giveUpAt = now.Add(pace.Of(retryPatience))
	}
}

func (t *Timers) hasWayOut(kind sdk.FailureKind) bool {
	return t.CanFallBack && run.CallsForFallback(kind) || t.WaitsForQuota && kind == sdk.KindRateLimit
}

// next returns when the CLI is to be stopped if nothing more happens, and why.
func (t *Timers) next() (time.Time, ending) {
	due := t.Deadline
	if !t.waitingSince.IsZero() {
		due = due.AddDate(100, 0, 0)
	}
	why := t.interrupted(sdk.EndTimeout)
	if !t.lingerUntil.IsZero() && t.lingerUntil.Before(due) {
		due = t.lingerUntil
		why = ending{end: sdk.EndDone}
	}
	if !t.giveUpAt.IsZero() && t.giveUpAt.Before(due) {
		due = t.giveUpAt
		why = ending{end: sdk.EndDone, failure: t.retry}
	}
	return due, why
}

// interrupted is the ending of a timeout or a cancel.
func (t *Timers) interrupted(end sdk.End) ending {
	if !t.lingerUntil.IsZero() { // the work was done, and only the process is left
		return ending{end: sdk.EndDone}
	}
	return ending{end: end, failure: t.retry}
}
