package supervisor

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/question"
	"github.com/apx-runtimes/apx/host/internal/run/claim"
	"github.com/apx-runtimes/apx/host/internal/run/conclude"
	"github.com/apx-runtimes/apx/host/internal/run/eventlog"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/run/quota"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/internal/probe"
	"github.com/apx-runtimes/apx/sdk"
)

// outputReserve is disk space held for the CLI's output, so that a disk that fills up later does not cost the reply.
const outputReserve = 4 << 20

// attempt is one try on one runtime, from its first record to its last. This process alone writes its record and journal.
type attempt struct {
	*folder
	plan    *plan.Plan
	store   session.Store
	record  session.Record
	journal session.Journal
	events  *eventlog.Writer
	meter   *meter
	asked   prompt
	// quotaWait is the quota that it has to wait for, if any.
	quotaWait *quota.Spent
	// workspace is nil in the user's own files.
	workspace *worktree.Worktree
	// survey gives how the folder stood before the CLI started, or nil if git cannot tell.
	survey func() *survey
	// stdio is open from the first record until the CLI has started.
	stdio streams
	// stdin is this process's end of the CLI's, in a two-way run.
	stdin *stdinPipe
	// cli is nil until the CLI has started. If it never does, the journal says why.
	cli *executor.Child
}

// streams are the CLI's stdin, stdout and stderr.
type streams struct{ stdin, stdout, stderr *os.File }

func (s *streams) close() {
	s.stdin.Close()
	s.stdout.Close()
	s.stderr.Close()
}

// open makes the attempt's files and its first record. isNew is false if it had one as a queued message.
func (a *attempt) open(ctx context.Context, isNew bool) error {
	a.journal.Failure = (*session.Failure)(a.plan.Obstacle)
	if err := a.openFiles(); err != nil {
		a.closeStreams()
		return claim.Unwritable(a.home, err)
	}
	err := ctx.Err()
	if err == nil {
		if err = a.saveFirst(); err != nil {
			err = claim.Unwritable(a.home, err)
		}
	}
	if err != nil {
		a.closeStreams()
		a.events.Close()
		return err
	}
	a.log.Info("attempt recorded", "runtime", a.record.Runtime, "plugin", a.record.Plugin, "version", a.record.PluginVersion,
		"permission", a.record.Permission, "timeout", a.journal.Timeout, "pid", a.journal.Supervisor.PID)
	if isNew {
		a.store.Announce(a.record)
	}
	if err := a.joinThread(); err != nil {
		a.journal.Failure = &session.Failure{Kind: sdk.KindRuntime, Message: claim.Unwritable(a.home, err).Error()}
	}
	return nil
}

func (a *attempt) openFiles() (err error) {
	stdio := &a.stdio
	if err := a.openStdin(); err != nil {
		return err
	}
	if stdio.stdout, err = files.OpenLog(a.dir.Stdout()); err != nil {
		return err
	}
	if stdio.stderr, err = files.OpenLog(a.dir.Stderr()); err != nil {
		return err
	}
	if err := files.Reserve(stdio.stdout, outputReserve); err != nil {
		return err
	}
	a.events, err = eventlog.Create(a.dir, a.id, a.plan.Redact)
	return err
}

func (a *attempt) openStdin() (err error) {
	if !a.plan.Command.TwoWay {
		// A file is all there at once, for a CLI that waits only a moment for it.
		a.stdio.stdin, err = files.Nameless(string(a.dir), a.plan.Command.Stdin)
		return err
	}
	if a.journal.Asks {
		if err := question.In(a.dir).Make(); err != nil {
			return err
		}
	}
	a.stdin, a.stdio.stdin, err = newStdinPipe(a.plan.Command.Stdin)
	return err
}

func (a *attempt) closeStreams() {
	a.stdio.close()
	a.stdin.abandon()
}

// saveFirst writes the journal before the record, so that whoever finds the record finds its supervisor.
func (a *attempt) saveFirst() error {
	if err := a.dir.SaveJournal(a.journal); err != nil {
		return err
	}
	return a.record.SaveNew()
}

// joinThread makes it the latest of its native session.
func (a *attempt) joinThread() error {
	if a.journal.Thread == a.id { // the first of its native session
		return nil
	}
	return session.ThreadOf(a.home, a.journal.Thread).SetLatest(a.id)
}

func (c *chain) startCLI(ctx context.Context, a *attempt) {
	stdio := a.stdio
	defer stdio.close()
	if a.survey == nil {
		a.survey = c.beginSurvey(ctx, true)
	}
	before := a.survey()
	if before != nil {
		a.record.Commit = before.commit
		a.journal.Commit = before.commit
	}
	cli, err := a.spawnCLI(executor.Command{
		Path:   a.plan.Plugin.Setting.Binary,
		Args:   a.plan.Command.Args,
		Dir:    a.record.Cwd,
		Env:    probe.Environ(a.plan.Env),
		Stdin:  stdio.stdin,
		Stdout: stdio.stdout,
		Stderr: stdio.stderr,
	})
	if errors.Is(err, syscall.E2BIG) {
		a.journal.Failure = &session.Failure{Kind: sdk.KindInvalidRequest, Message: "the command line is longer than the system allows", Hint: "shorten the prompt or the arguments"}
		return
	}
	if err != nil && a.record.Sandbox {
		a.journal.Failure = a.sandboxFailure(err)
		return
	}
	if err != nil {
		a.journal.Failure = &session.Failure{Kind: sdk.KindNotInstalled, Message: "it cannot be started: " + err.Error(), Hint: "check that it runs by hand, and reinstall it if not"}
		return
	}
	a.cli = cli
	a.journal.CLI = cli.ID
	a.saveJournal()
	a.log.Info("CLI started", "path", a.plan.Plugin.Setting.Binary, "pid", cli.ID.PID)
}

