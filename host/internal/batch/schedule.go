package batch

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/price"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/backend"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Which task goes when. Nothing here reads a file or a clock.

// maxRounds is how often one runner starts a task, when its processes are killed or something is in its way.
const maxRounds = 4

// lacksToPause is how many tasks in a row may end for want of a program or a folder before no more are paid for.
const lacksToPause = 3

// isDue tells whether a new runner has to see to a task. It takes one that failed before it had a session, since nothing of it has happened.
func isDue(task TaskStatus, retryFailed bool) bool {
	switch {
	case task.State == Running || task.pendingReturn() != nil && !task.Changed:
		return true
	case task.Changed || task.State == Passed || task.Decision != "":
		return false
	}
	return task.State != Failed || retryFailed || task.Session == ""
}

// byUrgency puts first what may be at work already, so that it counts towards the jobs: the running tasks, and then those that
// the last runner started last, whose supervisor may not have a record yet.
func byUrgency(a, b orderedTask) int {
	rank := func(t orderedTask) int {
		if t.Live {
			return math.MaxInt
		}
		return t.place
	}
	return cmp.Compare(rank(b), rank(a))
}

// load is how a runner stands.
type load struct {
	atWork, jobs int
	// spent is in dollars, and so is most, unless that is 0.
	spent, most float64
	isCancelled bool
	// lacks has what each of the last tasks could not be checked or set up without, if they have ended so one after another.
	lacks []string
	// uncounted is why the cost of a task is missing from spent, if one's is.
	uncounted string
}

// move is what a runner does about the next task in its order.
type move int

const (
	awaitOne move = iota
	takeUp
	// stop leaves that task queued, and all after it.
	stop
)

// schedule is the runner's next move. reason is what to tell the user of a stop, if anything.
func schedule(l load, next orderedTask) (m move, reason string) {
	switch {
	case l.isCancelled:
		return stop, ""
	case l.atWork >= l.jobs:
		return awaitOne, ""
	case !next.Live && len(l.lacks) >= lacksToPause:
		return stop, fmt.Sprintf("%d tasks in a row could not be checked without %s; `apx check` tries the check with no model", len(l.lacks),
			strings.Join(slices.Compact(slices.Sorted(slices.Values(l.lacks))), " or "))
	case !next.Live && l.most > 0 && *session.RoundCost(&l.spent) >= l.most:
		return stop, fmt.Sprintf("it had cost %s, and --max-total-cost is %s", run.Dollars(l.spent), run.Dollars(l.most))
	case !next.Live && l.most > 0 && l.uncounted != "":
		return stop, l.uncounted
	}
	return takeUp, ""
}

// whyUncounted is for a task that a model has worked on at no known cost, which a plan cannot always foresee. It is "" for any other.
func whyUncounted(chain run.Chain) string {
	r := chain.Whole()
	isCounted := r.CostUSD != nil && (*r.CostUSD > 0 || r.CostComputed)
	hasWorked := r.Status == session.Completed || r.Status == session.TimedOut || r.InputTokens != nil
	if !hasWorked || isCounted || r.InputTokens != nil && *r.InputTokens == 0 && r.Status != session.TimedOut {
		return ""
	}
	if r.InputTokens == nil {
		return r.Runtime + " has reported neither a cost nor tokens, so --max-total-cost cannot be kept; use another runtime, or leave it out"
	}
	return fmt.Sprintf("%s has reported no cost, so --max-total-cost cannot be kept; add %s to runtimes.toml", r.Runtime, price.Heading(cmp.Or(r.Model, "MODEL")))
}

// goesAgain tells whether a task gets another round after one has ended so, and how long to wait before that.
func goesAgain(round int, chain run.Chain, err error) (again bool, pause time.Duration) {
	switch {
	case round == maxRounds:
		return false, 0
	// A process that has just been killed can be in the way, as can the git of a supervisor that died.
	case fault.KindOf(err) == fault.Conflict || errors.Is(err, backend.ErrDied):
		return true, time.Duration(round) * time.Second
	}
	return err == nil && chain.CutShort && wasStopped(chain), 0
}
