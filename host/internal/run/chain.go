package run

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/sdk"
)

// retryPatience is how long a CLI may go on retrying while another runtime could take over.
const retryPatience = 20 * time.Second

// movable tells whether a failure is of a kind that another runtime may not have.
func movable(kind sdk.FailureKind) bool {
	return slices.Contains([]sdk.FailureKind{sdk.KindNotInstalled, sdk.KindAuth, sdk.KindRateLimit, sdk.KindUnavailable}, kind)
}

// chain is what the attempts of one supervisor share.
type chain struct {
	// spares are the runtimes that are left to fall back to.
	spares   []string
	deadline time.Time
	timeout  time.Duration
	// failed is the attempt that the next one falls back from, and notes tell what earlier attempts did.
	failed *session.Record
	notes  string

	worktree *worktree.Worktree
	claim    *os.File
}

// SplitRuntimes reads a list such as "a, b".
func SplitRuntimes(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

// fallBack starts the next runtime that will take the job, if this attempt has failed in a way that calls for one.
// It does so before this attempt's final write, so that no reader takes that failure for the end of the chain.
func (s *supervision) fallBack(ctx context.Context) *supervision {
	r := s.record
	if len(s.spares) == 0 || r.Status != session.Failed || !movable(r.ErrorKind) {
		return nil
	}
	s.failed = &r
	if summary, err := s.Launcher.Summarize(ctx, r, func(...string) {}); err == nil {
		s.notes += summary.handover(r)
	} else {
		s.journal.Warnings = append(s.journal.Warnings, fmt.Sprintf("what %s had done could not be passed on: %v", r.Runtime, err))
	}
	o := s.order
	o.Ceiling, o.Inherited, o.Parent = s.ceilingAfter(r), "", ""
	for len(s.spares) > 0 && ctx.Err() == nil && time.Now().Before(s.deadline) {
		o.Runtime, o.UUID, s.spares = s.spares[0], uuid.NewString(), s.spares[1:]
		s.journal.Next = session.IDOf(o.UUID)
		s.note()
		next, err := begin(ctx, o, s.chain)
		if err == nil {
			s.events.add(sdk.Event{Type: sdk.EventNotice, Text: fmt.Sprintf("%s failed (%s), so %s takes over: %s", r.Runtime, r.ErrorKind, next.record.Runtime, r.Error)})
			next.carried = append(s.journal.Warnings, slices.DeleteFunc(next.warnings, func(w string) bool { return slices.Contains(s.warnings, w) })...)
			return next
		}
		s.journal.Warnings = append(s.journal.Warnings, fmt.Sprintf("%s could not take over: %v", o.Runtime, err))
	}
	s.journal.Next = ""
	return nil
}

// ceilingAfter keeps a run that takes over from having a wider level than the one before, unless the user named a level.
func (o order) ceilingAfter(r session.Record) Ceiling {
	if o.Permission != "" {
		return o.Ceiling
	}
	return o.Ceiling.Lowest(Ceiling{Level: r.Permission, Source: "the run on " + r.Runtime})
}

// attempts yields a record and then each that it falls back to. It looks for the next only when asked, so it sees a chain grow.
func (l Launcher) attempts(r session.Record) iter.Seq[session.Record] {
	return func(yield func(session.Record) bool) {
		for err := error(nil); err == nil && yield(r); {
			r, err = session.ByID(l.Home, l.journalOf(r).Next)
		}
	}
}

// Latest returns the header of the last attempt in the chain that a record is in, and those from the record up to it.
func (l Launcher) Latest(r session.Record) (latest session.Record, earlier []session.Record) {
	all := slices.Collect(l.attempts(r))
	for _, attempt := range all[:len(all)-1] {
		if final, err := session.ReadHeader(attempt.Path); err == nil {
			earlier = append(earlier, final)
		}
	}
	return all[len(all)-1], earlier
}

// Family returns the headers of all the runs that a record is linked to by parent, oldest first.
func (l Launcher) Family(r session.Record) []session.Record {
	family := []session.Record{r}
	for i := 0; i < len(family); i++ {
		for _, id := range append(session.Dir(l.Home, family[i].ID).Children(), family[i].Parent) {
			if slices.ContainsFunc(family, func(known session.Record) bool { return known.ID == id }) {
				continue
			}
			if relative, err := session.ByID(l.Home, id); err == nil {
				relative, _ = l.settle(relative) // at worst it is as it was
				family = append(family, relative)
			}
		}
	}
	slices.SortFunc(family, func(a, b session.Record) int { return a.Started.Compare(b.Started) })
	return family
}

// Remarks tells whether a run's process is still there, and what to do about its failure.
func (l Launcher) Remarks(r session.Record) (live bool, hint string) {
	return l.supervised(r), l.journalOf(r).Hint
}

// timeLeft starts the clock, which then runs for the whole chain.
func (c *chain) timeLeft(timeout time.Duration) time.Duration {
	c.timeout = cmp.Or(c.timeout, timeout)
	if c.deadline.IsZero() {
		c.deadline = time.Now().Add(c.timeout)
	}
	return time.Until(c.deadline)
}
