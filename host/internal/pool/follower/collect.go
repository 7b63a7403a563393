package follower

// A task that the pool is done with.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/pool/link"
	"github.com/apx-runtimes/apx/host/internal/question"
	"github.com/apx-runtimes/apx/host/internal/run/conclude"
	"github.com/apx-runtimes/apx/host/internal/run/hook"
	"github.com/apx-runtimes/apx/host/internal/run/watch"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree/transfer"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

// isBadInput tells an error that no later try would be without.
func isBadInput(err error) bool {
	return errors.Is(err, transfer.ErrRefused) || errors.Is(err, link.ErrMissing) || errors.Is(err, link.ErrTooLarge)
}

func (t *task) collect(ctx context.Context, state pool.State) error {
	if state.Take == "" {
		status := session.Failed
		if state.Status == session.Cancelled {
			status = session.Cancelled
		}
		return t.finish(state, failure(status, state.Error))
	}
	var result pool.Result
	err := t.link.GetJSON(ctx, link.ResultBlob(state.Take), &result)
	if isBadInput(err) {
		result, err = failure(session.Failed, "its worker has ended it, but the result cannot be used: "+err.Error()), nil
	}
	if err != nil {
		return err
	}
	if result.Version > pool.Version {
		return errors.New("its worker has a newer apx; upgrade this one")
	}
	notes, err := t.receiveChange(ctx, result.Tree)
	if isBadInput(err) {
		result.FailWithoutChange("the files that its worker has sent cannot be used: "+err.Error(), "")
	} else if err != nil {
		return err
	}
	if result.Tree == "" {
		if err := t.dropWorktree(ctx); err != nil {
			return err
		}
	}
	state.Notes = append(state.Notes, notes...)
	return t.finish(state, result)
}

func failure(status session.Status, reason string) pool.Result {
	result := pool.Result{Record: session.Record{Status: status, Error: reason}}
	if status == session.Failed {
		result.Record.ErrorKind = sdk.KindRuntime
	}
	return result
}

// end gives the run a final record with no word from the pool.
func (t *task) end(status session.Status, reason string) error {
	return t.finish(pool.State{}, failure(status, reason))
}

// giveUp ends a run that the user has cancelled, and whose files cannot be stored.
func (t *task) giveUp(ctx context.Context, cause error) error {
	reason := "it was cancelled, and its change was not fetched"
	if t.progress.Take != "" {
		reason += fmt.Sprintf("; on %s, `apx session diff %s` has it", t.shown.Worker, t.progress.Take)
	}
	_ = t.dropWorktree(ctx) // Once it has begun, the worktree counts as gone.
	return t.finish(pool.State{Worker: t.shown.Worker}, failure(session.Cancelled, reason+". The cause: "+cause.Error()))
}

// finish writes the final record. It takes from a result only what a run can have, and no path.
func (t *task) finish(state pool.State, result pool.Result) error {
	r, err := session.Read(t.shown.Path)
	if err != nil {
		return err
	}
	journal, err := t.store.JournalOf(r)
	if err != nil {
		return err
	}
	if err := t.attachWorktree(&r); err != nil {
		return err
	}
	r.Worker = plain.Line(state.Worker, 100)
	r.AddWarnings(state.Notes...)
	t.takeSetting(&r, result.Record)
	t.takeOutcome(&r, result.Record)
	t.takeVerdict(&r, result)
	r.CostUSD = conclude.Plausible(state.CostUSD)
	r.CostComputed = result.Record.CostComputed && r.CostUSD != nil
	if !state.Ended.Before(r.Started) && state.Ended.Before(*r.Completed) { // this machine may have been off since
		r.Completed = new(state.Ended.UTC())
	}
	wasStarted := session.IsID(result.Record.ID)
	if r.Relation == session.FollowUp && wasStarted && !result.Native {
		r.Relation = session.Handoff
		r.AddWarnings(fmt.Sprintf("no worker could go on in the native session of %s, so %s started a new one, with its files and a brief", r.Parent, r.Worker))
	}
	if wasStarted {
		journal.Phase = session.Working
		journal.Pooled.Run = result.Record.ID
	}
	watch.NoteSpent(t.dir, result.Spent, r)
	journal.Warnings = nil
	journal.Hint = t.hintFor(r, result)
	if err := t.saveLogs(result); err != nil {
		return err
	}
	if err := (conclude.Concluder{Home: t.pool.Home, Record: &r, Journal: &journal}).SaveFinal(); err != nil {
		return err
	}
	return t.release()
}

// takeSetting takes what a worker has decided.
func (t *task) takeSetting(r *session.Record, theirs session.Record) {
	if slices.Contains(t.order.Task.Runtimes, theirs.Runtime) {
		r.Runtime = theirs.Runtime
	}
	if slices.Contains(pluginclient.Levels, theirs.Permission) {
		r.Permission = theirs.Permission
	}
	r.Sandbox = theirs.Sandbox
	if theirs.Credential == session.Outside || theirs.Credential == session.Inside {
		r.Credential = theirs.Credential
	}
	r.Plugin = plain.Line(theirs.Plugin, 100)
	r.PluginVersion = plain.Line(theirs.PluginVersion, 100)
	r.PluginSHA256 = plain.Line(theirs.PluginSHA256, 100)
	for _, warning := range theirs.Warnings {
		r.AddWarnings(t.redact(warning))
	}
}

