package watch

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

// Watch waits for the CLI to end, stopping it if need be, and puts the end in the journal. No answer can allow more than the ceiling.
func (a *Attempt) Watch(ctx context.Context, t *Timers, ceiling run.Ceiling) {
	watching, stopWatching := context.WithCancel(context.Background())
	defer stopWatching()
	changes := watchFiles(watching, a.watchedPaths()...)
	pump := a.startPump()
	asking := a.newQuestions(pump, ceiling)
	why := a.await(ctx, t, asking, changes)
	close(pump.unheeded)
	asking.close()
	t.setWaiting(false, time.Now())
	if why.end == sdk.EndExit {
		a.Spool.Flush() // This comes first, as a recovery that finds the end in the journal waits for no process.
		a.recordExit()
		backlog, cancel := context.WithTimeout(ctx, max(time.Until(t.Deadline), pluginclient.LeastPatience))
		defer cancel()
		pump.finish(backlog)
		if over := pump.overLimit(); over != nil {
			a.Journal.End = sdk.EndLimit
			a.Journal.Failure = over
		}
	} else {
		a.noteStop(why)
		a.askToStop(pump, changes)
		a.stopCLI(why)
		backlog, cancel := context.WithTimeout(context.WithoutCancel(ctx), backlogPatience)
		defer cancel()
		pump.finish(backlog)
	}
	a.Stdin.Abandon()
	a.Record.SessionID = cmp.Or(pump.nativeID, a.Record.SessionID)
}

func (a *Attempt) watchedPaths() []string {
	paths := []string{a.Plan.Dir.Stdout(), a.Plan.Dir.Stderr(), string(a.Plan.Dir.Inbox())}
	if a.Journal.Asks {
		paths = append(paths, a.Plan.Dir.Questions())
	}
	return paths
}

// await returns once the CLI has ended or has to be stopped.
func (a *Attempt) await(ctx context.Context, t *Timers, asking *questions, changes <-chan struct{}) ending {
	reaping, stopReaping := context.WithCancel(context.Background())
	defer stopReaping()
	go reapOrphans(reaping, a.CLI.ID.PID)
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
		case <-a.CLI.Ended():
			return ending{end: sdk.EndExit}
		case <-ctx.Done():
			return a.unlessEnded(t.interrupted(sdk.EndCancel))
		case <-a.Spool.Killed():
			why := t.interrupted(sdk.EndLimit)
			if why.end == sdk.EndLimit {
				why.failure, a.Journal.CutShort = copierKilled(), true
			}
			return why
		case event := <-pump.steering:
			t.observe(event, time.Now())
		case reaction := <-pump.asking:
			asking.take(reaction)
		case <-changes:
			pump.wake()
			asking.collect()
			a.saveClosed()
		case <-pump.halted:
		case <-timer.C:
			asking.collect()
		}
		if over := pump.overLimit(); over != nil {
			return ending{end: sdk.EndLimit, failure: over}
		}
	}
}

// askToStop lets the plugin of a two-way run tell its CLI to stop, so that this can save its session.
func (a *Attempt) askToStop(pump *pump, changes <-chan struct{}) {
	if a.Stdin == nil || a.Stdin.isClosing() {
		return
	}
	pump.order(pluginclient.Input{Kind: pluginclient.Stop})
	patience := time.After(stopPatience)
	for {
		select {
		case <-changes:
			pump.wake()
			continue
		case <-a.CLI.Ended():
		case <-pump.ignoresStop:
		case <-pump.stopped:
		case <-patience:
		}
		return
	}
}

// unlessEnded is for a supervisor that was paused, and wakes to find the time up though the CLI had ended within it.
func (a *Attempt) unlessEnded(why ending) ending {
	if why.end != sdk.EndTimeout {
		return why
	}
	if alive, err := a.CLI.ID.Alive(); err == nil && !alive && a.CLI.ID.Start != "" {
		return ending{end: sdk.EndExit}
	}
	return why
}

func (a *Attempt) recordExit() {
	exit := a.CLI.Exit()
	a.Log.Info("CLI ended", "how", exit.Error())
	a.Journal.End = sdk.EndExit
	a.Journal.ExitCode = exit.Code
	a.Journal.CutShort = exit.WasKilled()
	if exit.Signal != 0 {
		a.Journal.Failure = &session.Failure{Kind: sdk.KindRuntime, Message: "it was ended by a signal: " + exit.Signal.String()}
	}
	if isClosed(a.Spool.Killed()) {
		a.Journal.Failure, a.Journal.CutShort = copierKilled(), true
	}
	if exit.Signal != 0 && a.Record.Sandbox {
		// Bubblewrap itself may have been killed, which leaves all that was in it running.
		if err := a.StopProcesses(check.Grace); err != nil {
			a.Warn(fmt.Sprintf("some of its processes may still be running: %v", err))
		}
	}
	a.SaveJournal()
}

// noteStop says why before anything is stopped, so that a recovery would come to the same verdict.
func (a *Attempt) noteStop(why ending) {
	a.Log.Info("stopping the CLI", "why", why.end)
	a.Journal.Stopping = why.end
	a.Journal.Failure = why.failure
	a.SaveJournal()
}

// StopProcesses ends the CLI and all that it has started.
func (a *Attempt) StopProcesses(grace time.Duration) error {
	tree := enclosing.CLITree(a.Plan.Dir, a.Journal)
	tree.Adopted = true
	return tree.Stop(grace)
}

func (a *Attempt) stopCLI(why ending) {
	if err := a.StopProcesses(run.KillGrace); err != nil {
		a.CLI.Signal(syscall.SIGKILL)
		a.Journal.Survivors = true
		a.Warn(fmt.Sprintf("some of its processes may still be running: %v; `apx session cancel %s` tries again", err, a.Record.ID))
	}
	a.Spool.Flush()
	a.Journal.End = why.end
	a.SaveJournal()
}

func (p *pump) overLimit() *session.Failure {
	switch dir := p.Plan.Dir; {
	case isClosed(p.halted):
		return p.haltedBy
	case files.Size(dir.Stdout())+files.Size(dir.Stderr()) > run.MaxOutput:
		return tooMuchOutput("more than 2 GiB", dir)
	}
	return nil
}

func copierKilled() *session.Failure {
	return &session.Failure{Kind: sdk.KindRuntime, Message: "the process of apx that copies its output was killed", Hint: "go on with `apx session retry`"}
}

func tooMuchOutput(what string, dir session.RunDir) *session.Failure {
	return &session.Failure{
		Kind:    sdk.KindRuntime,
		Message: fmt.Sprintf("it printed %s, which is the limit", what),
		Hint:    "have it write large output to a file; what it printed is in " + string(dir),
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
