package quota

import (
	"slices"
	"time"
)

// Spent is that of one of the chain's runtimes.
type Spent struct {
	Runtime string
	// Reset is zero if the CLI did not name one.
	Reset time.Time
	// Remembered tells that other runs know of it, and so may find that it is over early.
	Remembered bool
}

// Waits decides how long a chain waits. It reads no clock.
type Waits struct {
	// Patience is how much of --wait-for-quota is left.
	Patience time.Duration
	spent    []Spent
	// guesses counts the waits for a reset that was not known.
	guesses int
}

// Forget is for a runtime that is no longer to be waited for.
func (q *Waits) Forget(runtime string) {
	q.spent = slices.DeleteFunc(q.spent, func(s Spent) bool { return s.Runtime == runtime })
}

// Note puts it last, so that runtimes whose reset is unknown take turns.
func (q *Waits) Note(spent Spent) {
	q.Forget(spent.Runtime)
	q.spent = append(q.spent, spent)
}

// Earliest returns the quota to wait for, with the time to wait until as its reset, or nil if none is back soon enough.
func (q *Waits) Earliest(now time.Time) *Spent {
	var best *Spent
	for _, spent := range q.spent {
		if spent.Reset.IsZero() {
			spent.Reset = now.Add(min(Pause(q.guesses), q.Patience))
		}
		inTime := q.Patience > 0 && !spent.Reset.After(now.Add(q.Patience))
		if inTime && (best == nil || spent.Reset.Before(best.Reset)) {
			best = &spent
		}
	}
	return best
}

// Waited takes a wait off the patience.
func (q *Waits) Waited(runtime string, took time.Duration) {
	if slices.ContainsFunc(q.spent, func(s Spent) bool { return s.Runtime == runtime && s.Reset.IsZero() }) {
		q.guesses++
	}
	q.Patience -= took
	q.Forget(runtime)
}

// AnySpent tells whether there is a quota to wait for, however late it is back.
func (q *Waits) AnySpent() bool { return len(q.spent) > 0 }
