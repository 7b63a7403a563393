package batch

import (
	"cmp"
	"context"
	"fmt"

	"github.com/apx-runtimes/apx/host/internal/run/hook"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// ending is what on_end reads when a batch's runner has ended. It has the keys of a record that a command written for runs is likely to use.
type ending struct {
	BatchEnded bool            `json:"batch_ended"`
	ID         string          `json:"id"`
	Batch      string          `json:"batch"`
	Status     session.Status  `json:"status"`
	Outcome    session.Outcome `json:"outcome"`
	Result     string          `json:"result"`
	Summary
}

// announceEnd runs on_end for the whole batch.
func (b Batch) announceEnd() {
	if settings, err := b.service.Home.Settings(); err != nil || settings.OnEnd == "" {
		return
	}
	status, _, err := b.statusWithoutChanges(context.Background())
	if err != nil {
		b.service.Warn("on_end was not run: " + err.Error())
		return
	}
	end := ending{BatchEnded: true, Batch: b.Name, Status: session.Failed, Summary: status.Summary}
	end.Result = fmt.Sprintf("the batch %s has ended: %d of %d tasks have passed", b.Name, status.Counts[Passed], len(status.Tasks))
	if status.IsToLand {
		end.Result += fmt.Sprintf(", and %d have landed on %s", status.Landed, status.Branch)
	}
	if b.folder.Cancelled() {
		end.Status = session.Cancelled
	}
	if end.Outcome = session.Outcome(end.Status); status.Passed() {
		end.Status, end.Outcome = session.Completed, session.Passed
	}
	started, err := hook.StartIn(b.service.Home, string(b.folder), "batch:"+b.Name, end)
	if err = cmp.Or(err, started.Wait()); err != nil {
		b.service.Warn(err.Error())
	}
}
