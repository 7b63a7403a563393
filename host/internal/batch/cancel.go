package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Cancel returns once the batch has no runner and none of its tasks is at work. Running it again goes on with them.
func (b Batch) Cancel(ctx context.Context) (Status, error) {
	if err := b.folder.Cancel(); err != nil {
		return Status{}, err
	}
	failure := b.awaitRunner(ctx)
	if failure == nil && b.Activity() != "" {
		b.service.StopChecks(b.folder.checksID())
	}
	b.stopKilledApply()
	status, err := b.awaitRecords(ctx)
	if err != nil {
		return status, err
	}
	// From the back, and before any is waited for, so that a worker which has just become free finds nothing to take.
	var running []session.Record
	for _, task := range slices.Backward(status.Tasks) {
		if task.State != Running || task.Session == "" {
			continue
		}
		r, err := b.service.Store().ByID(task.Session)
		if err == nil {
			running, err = append(running, r), b.service.Backend(r.Pool).AskToStop(r)
		}
		failure = errors.Join(failure, err)
	}
	// All have been told, so the first that cannot be stopped ends the wait. A pool that is out of reach would fail each in turn.
	stopping, waiting := errgroup.WithContext(ctx)
	stopping.SetLimit(32) // Each polls, and a pool may have thousands.
	for _, r := range running {
		stopping.Go(func() error {
			_, _, err := b.service.Cancel(waiting, r)
			return err
		})
	}
	failure = errors.Join(failure, stopping.Wait())
	status, err = b.Status(ctx)
	return status, errors.Join(failure, err)
}

func (b Batch) awaitRunner(ctx context.Context) error {
	const patience = 30 * time.Second
	stuck := fmt.Errorf("the runner of %s has not ended in %s; if it is paused, wake it, and cancel again", b.Name, patience)
	ctx, stop := context.WithTimeoutCause(ctx, patience, stuck)
	defer stop()
	return poll.Until(ctx, func() (bool, error) {
		active, err := files.Held(b.folder.Lock())
		if err != nil {
			return false, err
		}
		// A `batch run` that has only just taken the lock may clear the mark.
		return !active, b.folder.Cancel()
	})
}

// awaitRecords waits for the tasks that a killed runner had begun to start, since only a run with a record can be cancelled.
func (b Batch) awaitRecords(ctx context.Context) (status Status, err error) {
	isStarting := func(task TaskStatus) bool { return task.State == Running && task.Session == "" }
	err = poll.Until(ctx, func() (bool, error) {
		status, err = b.Status(ctx)
		return status.Active || !slices.ContainsFunc(status.Tasks, isStarting), err
	})
	return status, err
}