func (t *task) takeOutcome(r *session.Record, theirs session.Record) {
	line := func(text string) string { return plain.Line(t.redact(text), 1000) }
	r.Status = theirs.Status
	r.ErrorKind = sdk.FailureKind(plain.Line(string(theirs.ErrorKind), 50))
	r.Error = line(theirs.Error)
	if r.Status == session.Running || !slices.Contains(session.Statuses, r.Status) {
		r.Status = session.Failed
		r.ErrorKind = sdk.KindRuntime
		r.Error = "its worker has sent a result that does not say how it ended"
	}
	r.Completed = new(session.Now())
	r.WaitingFor = ""
	r.WaitingReason = ""
	r.ExitCode = theirs.ExitCode
	r.WorkSeconds = *cmp.Or(conclude.Plausible(&theirs.WorkSeconds), new(0.0))
	r.Result = session.CleanResult(t.redact(theirs.Result))
	r.ResetsAt = nil
	if theirs.ResetsAt != nil {
		r.ResetsAt = conclude.PlausibleReset(*theirs.ResetsAt, r.Started)
	}
	r.Denied = []string{}
	for _, denied := range theirs.Denied[:min(len(theirs.Denied), 200)] {
		r.Denied = append(r.Denied, line(denied))
	}
	r.SessionID = line(theirs.SessionID)
	r.Model = plain.Line(theirs.Model, 300)
	r.InputTokens = conclude.Plausible(theirs.InputTokens)
	r.OutputTokens = conclude.Plausible(theirs.OutputTokens)
	for i, path := range theirs.Files {
		theirs.Files[i] = t.redact(path)
	}
	r.SetFiles(theirs.Files)
	if theirs.Commit != "" { // the worker's own is of the snapshot alone
		r.Commit = t.order.Source.UsersCommit
	}
	r.IsStructured = len(theirs.Structured) > 0 && string(theirs.Structured) != "null"
	r.SetOutput(wire.Clip(t.redact(theirs.Output), sdk.MaxReply))
	question.In(t.dir).WithdrawOpen()
	r.SetQuestions(question.In(t.dir).All())
}

// takeVerdict makes it that of the tree that has arrived. A worker of an earlier apx names no tree and protects no file,
// so its pass counts as none until `apx check`.
func (t *task) takeVerdict(r *session.Record, result pool.Result) {
	theirs := result.Record
	r.Verdict = session.Verdict{CheckPassed: theirs.CheckPassed, IsUnchanged: theirs.IsUnchanged, Missing: plain.Line(t.redact(theirs.Missing), 300)}
	for _, path := range theirs.ProtectedFiles[:min(len(theirs.ProtectedFiles), 100)] {
		r.ProtectedFiles = append(r.ProtectedFiles, session.ListedPath(t.redact(path)))
	}
	if r.Status == session.Completed {
		r.Blocked = session.BlockedOf(r.Output)
	}
	if r.CheckPassed == nil {
		return
	}
	if r.CheckedTree = result.Tree; theirs.CheckedTree == "" && *r.CheckPassed {
		r.CheckedTree = "unknown"
		r.AddWarnings("its worker has an earlier apx, which lets a run edit the tests that judge it; run `apx check " + t.id + "`, and upgrade the worker")
	}
}

// hintFor says the next step for this machine, where the worker's own would name its files.
func (t *task) hintFor(r session.Record, result pool.Result) string {
	retry := "`apx session retry " + t.id + "`"
	switch {
	case r.Status == session.Completed:
		return conclude.NextStep(t.pool.Home, r)
	case r.ErrorKind == session.KindSetup:
		return "its output is in " + home.Abbreviate(t.dir.SetupLog()) + "; mend the cause, and run " + retry
	case result.Hint != "":
		return plain.Line(fmt.Sprintf("on the worker %s: %s", r.Worker, t.redact(result.Hint)), 1000)
	case r.Status == session.Failed && result.Record.ID == "":
		return "mend the cause, and " + retry + " sends it again"
	}
	return ""
}

func (t *task) saveLogs(result pool.Result) error {
	for path, text := range map[string]string{t.dir.CheckLog(): result.CheckLog, t.dir.SetupLog(): result.SetupLog} {
		if text == "" {
			continue
		}
		if err := os.WriteFile(path, []byte(t.redact(text)), files.PrivateFile); err != nil {
			return err
		}
	}
	return nil
}

// callHook does not wait for on_end, which would hold up other runs.
func (t *task) callHook() {
	r, err := session.Read(t.shown.Path)
	var started *hook.Hook
	if err == nil {
		r.CheckOutput = t.dir.CheckOutput(t.redact)
		started, err = hook.Start(t.pool.Home, r)
	}
	id := t.id
	go func() {
		if err := cmp.Or(err, started.Wait()); err != nil {
			t.log.Warn(err.Error(), "id", id)
		}
	}()
}
