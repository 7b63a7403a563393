package service

// A check with no model: on a fresh copy of the user's files, or on a run's change.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/check"
	"github.com/apx-runtimes/apx/host/internal/run/conclude"
	"github.com/apx-runtimes/apx/host/internal/run/confine"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/run/protect"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/internal/scratch"
	"github.com/apx-runtimes/apx/sdk"
)

// Checked is what such a check has found.
type Checked struct {
	// Session is the run whose change it was, if any.
	Session string `json:"session"`
	// Outcome is the verdict's word, or failed if there is none.
	Outcome session.Outcome `json:"outcome"`
	session.Verdict
	// Check, Setup and Copy are what it was run with.
	Check string   `json:"check"`
	Setup string   `json:"setup"`
	Copy  []string `json:"copy"`
	// Error says why it has not passed, and Hint what to do. Output has the failure, and Log is the file with all of it.
	Error  string `json:"error"`
	Hint   string `json:"hint"`
	Output string `json:"output"`
	Log    string `json:"log"`
	// Advice is for a fresh copy that has not passed.
	Advice *check.Advice `json:"advice"`
	// Folder is the one whose [project] table would hold these settings.
	Folder string `json:"folder"`
}

// Check runs a request's setup and check. With req.From, the verdict becomes that session's. notice is told what is going on.
func (s Service) Check(ctx context.Context, req request.Request, notice func(string)) (Checked, error) {
	past, err := s.recoverPast(ctx, req.From)
	if err == nil && req.From != nil {
		past, err = s.Task(ctx, past.Record)
	}
	if err != nil {
		return Checked{}, err
	}
	spec, err := s.resolver().ResolveCheck(req, past)
	if err != nil {
		return Checked{}, err
	}
	if req.From == nil {
		return s.checkFreshCopy(ctx, spec, notice)
	}
	return s.checkAgain(ctx, past.Record, spec, notice)
}

// runnerFor returns one that works in the spec's folder, or in a worktree if there is one.
func (s Service) runnerFor(ctx context.Context, spec run.Spec, w *worktree.Worktree, logs session.RunDir, notice func(string)) (runner check.Runner, err error) {
	secrets := plan.SecretsOf(s.Store(), spec, plugin.Environment(), nil)
	runner = check.Runner{
		Home: s.Home, Dir: spec.Dir, Worktree: w, Logs: logs, Redact: secrets.Redact, Notice: notice, Warn: s.warn,
		For: session.IDOf(spec.UUID), Limits: enclosing.Limits{Depth: spec.Depth, Level: spec.Ceiling.Level}, Timeout: spec.TimeoutOn(0), Forge: spec.Options.Forge,
	}
	attempt := confine.Attempt{Home: s.Home, Dir: logs, Journal: session.Journal{Project: spec.Project.Root}, Asked: spec.Options.Sandbox}
	if w != nil {
		runner.Dir, attempt.Journal.Checkout = w.RunDir(), w.UserDir()
		w.AddSecrets(secrets)
	}
	settings, err := s.Home.Settings()
	if err != nil {
		return runner, err
	}
	if sandbox := settings.Runtimes[spec.Runtime].Over(settings.SandboxSettings); spec.Options.Sandbox.Applies(false, sandbox.IsOn()) {
		attempt.Record.Cwd = runner.Dir
		catalog, err := plugin.Load(s.Home, s.Log, spec.Project.Root, spec.DirProject)
		if err = cmp.Or(err, confine.Try(ctx, s.Home, runner.Dir, spec.Project.Root)); err != nil {
			return runner, err
		}
		if runner.Sandbox, err = confine.ForCommands(attempt, sandbox, catalog); err != nil {
			return runner, err
		}
		runner.Sandbox.Copy = w
	}
	return runner, nil
}

func (s Service) checkFreshCopy(ctx context.Context, spec run.Spec, notice func(string)) (Checked, error) {
	if _, err := plan.LocateWorktree(ctx, &spec); err != nil {
		return Checked{}, err
	}
	w, err := worktree.Create(ctx, s.Home, session.IDOf(spec.UUID), spec.Dir, spec.Origin)
	if err != nil {
		return Checked{}, err
	}
	defer w.Release()
	defer func() { _ = w.Remove(context.WithoutCancel(ctx)) }() // Prune deletes what stays behind.
	for _, note := range w.Notes {
		s.warn(note)
	}
	runner, err := s.runnerFor(ctx, spec, w, session.RunDir(w.Data()), notice)
	if err != nil {
		return Checked{}, err
	}
	checked, _, err := setUpAndJudge(ctx, runner, spec, spec.Setup, nil)
	if err != nil {
		return checked, err
	}
	checked.IsUnchanged, checked.Folder = false, cmp.Or(spec.Origin.CopyFrom, w.Checkout().Dir)
	if checked.Outcome.IsSuccess() {
		checked.Outcome = session.Passed
	} else {
		checked.Advice = new(runner.Advice(ctx, checked.Output))
	}
	kept := s.Home.Path("cache", "check.log")
	err = errors.Join(os.MkdirAll(filepath.Dir(kept), files.PrivateDir), os.Rename(checked.Log, kept))
	checked.Log = kept
	return checked, err
}

