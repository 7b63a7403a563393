// Package watch sees a CLI through from its start to its end. It carries the output to the plugin, puts questions to a person,
// and stops the CLI when a timer, a budget or a cancel says so.
package watch

import (
	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/run/eventlog"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/spool"
)

// Attempt is the part of one that its supervisor and the watch both keep up to date. No other process writes its record and journal.
type Attempt struct {
	Plan    *plan.Plan
	Record  session.Record
	Journal session.Journal
	Events  *eventlog.Writer
	Log     hclog.Logger
	Meter   *Meter
	// Stdin is this process's end of the CLI's, in a two-way run.
	Stdin *StdinPipe
	// Spool copies the CLI's stdout to its file, in a two-way run.
	Spool *spool.Spool
	// CLI is nil until it has started. If it never does, the journal says why.
	CLI *executor.Child
}

// SaveJournal saves it if it can. Without it, a recovery only knows less.
func (a *Attempt) SaveJournal() {
	if err := a.Plan.Dir.SaveJournal(a.Journal); err != nil {
		a.Log.Warn("the journal cannot be saved", "error", err)
	}
}

// SaveRecord saves it if it can. The final write tries again.
func (a *Attempt) SaveRecord() {
	if err := a.Record.Save(); err != nil {
		a.Log.Warn("the record cannot be saved", "error", err)
	}
}

// Warn adds a warning to the attempt's outcome.
func (a *Attempt) Warn(warning string) {
	warning = a.Plan.Redact(warning)
	a.Journal.Warnings = append(a.Journal.Warnings, warning)
	a.Log.Warn(warning)
}

// saveClosed marks the record completed if the runtime has closed its session.
func (a *Attempt) saveClosed() {
	typed, closed := a.Plan.Dir.Inbox().Closed()
	if !closed || a.Journal.HasSchema || a.Journal.Task.Check != "" { // for which the verdict is still to come
		return
	}
	result := session.CleanResult(a.Plan.Redact(typed))
	if a.Record.Status != session.Running && result == a.Record.Result {
		return
	}
	a.Record.Status = session.Completed
	a.Record.WaitingFor = ""
	a.Record.Completed = new(session.Now())
	a.Record.Result = result
	a.Log.Info("session closed")
	a.SaveRecord()
}
