package supervisor

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/health"
	"github.com/apx-runtimes/apx/host/internal/question"
	"github.com/apx-runtimes/apx/host/internal/run/claim"
	"github.com/apx-runtimes/apx/host/internal/run/conclude"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/run/eventlog"
	"github.com/apx-runtimes/apx/host/internal/run/quota"
	"github.com/apx-runtimes/apx/host/internal/run/watch"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/spool"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/internal/probe"
	"github.com/apx-runtimes/apx/sdk"
)

// outputReserve is disk space held for the CLI's output, so that a disk that fills up later does not cost the reply.
const outputReserve = 4 << 20

// attempt is one try on one runtime, from its first record to its last.
type attempt struct {
	*folder
	watch.Attempt
	store session.Store
	asked prompt
	// quotaWait is the quota that it has to wait for, if any.
	quotaWait *quota.Spent
	// workspace is nil in the user's own files.
	workspace *worktree.Worktree
	// copy is that, or else the direct copy that a sandbox has in place of the user's own files.
	copy *worktree.Worktree
	// survey gives how the folder stood before the CLI started, or nil if git cannot tell.
	survey func() *survey
	// changedNothing tells that git has found the files as they were before its CLI.
	changedNothing bool
	// stdio is open from the first record until the CLI has started.
	stdio streams
	// health watches the machine from the end of its waits.
	health *health.Watch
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
	a.Journal.Failure = (*session.Failure)(a.Plan.Obstacle)
	err := cmp.Or(claim.Unwritable(a.home, a.openFiles()), ctx.Err())
	if err == nil {
		err = claim.Unwritable(a.home, a.saveFirst())
	}
	if err != nil {
		a.closeFiles()
		return err
	}
	a.log.Info("attempt recorded", "runtime", a.Record.Runtime, "plugin", a.Record.Plugin, "version", a.Record.PluginVersion,
		"permission", a.Record.Permission, "timeout", a.Journal.Timeout, "pid", a.Journal.Supervisor.PID)
	if isNew {
		a.store.Announce(a.Record)
	}
	if err := a.joinThread(); err != nil {
		a.Journal.Failure = &session.Failure{Kind: sdk.KindRuntime, Message: claim.Unwritable(a.home, err).Error()}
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
	a.Events, err = eventlog.Create(a.dir, a.id, a.Plan.Redact)
	return err
}

func (a *attempt) openStdin() (err error) {
	if !a.Plan.Command.TwoWay {
		// A file is all there at once, for a CLI that waits only a moment for it.
		a.stdio.stdin, err = files.Nameless(string(a.dir), a.Plan.Command.Stdin)
		return err
	}
	if a.Journal.Asks {
		if err := question.In(a.dir).Make(); err != nil {
			return err
		}
	}
	a.Stdin, a.stdio.stdin, err = watch.NewStdinPipe(a.Plan.Command.Stdin)
	return err
}

func (a *attempt) closeFiles() {
	a.Events.Close()
	a.stdio.close()
	a.Stdin.Abandon()
	a.Spool.Flush()
}

// spoolStdout puts a pipe in front of the file in a two-way run. Such a CLI is a server, whose event loop may refuse a file.
func (a *attempt) spoolStdout() error {
	if !a.Plan.Command.TwoWay {
		return nil
	}
	copier, pipe, err := spool.Start(a.stdio.stdout, []string{enclosing.CLIMark(a.dir)})
	if err != nil {
		return err
	}
	a.stdio.stdout.Close()
	a.Spool, a.stdio.stdout = copier, pipe
	return nil
}

// saveFirst writes the journal before the record, so that whoever finds the record finds its supervisor.
func (a *attempt) saveFirst() error {
	if err := a.dir.SaveJournal(a.Journal); err != nil {
		return err
	}
	return a.Record.SaveNew()
}

// joinThread makes it the latest of its native session.
func (a *attempt) joinThread() error {
	if a.Journal.Thread == a.id { // the first of its native session
		return nil
	}
	return session.ThreadOf(a.home, a.Journal.Thread).SetLatest(a.id)
}

func (c *chain) startCLI(ctx context.Context, a *attempt) {
	stdio := &a.stdio
	defer stdio.close()
	if err := a.spoolStdout(); err != nil {
		a.Journal.Failure = &session.Failure{Kind: sdk.KindRuntime, Message: "its output cannot be kept: " + err.Error(), Hint: "run this again"}
		return
	}
	if a.survey == nil {
		a.survey = c.beginSurvey(ctx, true)
	}
	before := a.survey()
	if before != nil {
		a.Record.Commit = before.commit
		a.Journal.Commit = before.commit
	}
	words := a.Plan.CommandLine()
	cli, err := a.spawnCLI(ctx, executor.Command{
		Path:   words[0],
		Args:   words[1:],
		Dir:    a.Record.Cwd,
		Env:    probe.Environ(a.Plan.Env),
		Stdin:  stdio.stdin,
		Stdout: stdio.stdout,
		Stderr: stdio.stderr,
	})
	if errors.Is(err, syscall.E2BIG) {
		a.Journal.Failure = &session.Failure{Kind: sdk.KindInvalidRequest, Message: "the command line is longer than the system allows", Hint: "shorten the prompt or the arguments"}
		return
	}
	if err != nil && a.Record.Sandbox {
		a.noteIfMachine(err)
		a.Journal.Failure = a.sandboxFailure(err)
		return
	}
	if err != nil {
		a.Journal.Failure = &session.Failure{Kind: sdk.KindNotInstalled, Message: "it cannot be started: " + err.Error(), Hint: "check that it runs by hand, and reinstall it if not"}
		return
	}
	a.CLI = cli
	a.Journal.CLI = cli.ID
	a.SaveJournal()
	a.log.Info("CLI started", "path", a.Plan.Plugin.Setting.Binary, "pid", cli.ID.PID)
}

func (c *chain) watch(ctx context.Context, a *attempt) {
	switch {
	case a.CLI != nil:
		timers := watch.Timers{Deadline: c.deadline, CanFallBack: len(c.chooser.Spares) > 0, WaitsForQuota: c.chooser.Waits.Patience > 0}
		a.Plan.Plugin.Until = time.Time{} // The watch itself keeps the time, which a question can lengthen.
		a.Watch(ctx, &timers, c.spec.AnswerCeiling)
		c.deadline, a.Plan.Plugin.Until = timers.Deadline, timers.Deadline
	case ctx.Err() != nil && a.Journal.Failure == nil:
		a.Journal.End = sdk.EndCancel
	default:
		a.Journal.End = cmp.Or(a.Journal.End, sdk.EndExit)
	}
}

// announce adds warnings that the caller is told as the run starts.
func (a *attempt) announce(warnings ...string) {
	a.Plan.Warnings = append(a.Plan.Warnings, warnings...)
	a.noteInRecord(warnings)
}

func (a *attempt) noteInRecord(warnings []string) {
	for _, warning := range warnings {
		a.Record.AddWarnings(a.Plan.Redact(warning))
	}
}

// inheritWarnings keeps, for the chain's outcome, those of the attempt before and those of this one's plan that nobody has been told.
func (a *attempt) inheritWarnings(before *attempt) {
	a.Journal.Warnings = slices.Clone(before.Journal.Warnings)
	a.Record.AddWarnings(before.Record.Warnings...)
	for _, warning := range a.Plan.Warnings {
		if !slices.Contains(before.Plan.Warnings, warning) {
			a.Warn(warning)
		}
	}
}

func (a *attempt) concluder() conclude.Concluder {
	return conclude.Concluder{Home: a.home, Record: &a.Record, Journal: &a.Journal, Redact: a.Plan.Redact}
}

// conclude completes the record in memory, and ends the plugin, which has nothing more to do.
func (c *chain) conclude(ctx context.Context, a *attempt) {
	a.failIfCallerObjected(c.firstDir)
	if a.Journal.OnlyCheck {
		a.Journal.IsIdle = c.isIdle
		a.concluder().FillAsBefore()
		return
	}
	a.leaveSandbox(ctx)
	var changed, remarks []string
	var isKnown bool
	var surveying sync.WaitGroup
	surveying.Go(func() { changed, remarks, isKnown = a.changedFiles(ctx) })
	var result sdk.Result
	if a.CLI != nil {
		result = a.parse(context.WithoutCancel(ctx)) // A cancelled run gets its reply too.
	}
	if a.Plan.Plugin != nil {
		a.Plan.Plugin.Close()
	}
	surveying.Wait()
	for _, remark := range remarks {
		a.Warn(remark)
	}
	a.WeighCost(result)
	a.concluder().Fill(result)
	if isKnown {
		a.concluder().SetFiles(changed)
	} else {
		a.concluder().GuessFiles()
	}
	a.changedNothing = isKnown && len(changed) == 0
	c.isIdle = c.isIdle && (a.changedNothing || a.CLI == nil)
	a.Journal.IsIdle = c.isIdle && a.workspace == nil
	a.Meter.Settle(a.dir, a.Record.Status == session.Completed || a.Record.ErrorKind == sdk.KindSchema)
	c.chooser.LearnFrom(a.Record)
}

// failIfCallerObjected fails the attempt if whoever started the chain has said so, in its first folder.
func (a *attempt) failIfCallerObjected(first session.RunDir) {
	reason, err := files.Read(first.Objection())
	if err != nil {
		return
	}
	message, hint, _ := strings.Cut(string(reason), "; ")
	a.Journal.Objected = true
	a.Journal.Failure = &session.Failure{Kind: sdk.KindInvalidRequest, Message: message, Hint: hint}
	if a.Journal.End == sdk.EndCancel {
		a.Journal.End = sdk.EndDone
	}
}

func (a *attempt) parse(ctx context.Context) sdk.Result {
	result, err := a.Plan.Plugin.ParseResult(ctx, a.Journal)
	if err != nil {
		return a.concluder().Unparsed(err)
	}
	return result
}

// save makes the final write, and tells whether that worked.
func (a *attempt) save() bool {
	a.noteInRecord(a.Journal.Warnings)
	if err := a.concluder().SaveFinal(); err != nil {
		a.log.Error("the final record cannot be saved", "error", err)
		return false
	}
	a.log.Info("final record saved", "status", a.Record.Status, "error_kind", a.Record.ErrorKind)
	return true
}

// release frees the native session, and last the attempt's own lock, which is what others wait for.
func (a *attempt) release() {
	a.Plan.Close()
	a.closeFiles()
	a.folder.release()
}
