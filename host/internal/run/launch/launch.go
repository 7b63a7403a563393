// Package launch is the client's end of a run: it hands a spec to whatever supervises it.
package launch

import (
	"context"
	"errors"

	"github.com/apx-runtimes/apx/host/internal/run"
)

// ErrDied means that the supervisor was lost before it had reported. Another launch with the same UUID is safe.
var ErrDied = errors.New("the run's supervisor died as the run was starting; `apx session list` shows whether it did start")

// Launcher starts runs somewhere.
type Launcher interface {
	// Launch returns once the run has a record. When ctx is done, the start is called off.
	// After that the run goes on whatever becomes of this process. The caller must release the handle.
	// A spec whose UUID has been launched before starts nothing, and reports that run.
	Launch(ctx context.Context, spec run.Spec) (Handle, run.Report, error)
}

// Handle is a line to the supervisor of a run that has been launched.
type Handle interface {
	// Cancel asks for the run to be stopped, and does not wait. It may be called at any time, and again.
	Cancel()
	// Await returns once the supervisor has let go of the line, or ctx is done. The run's files then tell how it went,
	// unless they could not be written: only then is there an outcome.
	Await(ctx context.Context) (unsaved *run.Outcome, err error)
	// Release lets the run go on unwatched. It may be called again.
	Release()
}
