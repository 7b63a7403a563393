package follower

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/pool/link"
	"github.com/apx-runtimes/apx/host/internal/secret"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// task is one run. Only one goroutine looks at it at a time.
type task struct {
	*follower
	id  string
	dir session.RunDir

	// link is the one for this look.
	link *link.Link
	// ahead is closed once the run before it has been sent, if that is under way.
	ahead <-chan struct{}
	// order lacks what only a worker needs, since thousands may be open. shown is the header of the record as it was last saved.
	order    *pool.Order
	shown    session.Record
	progress progress
	redact   func(string) string
	// failures counts the looks in a row that this machine has failed.
	failures int
	// unsentLooks counts those that the pool has.
	unsentLooks int
}

// progress is what pool.SentFile holds.
type progress struct {
	Sent time.Time `json:"sent"`
	// Ticketed has the runtimes whose lane has a ticket.
	Ticketed []string `json:"ticketed"`
	// Take is the one whose events are being copied, Pieces how many of its have been, and LogSize where the next goes.
	Take    string `json:"take,omitempty"`
	Pieces  int    `json:"pieces,omitempty"`
	LogSize int64  `json:"log_size,omitempty"`
	// Asked counts the questions so far, and Asking has those that the worker still waits for.
	Asked  int      `json:"asked,omitempty"`
	Asking []string `json:"asking,omitempty"`
}

func (t *task) isCancelled() bool { return files.IsThere(pool.CancelFile(t.dir)) }

// look takes the run as far as it can go now, and tells whether nothing is left to do for it.
func (t *task) look(ctx context.Context) (over bool) {
	over, err := t.advance(ctx)
	if err == nil || link.IsTrouble(err) || errors.Is(err, context.Canceled) {
		t.failures = 0
		t.showIfUnsent(err)
		return over
	}
	t.failures++
	if t.failures == 1 {
		t.log.Warn("a run is held up", "id", t.id, "error", err)
	}
	const patience = 3
	if t.order == nil || t.failures < patience {
		return false
	}
	if t.isCancelled() {
		err = t.giveUp(ctx, err)
	} else {
		err = t.showWaiting(pool.NotStored + err.Error())
	}
	if err != nil && t.failures == patience {
		t.log.Warn("its record cannot be saved", "id", t.id, "error", err)
	}
	return false
}

// showIfUnsent is for a look that has left the pool without the task. One such look may be only a hiccup.
func (t *task) showIfUnsent(cause error) {
	if t.order == nil || !t.progress.Sent.IsZero() {
		return
	}
	t.unsentLooks++
	if t.unsentLooks < 2 {
		return
	}
	reason := "it cannot be reached"
	if cause != nil {
		reason = fmt.Sprintf("it does not store it (%v); see its server's log, and whether its disk is full", cause)
	}
	_ = t.showWaiting(pool.NotSent + reason) // the next look tries again
}

func (t *task) advance(ctx context.Context) (over bool, err error) {
	var isGone bool
	t.link, isGone = t.linkNow()
	if t.order == nil {
		starting, err := t.load()
		if err != nil || starting {
			return false, err
		}
	}
	if t.order != nil && t.link != nil {
		err = t.exchange(ctx)
	}
	if t.order != nil && isGone && t.isCancelled() {
		err = t.end(session.Cancelled, "it was cancelled when the pool's file had been deleted, so a worker may still do it")
	}
	if err != nil || t.order != nil {
		return isGone, err // whoever reads the run starts another follower
	}
	return t.forget(ctx, isGone)
}

const startPatience = time.Second

// load leaves order nil for a run that has ended, or never got a record.
func (t *task) load() (starting bool, err error) {
	// A start lets go a moment after it has enlisted the run. Looking again later would put the run behind the next of its batch.
	soon, cancel := context.WithTimeout(context.Background(), startPatience)
	defer cancel()
	_ = poll.Until(soon, func() (bool, error) {
		starting, err = files.Held(t.dir.Lock())
		return !starting, err
	})
	if err != nil || starting {
		return starting, err
	}
	order, err := pool.OrderIn(t.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	t.shown, err = t.store.ByID(t.id)
	if errors.Is(err, fs.ErrNotExist) {
		return t.dropOrder()
	}
	if err != nil {
		return false, err
	}
	journal, err := t.store.JournalOf(t.shown)
	if err != nil {
		return false, err
	}
	t.progress = progress{}
	_ = files.ReadJSON(pool.SentFile(t.dir), &t.progress) // After a power cut, each step is only repeated.
	t.redact = new(secret.Set).Add(secret.InVariables(order.Task.Variables)).Load(t.dir.Secrets()).Redact
	order.Task = pool.Task{Runtimes: order.Task.Runtimes, Follows: order.Task.Follows, Snapshot: order.Task.Snapshot, Start: order.Task.Start, Ground: order.Task.Ground}
	t.order = &order
	if journal.Finished {
		return false, t.release()
	}
	return false, nil
}

// dropOrder is for a start that was killed before its record, unless another with the same id has begun.
func (t *task) dropOrder() (starting bool, err error) {
	lock, err := files.TryLock(t.dir.Lock())
	if errors.Is(err, files.ErrLocked) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	defer lock.Close()
	if _, err := t.store.ByID(t.id); !errors.Is(err, fs.ErrNotExist) {
		return true, err
	}
	return false, files.Remove(t.dir.PoolOrder())
}

func (t *task) saveProgress() error {
	return files.SwapJSON(pool.SentFile(t.dir), t.progress)
}

// exchange tells the pool what it lacks, and takes what it has.
func (t *task) exchange(ctx context.Context) error {
	state, err := t.link.State(ctx, t.id)
	switch {
	case errors.Is(err, link.ErrMissing) && t.isCancelled():
		return t.end(session.Cancelled, "it was cancelled while it waited for a worker")
	case errors.Is(err, link.ErrMissing) && time.Since(t.shown.Started) > pool.Retention:
		return t.end(session.Failed, fmt.Sprintf("the pool keeps a task and its result for %.0f days, and has nothing of this one any more", pool.Retention.Hours()/24))
	case errors.Is(err, link.ErrMissing):
		return t.send(ctx)
	case err != nil:
		return err
	}
	state, err = t.passOn(ctx, state)
	if err != nil {
		return err
	}
	if err := t.copyEvents(ctx, state); err != nil {
		return err
	}
	if state.Phase == pool.Done {
		return t.collect(ctx, state)
	}
	if err := t.showStanding(ctx, state); err != nil {
		return err
	}
	if state.Phase == pool.Running { // so that it is ready for the result
		return t.prepareWorktree(ctx)
	}
	return nil
}

// release ends the pool's care of a run whose record is final.
func (t *task) release() error {
	noHook := t.order.NoHook
	if err := files.Remove(t.dir.PoolOrder()); err != nil {
		return err
	}
	_ = t.order.Source.Release(context.Background(), string(t.dir)) // Otherwise prune does, with the run's folder.
	t.order = nil
	if !noHook {
		t.callHook()
	}
	return nil
}

// forget has the pool do so too.
func (t *task) forget(ctx context.Context, isGone bool) (over bool, err error) {
	if t.link == nil && !isGone {
		return true, nil // the next follower does it
	}
	if t.link != nil {
		if err := t.link.Forget(ctx, t.id); err != nil {
			return false, err
		}
	}
	err = files.Discard(filepath.Join(t.pool.Open(), t.id))
	return err == nil, err
}
