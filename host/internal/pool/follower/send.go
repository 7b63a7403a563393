package follower

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/pool/link"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree/untracked"
)

// send is also for a task that the pool has lost.
func (t *task) send(ctx context.Context) error {
	order, err := pool.OrderIn(t.dir)
	if err != nil {
		return err
	}
	notes, err := t.upload(ctx, &order)
	if t.isCancelled() {
		return t.end(session.Cancelled, "it was cancelled while it waited for a worker")
	}
	// An upload is shared, so the cancel may be another run's.
	if link.IsTrouble(err) || errors.Is(err, context.Canceled) {
		return err
	}
	if err != nil {
		return t.end(session.Failed, "it cannot be sent: "+err.Error())
	}
	if !t.progress.Sent.IsZero() {
		notes = append(notes, "the pool had lost the task, so it was sent again")
	}
	if len(notes) > 0 {
		if err := t.amend(func(r *session.Record) { r.AddWarnings(notes...) }); err != nil {
			return err
		}
	}
	task := order.Task
	state := pool.State{
		Version: pool.Version, ID: t.id, Submitter: t.address, User: t.shown.User + "@" + t.shown.Host, Subject: t.shown.Subject(80), Submitted: t.shown.Started,
		Runtimes: task.Runtimes, Model: task.Options.Model, Needs: task.Needs(), Prefers: task.Follows.Worker, Phase: pool.Queued,
	}
	t.progress.Ticketed = nil
	if err := t.link.Create(ctx, state); err != nil {
		return err
	}
	if t.ahead != nil && t.shown.Batch != "" { // whose tasks are queued in the order of its file
		<-t.ahead
	}
	return t.showStanding(ctx, state)
}

// upload stores all that the task needs, and last the task. The notes are for the user.
func (t *task) upload(ctx context.Context, order *pool.Order) (notes []string, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		_ = poll.Until(ctx, func() (bool, error) { return t.isCancelled(), nil })
		stop()
	}()
	task := &order.Task
	objects, err := t.objects(ctx)
	if err != nil {
		return nil, err
	}
	packs := [][2]string{{"", task.Snapshot}}
	for _, tree := range task.Trees()[1:] {
		packs = append(packs, [2]string{task.Snapshot, tree})
	}
	for _, pack := range packs {
		_, err, _ := t.uploads.Do(link.PackBlob(pack[0], pack[1]), func() (any, error) {
			return nil, t.link.SendPack(ctx, objects, pack[0], pack[1])
		})
		if errors.Is(err, link.ErrTooLarge) {
			return nil, fmt.Errorf("the snapshot of the files is too large, as %w; have git ignore what the task does not need", err)
		}
		if err != nil {
			return nil, err
		}
	}
	task.Copies, notes, err = t.uploadCopies(ctx, *order)
	if err != nil {
		return nil, fmt.Errorf("the files of --copy: %w", err)
	}
	return notes, t.link.PutJSON(ctx, link.TaskBlob(t.id), task)
}

// copiesCache spares a batch reading the same files for each task. It holds the last that were sent.
type copiesCache struct {
	mu       sync.Mutex
	key      string
	at       time.Time
	checksum string
	notes    []string
}

func (t *task) uploadCopies(ctx context.Context, order pool.Order) (checksum string, notes []string, err error) {
	if len(order.Origin.Copy) == 0 {
		return "", nil, nil
	}
	cache := &t.copies
	cache.mu.Lock()
	defer cache.mu.Unlock()
	key := fmt.Sprintf("%q", []any{cmp.Or(t.shown.Batch, t.id), order.Source.Checkout.Dir, order.Origin.CopyFrom, order.Origin.Copy})
	// One that was read before the run began may be out of date by more than a batch takes to start.
	if cache.key == key && t.shown.Started.Sub(cache.at) < time.Second {
		if has, err := t.link.Has(ctx, link.CopiesBlob(cache.checksum)); err != nil || has {
			return cache.checksum, cache.notes, err
		}
	}
	began := time.Now()
	hash := sha256.New()
	root := order.Source.Checkout.Dir
	found, notes, err := order.Origin.List(ctx, t.pool.Home, root)
	if err != nil {
		return "", nil, err
	}
	archive, err := t.link.Spool(func(to io.Writer) error { return untracked.Archive(found, root, io.MultiWriter(to, hash)) })
	if err != nil {
		return "", nil, err
	}
	defer archive.Close()
	checksum = hex.EncodeToString(hash.Sum(nil))
	has, err := t.link.Has(ctx, link.CopiesBlob(checksum))
	if err == nil && !has {
		err = t.link.Put(ctx, link.CopiesBlob(checksum), archive)
	}
	if err != nil {
		return "", nil, err
	}
	cache.key = key
	cache.at = began
	cache.checksum = checksum
	cache.notes = notes
	return checksum, notes, nil
}

// keepTickets sees to it that a worker which could take the task gets a ticket. At first only the first runtime that any has gets one,
// since the list is an order of preference.
func (t *task) keepTickets(ctx context.Context, state pool.State, workers []pool.Worker) error {
	isServed := func(runtime string) bool {
		return slices.ContainsFunc(workers, func(w pool.Worker) bool { return slices.Contains(w.Usable(state), runtime) })
	}
	wanted := t.order.Task.Runtimes
	if first := slices.IndexFunc(wanted, isServed); first >= 0 {
		wanted = wanted[first : first+1]
	}
	before := len(t.progress.Ticketed)
	for _, runtime := range wanted {
		lane := link.Lane{Runtime: runtime, Needs: state.Needs}
		if slices.Contains(t.progress.Ticketed, runtime) {
			// A cluster that has lost writes may have the state and not the ticket.
			if isEmpty, err := t.link.IsEmpty(ctx, lane); err != nil || !isEmpty {
				return err
			}
		} else {
			t.progress.Ticketed = append(t.progress.Ticketed, runtime)
		}
		if err := t.link.Enqueue(ctx, lane, t.id); err != nil {
			t.progress.Ticketed = t.progress.Ticketed[:before]
			return err
		}
	}
	t.link.Nudge(state.Prefers, t.id)
	return nil
}
