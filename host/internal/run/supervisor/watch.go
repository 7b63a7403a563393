package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/check"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	// backlogPatience is how long a CLI that was stopped has its last events waited for.
	backlogPatience = time.Second
	// stopPatience is how long one that its plugin has told to stop may take over that.
	stopPatience = 2 * time.Second
)

// watch waits for the CLI to end, stopping it if need be, and puts the end in the journal.
func (c *chain) watch(ctx context.Context, a *attempt) {
	if a.cli == nil {
		if ctx.Err() != nil && a.journal.Failure == nil {
			a.journal.End = sdk.EndCancel
		}
		a.journal.End = cmp.Or(a.journal.End, sdk.EndExit)
		return
	}
	t := &timers{deadline: c.deadline, canFallBack: len(c.chooser.Spares) > 0, waitsForQuota: c.chooser.Waits.Patience > 0}
	defer func() { c.deadline = t.deadline }()
	watching, stopWatching := context.WithCancel(context.Background())
	defer stopWatching()
	changes := watchFiles(watching, a.watchedPaths()...)
	pump := a.startPump()
	asking := a.newQuestions(pump, c.spec.AnswerCeiling)
	why := a.await(ctx, t, asking, changes)
	close(pump.unheeded)
	asking.close()
	t.setWaiting(false, time.Now())
	if why.end == sdk.EndExit {
		a.recordExit()
		pump.finish(ctx)
		if over := a.overLimit(pump); over != nil {
			a.journal.End = sdk.EndLimit
			a.journal.Failure = over
		}
	} else {
		a.noteStop(why)
		a.askToStop(pump, changes)
		a.stopCLI(why)
		backlog, cancel := context.WithTimeout(context.WithoutCancel(ctx), backlogPatience)
		defer cancel()
		pump.finish(backlog)
	}
	a.stdin.abandon()
	a.record.SessionID = cmp.Or(pump.nativeID, a.record.SessionID)
}

func (a *attempt) watchedPaths() []string {
	paths := []string{a.dir.Stdout(), a.dir.Stderr(), string(a.dir.Inbox())}
	if a.journal.Asks {
		paths = append(paths, a.dir.Questions())
	}
	return paths
}

// await returns once the CLI has ended or has to be stopped.
func (a *attempt) await(ctx context.Context, t *timers, asking *questions, changes <-chan struct{}) ending {
	reaping, stopReaping := context.WithCancel(context.Background())
	defer stopReaping()
	go reapOrphans(reaping, a.cli.ID.PID)
	pump := asking.pump
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		t.setWaiting(asking.isWaiting(), time.Now())
		due, why := t.next()
		if !time.Now().Before(due) {
			return a.unlessEnded(why)
		}
		timer.Reset(time.Until(asking.nextExpiry(due)))
		select {
		case <-a.cli.Ended():
			return ending{end: sdk.EndExit}
		case <-ctx.Done():
			return a.unlessEnded(t.interrupted(sdk.EndCancel))
		case event := <-pump.steering:
			t.observe(event, time.Now())
		case reaction := <-pump.asking:
			asking.take(reaction)
		case <-changes:
			pump.wake()
			asking.collect()
			a.saveClosed()
		case <-pump.overlong:
		case <-pump.halted:
		case <-timer.C:
			asking.collect()
		}
		if over := a.overLimit(pump); over != nil {
			return ending{end: sdk.EndLimit, failure: over}
		}
	}
}

// askToStop lets the plugin of a two-way run tell its CLI to stop, so that this can save its session.
func (a *attempt) askToStop(pump *pump, changes <-chan struct{}) {
	if a.stdin == nil || a.stdin.isClosing() {
		return
	}
	pump.order(pluginclient.Input{Kind: pluginclient.Stop})
	patience := time.After(stopPatience)
	for {
		select {
		case <-changes:
			pump.wake()
			continue
		case <-a.cli.Ended():
		case <-pump.twoWay.ignoresStop:
		case <-pump.stopped:
		case <-patience:
		}
		return
	}
}

// unlessEnded is for a supervisor that was paused, and wakes to find the time up though the CLI had ended within it.
func (a *attempt) unlessEnded(why ending) ending {
	if why.end != sdk.EndTimeout {
		return why
	}
	if alive, err := a.cli.ID.Alive(); err == nil && !alive && a.cli.ID.Start != "" {
		return ending{end: sdk.EndExit}
	}
	return why
}

func (a *attempt) recordExit() {
	exit := a.cli.Exit()
	a.log.Info("CLI ended", "how", exit.Error())
	a.journal.End = sdk.EndExit
	a.journal.ExitCode = exit.Code
	a.journal.CutShort = check.WasKilled(exit)
	if exit.Signal != 0 {
		a.journal.Failure = &session.Failure{Kind: sdk.KindRuntime, Message: "it was ended by a signal: " + exit.Signal.String()}
	}
	if exit.Signal != 0 && a.record.Sandbox {
		a.emptySandbox()
	}
	a.saveJournal()
}

// noteStop says why before anything is stopped, so that a recovery would come to the same verdict.
func (a *attempt) noteStop(why ending) {
	a.log.Info("stopping the CLI", "why", why.end)
	a.journal.Stopping = why.end
	a.journal.Failure = why.failure
	a.saveJournal()
}

// stopProcesses ends the CLI and all that it has started.
func (a *attempt) stopProcesses(grace time.Duration) error {
	tree := enclosing.CLITree(a.dir, a.journal)
	tree.Adopted = true
	return tree.Stop(grace)
}

func (a *attempt) stopCLI(why ending) {
	if err := a.stopProcesses(run.KillGrace); err != nil {
		a.cli.Signal(syscall.SIGKILL)
		a.journal.Survivors = true
		a.warn(fmt.Sprintf("some of its processes may still be running: %v; `apx session cancel %s` tries again", err, a.id))
	}
	a.journal.End = why.end
	a.saveJournal()
}

func (a *attempt) overLimit(pump *pump) *session.Failure {
	var what string
	switch {
	case isClosed(pump.halted):
		return pump.haltedBy
	case pump.sawOverlongLine():
		what = "a line of more than 64 MiB"
	case files.Size(a.dir.Stdout())+files.Size(a.dir.Stderr()) > run.MaxOutput:
		what = "more than 2 GiB"
	default:
		return nil
	}
	return &session.Failure{
		Kind:    sdk.KindRuntime,
		Message: fmt.Sprintf("it printed %s, which is the limit", what),
		Hint:    "have it write large output to a file; what it printed is in " + string(a.dir),
	}
}

// reapOrphans collects the processes that this one has adopted, at most once a second, until ctx is done.
func reapOrphans(ctx context.Context, cliPID int) {
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	defer signal.Stop(ended)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ended:
		}
		if poll.Sleep(ctx, time.Second) {
			process.ReapOrphans(cliPID)
		}
	}
}
