package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/poll"
)

// Cancel returns once the batch has no runner and none of its tasks is at work. Running it again goes on with them.
func (b Batch) Cancel(ctx context.Context) (Status, error) {
	if err := b.folder.Cancel(); err != nil {
		return Status{}, err
	}
	runnerErr := b.awaitRunner(ctx)
	status, err := b.awaitRecords(ctx)
	if err != nil {
		return status, err
	}
	var running []string
	for _, task := range status.Tasks {
		if task.State == Running && task.Session != "" {
			running = append(running, task.Session)
		}
	}
	local, poolErr := b.cancelInPools(ctx, running)
	failures := make([]error, len(local))
	var stopping sync.WaitGroup
	for i, id := range local {
		stopping.Go(func() { failures[i] = b.cancelTask(ctx, id) })
	}
	stopping.Wait()
	status, err = b.Status(ctx)
	return status, errors.Join(append(failures, runnerErr, poolErr, err)...)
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

func (b Batch) cancelTask(ctx context.Context, id string) error {
	r, err := b.service.Store().ByID(id)
	if err != nil {
		return err
	}
	_, _, err = b.service.Cancel(ctx, r)
	return err
}
