package batch

// A fault of the machine pauses the batch, and fails no task.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/health"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
)

const (
	// machinePatience is how long a runner waits for the machine.
	machinePatience = time.Hour
	// pauseFile always has pauseSize bytes, and is written in place. So once it is there, it needs no more room.
	pauseFile = "paused"
	pauseSize = 2048
)

// notePause says why the runner is waiting, if it can. An empty reason says that it is not.
func (f Folder) notePause(reason string) {
	file, err := os.OpenFile(f.path(pauseFile), os.O_WRONLY|os.O_CREATE, files.PrivateFile)
	if err != nil {
		return
	}
	defer file.Close()
	_, _ = file.WriteString((reason + strings.Repeat(" ", pauseSize))[:pauseSize])
}

func (f Folder) pauseReason() string {
	reason, _ := files.Read(f.path(pauseFile)) // A runner of an earlier apx has no such file.
	return strings.TrimSpace(string(reason))
}

// Paused returns why the batch's runner is waiting for the machine, or "".
func (b Batch) Paused() string {
	if !b.IsActive() {
		return ""
	}
	return b.folder.pauseReason()
}

// pause is what the tasks that wait for the machine share.
type pause struct {
	mu      sync.Mutex
	waiting int
	// gaveUp is why the batch stops, once one of them has run out of patience.
	gaveUp error
}

// awaitSurroundings returns nil when the runner may take up another task, or else why it must stop.
func (r *runner) awaitSurroundings(ctx context.Context) error {
	if err := r.gaveUp(); err != nil {
		return err
	}
	return r.awaitSettings(ctx)
}

func (r *runner) gaveUp() error {
	r.pause.mu.Lock()
	defer r.pause.mu.Unlock()
	return r.pause.gaveUp
}

// awaitMachine shows the batch as paused by cause, and returns nil when it is time to try again. since is when the caller first met
// the fault. An error means that the batch is cancelled or has stopped, and its reason is noted.
func (r *runner) awaitMachine(ctx context.Context, cause error, since time.Time) error {
	if err := r.gaveUp(); err != nil {
		return err
	}
	reason := plain.Line(r.Redactor()(cause.Error()), 400)
	p := &r.pause
	p.mu.Lock()
	p.waiting++
	r.folder.notePause(reason)
	p.mu.Unlock()

	patient, stop := context.WithDeadline(ctx, since.Add(machinePatience))
	defer stop()
	// The probe does not see every fault, such as a disk with too little room for this repository. So the tries get rarer.
	isWell := poll.Sleep(patient, min(max(time.Since(since)/4, time.Second), time.Minute)) && health.Await(patient, r.Home) == nil

	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting--
	if !isWell && ctx.Err() == nil {
		p.gaveUp = fmt.Errorf("it was paused for an hour: %s", reason)
		r.folder.NoteStop(p.gaveUp.Error())
	}
	if p.gaveUp != nil {
		r.folder.notePause(p.gaveUp.Error()) // NoteStop may have found no room.
	} else if p.waiting == 0 {
		r.folder.notePause("")
	}
	return cmp.Or(ctx.Err(), p.gaveUp)
}

// advanceWhenWell is advance, but it waits out each fault of the machine and tries again. The task keeps its job meanwhile, so the
// queue stands still. If the batch stops first, the error is errHeldBack.
func (r *runner) advanceWhenWell(ctx context.Context, task orderedTask) (run.Chain, error) {
	for since := (time.Time{}); ; {
		chain, err := r.advance(ctx, task)
		isUnsaved := err == nil && r.isUnsaved(chain.Record)
		cause := r.faultBehind(chain, err, isUnsaved)
		if cause == nil || ctx.Err() != nil {
			return chain, err
		}
		if since.IsZero() || err == nil && !task.Live { // A run has started since the last fault.
			since = time.Now()
		}
		// A run whose end is not known is only read again, or one that had failed by itself would be repeated.
		task.Live = isUnsaved || err != nil && (task.Live || chain.Record.Status == session.Running)
		if standing := (facts{chain: chain}).standing(); !task.Live {
			_ = r.folder.Note(task.UUID, standing) // Without it, the task may be shown as running.
		}
		if r.awaitMachine(ctx, cause, since) != nil {
			return chain, errHeldBack
		}
	}
}

// isUnsaved tells that a supervisor has reported an end which it could not store. A recovery may come to another.
func (r *runner) isUnsaved(reported session.Record) bool {
	stored, err := session.ReadHeader(reported.Path)
	return err == nil && stored.Status == session.Running && reported.Status != session.Running
}

// faultBehind returns the fault of the machine that has made a round end so, or nil if there is none to wait out.
func (r *runner) faultBehind(chain run.Chain, err error, isUnsaved bool) error {
	switch {
	case errors.Is(err, errHeldBack) || errors.Is(err, errInPool):
		return nil
	case fault.IsOfMachine(err):
		return cmp.Or(health.Check(r.Home), err)
	case isUnsaved:
		return cmp.Or(health.Check(r.Home), errors.New("a task's record cannot be saved"))
	// If the fault is over already, the round counts as any that is cut short. A task may be filling the disk itself.
	case err != nil || chain.CutShort && wasStopped(chain):
		return health.Check(r.Home)
	}
	return nil
}
