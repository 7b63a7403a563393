// Package backend is the client's end of a run, on this machine or in a pool.
package backend

import (
	"context"
	"errors"
	"time"

	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// ErrDied means that the supervisor was lost before it had reported. Another launch with the same UUID is safe.
var ErrDied = errors.New("the run's supervisor died as the run was starting; `apx session list` shows whether it did start")

// Backend is all that differs with where a run is.
type Backend interface {
	// Check refuses a spec that could never run there, as far as that can be told at once.
	Check(ctx context.Context, spec run.Spec) error
	// Preview shows what Launch would do, and starts nothing.
	Preview(ctx context.Context, spec run.Spec) (plan.Preview, error)
	// Launch returns once the run has a record. When ctx is done, the start is called off.
	// After that the run goes on whatever becomes of this process. The caller must release the handle.
	// A spec whose UUID has been launched before starts nothing, and reports that run.
	Launch(ctx context.Context, spec run.Spec) (Handle, run.Report, error)
	// HoldUp says why a live attempt may never end, if there is a reason. It also mends what it can.
	HoldUp(ctx context.Context, live session.Record) error
	// AskToStop does not wait, so that many attempts can be told at once. Stop must follow.
	AskToStop(live session.Record) error
	// Stop is called again and again for as long as an attempt is live.
	Stop(ctx context.Context, live session.Record, stopping *Stopping) error
	// PassAnswer sees to it that a stored answer reaches an attempt. An error says why it has not yet.
	PassAnswer(ctx context.Context, live session.Record) error
	// Refusal says why something cannot be done with a run there, or is nil.
	Refusal(r session.Record, action Action) error
}

// Action is something that not every backend can do with a run.
type Action int

// The actions.
const (
	QueueMessage Action = iota
	Close
	OpenNativeSession
	UseChange
)

// SlowStop is when a backend says that it is still waiting for a run to stop.
const SlowStop = 2 * run.KillGrace

// Stopping is one cancel under way.
type Stopping struct {
	Began time.Time
	// Signalled tells that the run has been told to stop.
	Signalled bool
	// Warn passes on only its first warning.
	Warn func(string)
}

// Handle is a line to the supervisor of a run that has been launched.
type Handle interface {
	// Cancel asks for the run to be stopped, and does not wait. It may be called at any time, and again.
	Cancel()
	// Await returns once the supervisor has let go of the line, or ctx is done. The run's files then tell how it went,
	// unless they could not be written: only then is there an outcome.
	Await(ctx context.Context) (unsaved *run.Chain, err error)
	// Release lets the run go on unwatched. It may be called again.
	Release()
}
