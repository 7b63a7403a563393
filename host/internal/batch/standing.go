package batch

import (
	"cmp"

	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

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

// standing goes by a task's records, which `session retry` or a recovery may have added to, for as long as it has any.
func (f facts) standing() Standing {
	r, standing := f.chain.Record, f.entry
	if r.ID != "" {
		standing = Standing{
			Session: r.ID, Attempts: len(f.chain.Earlier) + 1, WaitingFor: r.WaitingFor, CostUSD: f.chain.Whole().CostUSD,
			Detail: plain.Line(cmp.Or(run.Fault(r), r.Result, r.WaitingReason), 300),
		}
	}
	// If the ledger knows of the same session as the records, it has the later news.
	isLatest := f.entry.Session == standing.Session
	if f.entry.Refused && isLatest {
		standing.Detail = f.entry.Detail
	}
	switch {
	case f.entry.State == Running && isLatest && f.hasRunner, f.chain.Live, r.Status == session.Running:
		standing.State = Running
	case r.ID == "" && f.entry.State == Running && f.isStarting:
		standing = Standing{State: Running}
	case r.ID == "" && (f.entry.State == Running || f.entry.State == ""):
		standing = Standing{State: Queued}
	case r.ID == "": // It could not be started, or has been pruned.
	case r.Succeeded():
		standing.State = Passed
	case r.Status == session.Cancelled:
		standing.State = Cancelled
	case f.chain.CutShort || r.ErrorKind == sdk.KindRateLimit:
		standing.State = Queued
	default:
		standing.State = Failed
	}
	if f.isCancelled && standing.State == Queued {
		standing.State = Cancelled
	}
	return standing
}