// setUpAndJudge gives an error only if it could not see a command to its end.
func setUpAndJudge(ctx context.Context, runner check.Runner, spec run.Spec, setup string, baseline *protect.Baseline) (checked Checked, judgement check.Judgement, err error) {
	checked = Checked{Outcome: session.Outcome(session.Failed), Check: runner.Redact(spec.Check), Setup: runner.Redact(setup), Copy: append([]string{}, spec.Origin.Copy...)}
	name := "setup"
	checked.Log = runner.Logs.SetupLog()
	if setup != "" {
		runner.Notice("setting up")
		judgement.Result, err = runner.SetUp(ctx, setup)
	}
	if err == nil && judgement.Fault == "" {
		name, checked.Log = "check", runner.Logs.CheckLog()
		judgement, err = runner.Judge(ctx, spec.Commands, baseline)
	}
	if err != nil {
		return checked, judgement, err
	}
	checked.Verdict, checked.Hint = judgement.Verdict, judgement.Lack.Cure
	checked.Missing, checked.ProtectedFiles = judgement.Lack.Name, append([]string{}, checked.ProtectedFiles...)
	checked.Output, _ = check.Excerpt(checked.Log)
	switch {
	case judgement.Lack.Name != "":
		checked.Error = fmt.Sprintf("the %s could not be run: %s", name, judgement.Lack.Problem)
	case judgement.Fault != "":
		checked.Error = "the " + name + " " + judgement.Fault
	default:
		checked.Error = run.Fault(session.Record{Status: session.Completed, Verdict: judgement.Verdict})
	}
	if checked.CheckPassed != nil {
		checked.Outcome = checked.Word()
	}
	return checked, judgement, nil
}

// checkAgain takes the attempt that decides a run's outcome.
func (s Service) checkAgain(ctx context.Context, r session.Record, spec run.Spec, notice func(string)) (Checked, error) {
	dir := session.Dir(s.Home, r.ID)
	// The lock keeps a retry and another check out, and the new log waits apart until it has a verdict.
	lock, err := files.TryLock(dir.RetryLock())
	if errors.Is(err, files.ErrLocked) {
		return Checked{}, fault.Conflict.Errorf("%s is being checked or retried just now; try again when that has ended", r.ID)
	}
	if err != nil {
		return Checked{}, err
	}
	defer lock.Close()
	logs, err := scratch.Make(s.Home.Scratch())
	if err != nil {
		return Checked{}, err
	}
	defer logs.Remove()
	var w *worktree.Worktree
	setup := ""
	baseline, err := protect.BaselineOf(ctx, s.Home, r, spec.Commands)
	if err == nil && s.Store().WorksInCopy(r) {
		if w, err = s.claimFolder(ctx, r); err == nil {
			defer w.Release()
			defer func() { _ = w.Rollback(context.WithoutCancel(ctx)) }() // Otherwise the next use of the worktree does.
			setup = cmp.Or(spec.Setup, w.PendingSetup())
		}
	}
	if err != nil {
		return Checked{}, err
	}
	runner, err := s.runnerFor(ctx, spec, w, session.RunDir(logs.Path), notice)
	if err != nil {
		return Checked{}, err
	}
	runner.For, runner.Redact = r.ID, s.RedactorFor(r)
	if w != nil {
		runner.StopLeftovers()
	} else if runner.Sandbox != nil { // What the check writes is thrown away with this copy.
		if runner.Sandbox.Copy, err = worktree.CreateDirect(ctx, s.Home, session.IDOf(spec.UUID), spec.Dir); err != nil {
			return Checked{}, err
		}
		defer runner.Sandbox.Copy.Release()
		defer func() { _ = runner.Sandbox.Copy.Remove(context.WithoutCancel(ctx)) }() // Prune deletes what stays behind.
	}
	checked, judgement, err := setUpAndJudge(ctx, runner, spec, setup, baseline)
	if err != nil {
		return checked, err
	}
	kept := dir.Path("recheck.log")
	if checked.Session = r.ID; checked.CheckPassed != nil {
		kept = dir.CheckLog()
	}
	if err := os.Rename(checked.Log, kept); err != nil || checked.CheckPassed == nil {
		checked.Log = kept
		return checked, err
	}
	checked.Log = kept
	return checked, s.storeVerdict(ctx, r, spec.Commands, judgement.Fault, &checked)
}

// storeVerdict makes it the record's, if its work had come as far as a check. The check is then the one that a follow-up inherits.
func (s Service) storeVerdict(ctx context.Context, known session.Record, commands session.Commands, fault string, checked *Checked) error {
	dir := session.Dir(s.Home, known.ID)
	lock, err := files.Lock(ctx, dir.RewriteLock())
	if err != nil {
		return err
	}
	defer lock.Close()
	r, err := session.Read(known.Path)
	if err != nil {
		return err
	}
	journal, err := s.Store().JournalOf(r)
	if err != nil {
		return err
	}
	if r.Worktree == "" {
		checked.IsUnchanged = journal.IsIdle
	}
	checked.IsUnchanged = checked.IsUnchanged && r.Permission != sdk.ReadOnly
	checked.Outcome = checked.Word()
	if r.Blocked != "" || r.Status != session.Completed && journal.Phase != session.Checking {
		s.warn(fmt.Sprintf("%s did not finish its work, so its outcome stays %s", r.ID, r.Outcome))
		return nil
	}
	r.Status, r.ErrorKind, r.Error, r.Verdict = session.Completed, "", "", checked.Verdict
	checked.Hint = conclude.NextStep(s.Home, r)
	commands = commands.Redacted(s.RedactorFor(r))
	journal.Task.Check, journal.Task.Protect, journal.Verdict = commands.Check, commands.Protect, r.Verdict
	journal.Check, journal.Hint = &session.Command{Ended: true, Fault: fault}, checked.Hint
	journal.CutShort, journal.MachineFault = false, ""
	if err := dir.SaveJournal(journal); err != nil {
		return err
	}
	return r.Save()
}
