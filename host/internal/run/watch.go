package run

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	// killGrace is the time between SIGTERM and SIGKILL.
	killGrace = 5 * time.Second
	// doneGrace is how long a CLI may linger after it has said that it is done.
	doneGrace = 3 * time.Second
	maxOutput = 2 << 30
)

// ending is a reason to stop the CLI.
type ending struct {
	end     sdk.End
	failure *sdk.Failure
}

// watch waits for the CLI to end, stopping it if need be, and notes the end in the journal.
func (s *supervision) watch(ctx context.Context, timeLeft time.Duration) {
	exited := make(chan struct{})
	go func() {
		_ = s.cli.Wait() // the status is in ProcessState
		close(exited)
	}()
	pump := s.startPump()
	ended := s.await(ctx, timeLeft, exited, pump)
	patience := time.Duration(0)
	if ended.end != sdk.EndExit {
		s.journal.Stopping, s.journal.Failure = ended.end, ended.failure
		s.note()
		tree := s.tree()
		tree.Adopted = true
		_ = tree.Stop(killGrace)
		patience = time.Second // nobody should wait for the events of a backlog after Ctrl-C
	} else {
		s.journal.ExitCode = s.cli.ProcessState.ExitCode()
		if status := s.cli.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
			ended.failure = &sdk.Failure{Kind: sdk.KindRuntime, Message: "it was ended by a signal: " + status.Signal().String()}
		}
	}
	s.journal.End, s.journal.Failure = ended.end, ended.failure
	s.note()
	pump.finish(ctx, patience)
	s.record.SessionID = cmp.Or(pump.sessionID, s.record.SessionID)
	if over := s.overLimit(pump); over != nil && ended.end == sdk.EndExit {
		s.journal.End, s.journal.Failure = sdk.EndLimit, over
	}
}

func (s *supervision) await(ctx context.Context, timeLeft time.Duration, exited <-chan struct{}, pump *pump) ending {
	watching, stopWatching := context.WithCancel(context.Background())
	defer stopWatching()
	changes := watchFiles(watching, s.dir.Stdout(), s.dir.Stderr(), s.dir.Inbox())
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	defer signal.Stop(children)
	timeout := time.After(timeLeft)
	var retrying *sdk.Failure
	var lingering, impatient, reap <-chan time.Time
	stopped := func(end sdk.End) ending {
		if lingering != nil { // the work was done, and only the process is left
			return ending{end: sdk.EndDone}
		}
		return ending{end, retrying}
	}
	for {
		select {
		case <-exited:
			return ending{end: sdk.EndExit}
		case <-ctx.Done():
			return stopped(sdk.EndCancel)
		case <-timeout:
			return stopped(sdk.EndTimeout)
		case <-lingering:
			return ending{end: sdk.EndDone}
		case <-impatient:
			return ending{sdk.EndDone, retrying}
		case <-changes:
			pump.wake()
			s.saveClosed()
		case <-pump.overlong:
		case event := <-pump.steering:
			retrying = nil
			if event.Type == sdk.EventRetry {
				retrying = &sdk.Failure{Kind: event.Kind, Message: event.Text}
				if event.Kind == sdk.KindAuth {
					return ending{sdk.EndDone, retrying}
				}
			} else if event.Type == sdk.EventDone && lingering == nil {
				lingering = time.After(doneGrace)
			}
			if retrying == nil || !movable(retrying.Kind) || len(s.spares) == 0 {
				impatient = nil
			} else if impatient == nil {
				impatient = time.After(retryPatience)
			}
		case <-children:
			if reap == nil {
				reap = time.After(time.Second)
			}
		case <-reap:
			reap = nil
			process.ReapOrphans(s.cli.Process.Pid)
		}
		if over := s.overLimit(pump); over != nil {
			return ending{sdk.EndLimit, over}
		}
	}
}

func (s *supervision) overLimit(pump *pump) *sdk.Failure {
	over := func(what string) *sdk.Failure {
		return &sdk.Failure{
			Kind: sdk.KindRuntime, Message: fmt.Sprintf("it printed %s, which is the limit", what),
			Hint: "have it write large output to a file; what it printed is in " + string(s.dir),
		}
	}
	select {
	case <-pump.overlong:
		return over("a line of more than 64 MiB")
	default:
	}
	if sizeOf(s.dir.Stdout())+sizeOf(s.dir.Stderr()) > maxOutput {
		return over("more than 2 GiB")
	}
	return nil
}

func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// watchFiles signals once at first, and then whenever one of the paths may have changed.
func watchFiles(ctx context.Context, paths ...string) <-chan struct{} {
	changes := make(chan struct{}, 1)
	go func() {
		var events <-chan fsnotify.Event
		var overflows <-chan error
		var ticks <-chan time.Time
		watcher, err := fsnotify.NewWatcher()
		if err == nil {
			defer watcher.Close()
			events, overflows = watcher.Events, watcher.Errors
		}
		for i := 0; i < len(paths) && err == nil; i++ {
			err = watcher.Add(paths[i])
		}
		if err != nil { // a user gets only so many watchers, 128 on stock Linux
			ticks = time.Tick(50 * time.Millisecond)
		}
		for {
			nudge(changes)
			time.Sleep(2 * time.Millisecond) // lets a burst of writes count as one
			select {
			case <-ctx.Done():
				return
			case <-events:
			case <-overflows:
			case <-ticks:
			}
		}
	}()
	return changes
}

// nudge signals on a channel of capacity 1 without waiting.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
