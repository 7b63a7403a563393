package supervisor

// Whether a failure is the task's own, or the machine's.

import (
	"context"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// noteIfMachine is for an error that fails the attempt. A batch goes on with a task whose disk was full, or whose git was killed.
func (a *attempt) noteIfMachine(err error) {
	if fault.IsOfMachine(err) {
		a.Journal.CutShort, a.Journal.MachineFault = true, plain.Line(a.Plan.Redact(err.Error()), 300)
	}
}

// mayBeMachine is for an attempt that has ended in a way that a full disk can bring about. A model that meets one says that it is blocked.
func mayBeMachine(_ context.Context, _ *chain, a *attempt) bool {
	kinds := []sdk.FailureKind{sdk.KindRuntime, sdk.KindPlugin, sdk.KindNotInstalled, session.KindSetup}
	hasFailed := a.Record.Status == session.Failed && slices.Contains(kinds, a.Record.ErrorKind)
	return a.Journal.MachineFault == "" && (hasFailed || a.Record.Blocked != "")
}

// examineMachine cuts the attempt short if the machine has had a fault while it was at work.
func (c *chain) examineMachine(_ context.Context, a *attempt) {
	err := a.health.Fault()
	if err == nil {
		return
	}
	a.noteIfMachine(err)
	r := &a.Record
	if r.Blocked != "" {
		r.Status, r.ErrorKind, r.Error, r.Blocked = session.Failed, sdk.KindRuntime, "it was blocked: "+r.Blocked, ""
	}
	r.Error, r.Missing = a.Journal.MachineFault+", and it failed: "+r.Error, ""
	r.Outcome = r.OwnOutcome()
	a.Journal.Hint = "mend that disk, and go on with `apx session retry " + a.id + "`"
}
