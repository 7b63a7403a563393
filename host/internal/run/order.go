package run

import (
	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
)

// OrderVersion is the version of Order and Report. Raise it with every change to either. After an upgrade, the sender may be
// a daemon or a runner of another release, which the supervisor then refuses. Only "version" and a report's "error" must keep their keys.
const OrderVersion = 7

// SupervisorCommand is the argument that makes apx a supervisor.
const SupervisorCommand = "__supervise"

// Order is what a supervisor reads on stdin.
type Order struct {
	Version int `json:"version"`
	Spec
	Sender Sender `json:"sender"`
}

// Sender is the settings of the process that gives an order.
type Sender struct {
	Home     home.Home   `json:"home"`
	LogLevel hclog.Level `json:"log_level"`
}

// Report is what a supervisor writes to descriptor 3: first that the run has started or why not,
// and later how its chain has ended, but only if that could not be saved.
type Report struct {
	Version int   `json:"version"`
	Chain   Chain `json:"chain"`
	// FailedToStart tells that the run has a record but its CLI could not be started, so that it is about to end.
	FailedToStart bool `json:"failed_to_start"`
	// StartedBefore tells that a run with the order's UUID was there already, and nothing was started.
	StartedBefore bool         `json:"started_before,omitempty"`
	Error         *fault.Error `json:"error"`
}
