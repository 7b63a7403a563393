package batch

import (
	"cmp"

	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

const deniedKept = 10

// facts are all that a task's state follows from.
type facts struct {
	// entry is the ledger's last word on the task. It has no state if there is none.
	entry Standing
	// chain is its attempts, if it has a record. Without one, isStarting tells that a supervisor is making its worktree.
	chain      run.Chain
	isStarting bool
	// hasRunner and isCancelled are of the whole batch.
	hasRunner, isCancelled bool
}

// outcomeOfState is all that can be said of a task with no record, and no outcome in the ledger.
var outcomeOfState = map[State]session.Outcome{Passed: session.Done, Failed: session.Outcome(session.Failed), Cancelled: session.Outcome(session.Cancelled)}

// standing goes by a task's records, which a follow-up, `session retry` or a recovery may have added to, for as long as it has any.
func (f facts) standing() Standing {
	r, standing := f.chain.Record, f.entry
	if r.ID != "" {
		whole := f.chain.Whole()
		standing = Standing{
			Outcome: r.Outcome, Session: r.ID, Attempts: len(f.chain.Earlier) + 1, WaitingFor: r.WaitingFor, CostUSD: whole.CostUSD, CostComputed: whole.CostComputed,
			Seconds: whole.WorkSeconds, Denied: whole.Denied[:min(len(whole.Denied), deniedKept)],
			Detail: plain.Line(cmp.Or(run.Reason(r), r.Result, r.WaitingReason), 300),
		}
		r.Prompt, r.Output, r.Structured, r.CheckOutput = "", "", nil, "" // A batch may have many.
		standing.record = &r
	}
	// If the ledger knows of the same session as the records, it has the later news.
	isLatest := f.entry.Session == standing.Session
	if f.entry.Refused && isLatest {
		standing.Detail = f.entry.Detail
	}
	switch {
	case f.entry.State == Running && isLatest && f.hasRunner, f.chain.Live, r.Status == session.Running:
		standing.State, standing.Outcome = Running, session.Outcome(session.Running)
	case r.ID == "" && f.entry.State == Running && f.isStarting:
		standing = Standing{State: Running, Outcome: session.Outcome(session.Running)}
	case r.ID == "" && (f.entry.State == Running || f.entry.State == ""):
		standing = Standing{State: Queued}
	case r.ID == "": // It could not be started, or has been pruned.
		standing.Outcome = cmp.Or(standing.Outcome, outcomeOfState[standing.State])
	case r.Succeeded():
		standing.State = Passed
	case r.Status == session.Cancelled:
		standing.State = Cancelled
	case wasStopped(f.chain):
		standing.State = Queued
	default:
		standing.State = Failed
	}
	if f.isCancelled && standing.State == Queued {
		standing.State = Cancelled
	}
	return standing
}

// wasStopped tells that a task's failure is not its own, so that the batch goes on with it unasked.
func wasStopped(chain run.Chain) bool {
	r := chain.Record
	return chain.CutShort && r.Status != session.Completed && r.Status != session.Cancelled || r.ErrorKind == sdk.KindRateLimit
}
