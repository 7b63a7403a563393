package batch

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/poll"
)

// lookInterval is how often the records of the tasks at work are read, for what the ledger does not have: a wait, or a new attempt.
const lookInterval = time.Second

// Wait returns the batch's status once it has no runner and none of its tasks is at work. When ctx is done it gives up, and leaves it going.
// Meanwhile it passes seen, which may be nil, how each task stands at first, and then each change.
func (b Batch) Wait(ctx context.Context, seen func(status TaskStatus, isNews bool)) (Status, error) {
	w := &watcher{Batch: b, seen: seen, tasks: map[string]Task{}, running: map[string]Standing{}}
	if seen == nil {
		w.seen = func(TaskStatus, bool) {}
	}
	if err := w.begin(ctx); err != nil {
		return Status{}, err
	}
	if err := poll.Until(ctx, func() (bool, error) { return w.look(ctx) }); err != nil {
		return Status{}, err
	}
	return b.Status(ctx)
}

// NoteReported says that someone has been told how the batch's last run has ended, if it can.
func (b Batch) NoteReported() { _ = os.WriteFile(b.folder.path(reportedFile), nil, files.PrivateFile) }

type watcher struct {
	Batch
	ledger *Ledger
	seen   func(TaskStatus, bool)
	// tasks and running go by UUID.
	tasks    map[string]Task
	running  map[string]Standing
	nextLook time.Time
}

func (w *watcher) begin(ctx context.Context) error {
	var manifest Manifest
	var active bool
	// Whoever has just taken the lock of a new batch may not have written its manifest yet.
	err := poll.Until(ctx, func() (done bool, err error) {
		active, err = files.Held(w.folder.Lock())
		if err != nil {
			return false, err
		}
		manifest, err = w.folder.Manifest()
		if active && errors.Is(err, fs.ErrNotExist) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return err
	}
	v, err := w.viewOf(ctx, manifest)
	if err != nil {
		return err
	}
	all, err := v.all(ctx, manifest.Tasks, facts{hasRunner: active})
	if err != nil {
		return err
	}
	w.ledger = v.ledger
	for i, task := range manifest.Tasks {
		w.tasks[task.UUID] = task
		w.tell(task, all[i].Standing, w.isFresh(task))
	}
	w.scheduleLook()
	return nil
}

// scheduleLook reads no more than a few hundred records a second, however many tasks wait in a pool.
func (w *watcher) scheduleLook() {
	const forEach = 5 * time.Millisecond
	w.nextLook = time.Now().Add(max(lookInterval, forEach*time.Duration(len(w.running))))
}

// isFresh tells whether the ledger has had word of a task since this process started the batch.
func (w *watcher) isFresh(task Task) bool {
	return w.startedAt != nil && w.ledger.Entries[task.UUID].Place > *w.startedAt
}

func (w *watcher) tell(task Task, standing Standing, isNews bool) {
	delete(w.running, task.UUID)
	if standing.State == Running {
		w.running[task.UUID] = standing
	}
	w.seen(statusOf(task, standing), isNews)
}

func (w *watcher) look(ctx context.Context) (over bool, err error) {
	active, err := files.Held(w.folder.Lock())
	if err != nil {
		return false, err
	}
	err = w.ledger.ReadOn(func(entry Entry) {
		if task, known := w.tasks[entry.UUID]; known {
			w.tell(task, entry.Standing, true)
		}
	})
	if err != nil || len(w.running) > 0 && (active || len(w.running) > maxJobs) && time.Now().Before(w.nextLook) {
		return false, err
	}
	w.scheduleLook()
	for uuid, before := range w.running {
		now, err := w.standingOf(ctx, w.tasks[uuid], facts{entry: w.ledger.Entries[uuid].Standing, hasRunner: active})
		if err != nil {
			return false, err
		}
		hasMoved := now.State != before.State || now.Session != before.Session || now.WaitingFor != before.WaitingFor
		// A runner notes each end itself.
		if hasMoved && (now.State == Running || !active) {
			w.tell(w.tasks[uuid], now, true)
		}
	}
	return !active && len(w.running) == 0, nil
}
