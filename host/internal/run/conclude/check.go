package conclude

// What a check adds to a record.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// AddCheck adds the journal's verdict to a record that Fill has completed. Work that has had none gets the status stopped,
// so that nobody takes it for passed.
func (c Concluder) AddCheck(stopped session.Status) {
	r, journal := c.Record, c.Journal
	if journal.Task.Check == "" || r.Status != session.Completed || r.Blocked != "" {
		return
	}
	c.addRefusals()
	journal.Phase = session.Checking
	r.Verdict = journal.Verdict
	r.CheckOutput = c.dir().CheckOutput(c.Redact)
	switch {
	case journal.Check != nil && journal.Check.Error != "":
		r.Status, r.ErrorKind, r.Error = session.Failed, sdk.KindRuntime, c.line("the check could not be run: "+journal.Check.Error)
		journal.Hint = c.line(fmt.Sprintf("the work is kept; %s; then `apx session retry %s` runs the check again", cmp.Or(journal.Check.Cure, "mend the cause"), r.ID))
	case r.CheckPassed == nil:
		r.Status, r.Error = stopped, "it was stopped before its check had a verdict"
		journal.Hint = "`apx session retry " + r.ID + "` runs the check again"
	default:
		r.Completed = new(session.Now())
		journal.Hint = NextStep(c.Home, *r)
		if i := slices.IndexFunc(r.Denied, func(line string) bool { return strings.Contains(line, "; --allow-") }); i >= 0 && r.FailedCheck() {
			journal.Hint = "the sandbox refused " + strings.TrimPrefix(r.Denied[i], session.RefusalPrefix) + "; " + journal.Hint
		}
	}
	r.Outcome = r.OwnOutcome()
}

// NextStep is what to do about a run that has completed, if it is no success.
func NextStep(h home.Home, r session.Record) string {
	log := home.Abbreviate(session.Dir(h, r.ID).CheckLog())
	switch r.OwnOutcome() {
	case session.CheckFailed:
		return fmt.Sprintf("the check's output is in %s; `apx session retry %s` tells the runtime, and checks again", log, r.ID)
	case session.Blocked:
		return fmt.Sprintf("answer with `apx session send %s TEXT`", r.ID)
	case session.NeedsReview:
		if r.Worktree == "" {
			return "read those edits with `git diff`; `apx session retry " + r.ID + "` asks the runtime to do without them"
		}
		return fmt.Sprintf("read those edits with `apx session diff %s`, and apply the change if they are right; %s shows what is amiss without them", r.ID, log)
	}
	return ""
}

// FillAsBefore is Fill for an attempt that only runs the check, and has had the reply of the one before from its start.
func (c Concluder) FillAsBefore() {
	r := c.Record
	if c.Journal.Failure != nil {
		c.fillVerdict(sdk.Result{}, false)
		return
	}
	r.Status, r.WaitingFor, r.Completed, r.ExitCode = session.Completed, "", new(session.Now()), new(0)
}
