package submit

// A follow-up, a hand-off or a retry of a run in a pool.

import (
	"cmp"
	"context"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/run/check"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/secret"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/transcript"
	"github.com/apx-runtimes/apx/internal/scratch"
)

// goOn gives the task all that another worker would need, since its own may be gone by the time that it is taken.
func (l *Launcher) goOn(ctx context.Context, d *draft) error {
	parent := *d.parent
	var err error
	d.workspace, err = plan.InheritWorktree(l.Store.Home, d.parent)
	if err != nil {
		return err
	}
	latest, err := l.latestTurn(d)
	if err != nil {
		return err
	}
	before, err := l.Store.JournalOf(latest)
	if err != nil {
		return err
	}
	d.keepOrigin(before.Pooled)
	isSameAgent := latest.Runtime == d.record.Runtime && latest.Agent == d.spec.Agent
	if isSameAgent && before.Pooled.Run != "" {
		d.order.Task.Follows = pool.Follows{Worker: latest.Worker, Run: before.Pooled.Run, Again: d.spec.Again}
	}
	d.record.Parent = parent.ID
	d.record.Relation = relationOf(d.spec.Again, parent.Runtime == d.record.Runtime && !d.spec.NewAgent)
	if !d.spec.Again || !before.Phase.IsBeforeCLI() || latest.Parent != "" {
		if err := l.addBrief(ctx, d, latest); err != nil {
			return err
		}
	}
	if d.workspace == nil { // no worker ever had it
		return nil
	}
	d.record.Worktree = d.workspace.Path()
	d.record.Cwd = d.workspace.RunDir()
	d.order.Worktree = d.workspace.Name
	if err := d.workspace.Save(ctx); err != nil {
		return err
	}
	d.order.Source, d.order.Task.Start = d.workspace.Snapshot, d.workspace.Saved.To
	d.order.Task.Ground = d.workspace.Given.Tree
	return d.workspace.SavedChange().CheckApplicable("")
}

func relationOf(again, sameAgent bool) session.Relation {
	switch {
	case again && sameAgent:
		return session.Retry
	case again:
		return session.Fallback
	case sameAgent:
		return session.FollowUp
	}
	return session.Handoff
}

// latestTurn returns the last run that a worker has done of the session, whichever was named. It refuses one that is under way.
func (l *Launcher) latestTurn(d *draft) (session.Record, error) {
	turns, err := l.Store.Conversation(*d.parent)
	if err != nil {
		return session.Record{}, err
	}
	latest := *d.parent
	for _, turn := range turns {
		if turn.Status == session.Running {
			return session.Record{}, fault.Conflict.Errorf("%s is still in the pool; wait for it with `apx session wait %[1]s`, or send with --interrupt", turn.ID)
		}
		if turn.Worker != "" && turn.Started.After(latest.Started) && !d.spec.Again {
			latest = turn
		}
	}
	return session.Read(latest.Path)
}

// keepOrigin has a new worktree on a worker made as the first was.
func (d *draft) keepOrigin(first session.Pooled) {
	first.Run = ""
	if d.workspace == nil && d.spec.Batch != "" { // whose runner has read the files anew
		first.Base = d.spec.Origin.Base
	}
	if d.spec.Again {
		first.Setup = cmp.Or(d.spec.Setup, first.Setup)
	}
	d.order.Task.Setup = first.Setup
	if secret.IsBlankedIn(first.Setup) {
		d.order.Task.Setup = ""
		d.warnings = append(d.warnings, "the setup held a secret, which is not stored, so another worker would go on without the setup")
	}
	first.Setup = d.secrets.Redact(first.Setup)
	d.journal.Pooled = first
	d.order.Origin.Base = first.Base
	d.order.Origin.Copy = first.Copy
	d.order.Origin.CopyFrom = first.CopyFrom
}

func (l *Launcher) addBrief(ctx context.Context, d *draft, from session.Record) error {
	folder, err := scratch.Make("") // for texts that go in the brief itself here
	if err != nil {
		return err
	}
	defer folder.Remove()
	notes, err := transcript.Reader{Store: l.Store, Log: l.Log, Warn: func(string) {}}.HandOffNotes(ctx, from, folder.Path)
	if err != nil {
		return err
	}
	if from.FailedCheck() {
		output, _ := check.Excerpt(session.Dir(l.Store.Home, from.ID).CheckLog())
		notes = notes.With("The output of its check, which it did not pass", d.secrets.Redact(output))
	}
	d.order.Task.Brief = notes.WithoutFiles().Before("")
	return nil
}
