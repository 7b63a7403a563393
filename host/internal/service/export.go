package service

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/eventlog"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/wire"
)

const (
	maxExportedEvents = 5000
	maxExportedDiff   = 4 << 20
)

// Export is a session with all that is linked to it, for someone who has none of apx's files.
type Export struct {
	Format int           `json:"format"`
	ID     string        `json:"id"`
	Runs   []ExportedRun `json:"runs"`
	Total  session.Usage `json:"total"`
	// Diff is the change in the session's worktree, if it has one.
	Diff string `json:"diff"`
	// Warnings say what the document lacks.
	Warnings []string `json:"warnings"`
}

// ExportedRun is a whole record with its events.
type ExportedRun struct {
	session.Record
	Events []run.Event `json:"events"`
}

// Total adds up some records, such as those of a Family. Its Runs counts them all, since an export lists each among its runs.
func Total(records []session.Record) session.Usage {
	ledger := session.Ledger{}
	for _, r := range records {
		ledger.Add(r)
	}
	total := append(ledger.By("total"), session.Usage{Group: "total"})[0]
	total.Runs = total.Attempts
	return total
}

// Export takes in the record's whole Family, the oldest first.
func (s Service) Export(ctx context.Context, r session.Record, withDiff bool) (Export, error) {
	family, err := s.Family(ctx, r)
	if err != nil {
		return Export{}, err
	}
	export := Export{Format: 1, ID: r.Name(), Total: Total(family), Warnings: []string{}}
	for _, header := range family {
		whole, err := session.Read(header.Path)
		if err != nil {
			return Export{}, err
		}
		whole.Outcome, whole.OutcomeOf = header.Outcome, header.OutcomeOf
		exported := ExportedRun{Record: s.withDetails(whole), Events: []run.Event{}}
		if err := s.addEvents(ctx, &exported, &export); err != nil {
			return Export{}, err
		}
		if whole.Status == session.Running {
			export.Warnings = append(export.Warnings, whole.Name()+" had not ended")
		}
		export.Runs = append(export.Runs, exported)
	}
	if r.Worktree == "" || !withDiff {
		return export, nil
	}
	if err := s.addDiff(ctx, r, &export); err != nil {
		export.Warnings = append(export.Warnings, "the diff is left out: "+err.Error())
	}
	return export, ctx.Err()
}

func (s Service) addEvents(ctx context.Context, exported *ExportedRun, export *Export) error {
	if exported.Format == 0 { // the Node APX keeps none
		return nil
	}
	dir := session.Dir(s.Home, exported.ID)
	if _, err := os.Stat(string(dir)); errors.Is(err, fs.ErrNotExist) {
		export.Warnings = append(export.Warnings, "the events of "+exported.ID+" have been deleted")
		return nil
	}
	isCut := false
	err := eventlog.Read(ctx, dir, func(event run.Event) {
		isCut = len(exported.Events) == maxExportedEvents
		if !isCut {
			exported.Events = append(exported.Events, event)
		}
	})
	if isCut {
		export.Warnings = append(export.Warnings, "only the first 5,000 events of "+exported.ID+" are here")
	}
	return err
}

func (s Service) addDiff(ctx context.Context, r session.Record, export *Export) error {
	change, err := s.Change(ctx, r)
	if err != nil {
		return err
	}
	patch, err := change.PatchStart(ctx, maxExportedDiff+1)
	if err != nil {
		return err
	}
	export.Diff = wire.Clip(s.RedactorFor(r)(wire.Text(string(patch))), maxExportedDiff)
	export.Warnings = append(export.Warnings, change.Notes...)
	if len(patch) > maxExportedDiff {
		export.Warnings = append(export.Warnings, "only the first 4 MiB of the diff are here")
	}
	return nil
}