// saveJournal saves it if it can. Without it, a recovery only knows less.
func (a *attempt) saveJournal() {
	if err := a.dir.SaveJournal(a.journal); err != nil {
		a.log.Warn("the journal cannot be saved", "error", err)
	}
}

// saveRecord saves it if it can. The final write tries again.
func (a *attempt) saveRecord() {
	if err := a.record.Save(); err != nil {
		a.log.Warn("the record cannot be saved", "error", err)
	}
}

// announce adds warnings that the caller is told as the run starts.
func (a *attempt) announce(warnings ...string) {
	a.plan.Warnings = append(a.plan.Warnings, warnings...)
	a.noteInRecord(warnings)
}

func (a *attempt) noteInRecord(warnings []string) {
	for _, warning := range warnings {
		a.record.AddWarnings(a.plan.Redact(warning))
	}
}

// warn adds a warning to the attempt's outcome.
func (a *attempt) warn(warning string) {
	warning = a.plan.Redact(warning)
	a.journal.Warnings = append(a.journal.Warnings, warning)
	a.log.Warn(warning)
}

// inheritWarnings keeps, for the chain's outcome, those of the attempt before and those of this one's plan that nobody has been told.
func (a *attempt) inheritWarnings(before *attempt) {
	a.journal.Warnings = slices.Clone(before.journal.Warnings)
	a.record.AddWarnings(before.record.Warnings...)
	for _, warning := range a.plan.Warnings {
		if !slices.Contains(before.plan.Warnings, warning) {
			a.warn(warning)
		}
	}
}

// saveClosed marks the record completed if the runtime has closed its session.
func (a *attempt) saveClosed() {
	typed, closed := a.dir.Inbox().Closed()
	if !closed || a.journal.HasSchema || a.journal.Task.Check != "" { // for which the verdict is still to come
		return
	}
	result := session.CleanResult(a.plan.Redact(typed))
	if a.record.Status != session.Running && result == a.record.Result {
		return
	}
	a.record.Status = session.Completed
	a.record.WaitingFor = ""
	a.record.Completed = new(session.Now())
	a.record.Result = result
	a.log.Info("session closed")
	a.saveRecord()
}

func (a *attempt) concluder() conclude.Concluder {
	return conclude.Concluder{Home: a.home, Record: &a.record, Journal: &a.journal, Redact: a.plan.Redact}
}

// conclude completes the record in memory, and ends the plugin, which has nothing more to do.
func (c *chain) conclude(ctx context.Context, a *attempt) {
	a.failIfCallerObjected(c.firstDir)
	a.sweep()
	var changed, remarks []string
	var isKnown bool
	var surveying sync.WaitGroup
	surveying.Go(func() { changed, remarks, isKnown = a.changedFiles(ctx) })
	var result sdk.Result
	if a.cli != nil {
		result = a.parse(context.WithoutCancel(ctx)) // A cancelled run gets its reply too.
	}
	if a.plan.Plugin != nil {
		a.plan.Plugin.Close()
	}
	surveying.Wait()
	for _, remark := range remarks {
		a.warn(remark)
	}
	a.weighCost(result)
	a.concluder().Fill(result)
	if isKnown {
		a.concluder().SetFiles(changed)
	} else {
		a.concluder().GuessFiles()
	}
	a.meter.settle(a.record.Status == session.Completed || a.record.ErrorKind == sdk.KindSchema)
	c.chooser.LearnFrom(a.record)
}

// weighCost holds the final cost against the budget, since the last request may have had no event.
func (a *attempt) weighCost(result sdk.Result) {
	if a.meter.limit.CostUSD == 0 || a.cli == nil {
		return
	}
	if result.CostUSD != nil {
		a.meter.observe(sdk.Event{Type: sdk.EventCost, CostUSD: *result.CostUSD})
	}
	if a.meter.now.CostUSD == 0 && result.Failure == nil {
		a.warn(a.record.Runtime + " reported no cost, so --max-cost had no effect; it may not know this model's prices")
	}
	if a.journal.Failure == nil && (result.Failure == nil || result.Failure.Kind == sdk.KindBudget) {
		a.journal.Failure = a.meter.overCost()
	}
}

// failIfCallerObjected fails the attempt if whoever started the chain has said so, in its first folder.
func (a *attempt) failIfCallerObjected(first session.RunDir) {
	reason, err := files.Read(first.Objection())
	if err != nil {
		return
	}
	message, hint, _ := strings.Cut(string(reason), "; ")
	a.journal.Objected = true
	a.journal.Failure = &session.Failure{Kind: sdk.KindInvalidRequest, Message: message, Hint: hint}
	if a.journal.End == sdk.EndCancel {
		a.journal.End = sdk.EndDone
	}
}

func (a *attempt) parse(ctx context.Context) sdk.Result {
	result, err := a.plan.Plugin.ParseResult(ctx, a.journal)
	if err != nil {
		return a.concluder().Unparsed(err)
	}
	return result
}

// save makes the final write, and tells whether that worked.
func (a *attempt) save() bool {
	a.noteInRecord(a.journal.Warnings)
	if err := a.concluder().SaveFinal(); err != nil {
		a.log.Error("the final record cannot be saved", "error", err)
		return false
	}
	a.log.Info("final record saved", "status", a.record.Status, "error_kind", a.record.ErrorKind)
	return true
}

// release frees the native session, and last the attempt's own lock, which is what others wait for.
func (a *attempt) release() {
	a.closeStreams()
	a.plan.Close()
	a.events.Close()
	a.folder.release()
}
