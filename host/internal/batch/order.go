package batch

// What a runner is told to do.

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/install"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
)

// order is what a runner reads on stdin.
type order struct {
	Version      int       `json:"version"`
	Home         home.Home `json:"home"`
	Name         string    `json:"name"`
	Setting      Setting   `json:"setting"`
	Jobs         int       `json:"jobs"`
	MaxTotalCost float64   `json:"max_total_cost"`
	// PoolsAtOnce tells that a task takes up no job once it is in a pool.
	PoolsAtOnce bool `json:"pools_at_once,omitempty"`
	// RetryFailed is as in a request. Landing is nil unless the runner is to land the tasks.
	RetryFailed bool     `json:"retry_failed,omitempty"`
	Landing     *Landing `json:"landing,omitempty"`
	// Spent is what the batch has cost so far.
	Spent float64 `json:"spent"`
	// Uncounted is why a task's cost is missing from that, for a runner that only sends tasks back.
	Uncounted string `json:"uncounted,omitempty"`
	// Snapshots has the files for each sourceKey.
	Snapshots map[string]snapshot.Snapshot `json:"snapshots"`
	Tasks     []orderedTask                `json:"tasks"`

	// ledger is for whoever makes the order.
	ledger *Ledger
}

type orderedTask struct {
	Task
	// Fields is nil for a task that is only waited for, since the file no longer has its line.
	Fields json.RawMessage `json:"fields,omitempty"`
	// Counted is its part of Spent.
	Counted float64 `json:"counted,omitempty"`
	// Live tells that it was at work when the order was given.
	Live bool `json:"live,omitempty"`
	// HasBegun tells that it has a session.
	HasBegun bool `json:"has_begun,omitempty"`
	// Return is set for one that is to go back to its session.
	Return *taskReturn `json:"return,omitempty"`

	// place is where the ledger says that it started, if it does not say that it ended.
	place int
}

// newOrder returns one with no tasks, and how each task of a manifest stands, by UUID.
func (b *Batch) newOrder(ctx context.Context, manifest Manifest, setting Setting) (order, map[string]TaskStatus, error) {
	v, err := b.viewOf(ctx, manifest)
	if err != nil {
		return order{}, nil, err
	}
	tasks, err := v.all(ctx, slices.Concat(manifest.Tasks, manifest.Retired), facts{})
	b.startedAt = new(v.ledger.Length())
	due := order{Version: orderVersion, Home: b.service.Home, Name: b.Name, Setting: setting, Spent: manifest.ReplacedCost, ledger: v.ledger}
	known := map[string]TaskStatus{}
	for _, task := range tasks {
		known[task.uuid] = task
		due.Spent += task.cost()
	}
	return due, known, err
}

func (o *order) add(task Task, fields json.RawMessage, status TaskStatus) {
	task.Subject = "" // which a runner has no use for
	ordered := orderedTask{Task: task, Fields: fields, Counted: status.cost(), Live: status.State == Running, HasBegun: status.Session != "" || status.State == Running, Return: status.pendingReturn()}
	if entry := o.ledger.Entries[task.UUID]; entry.State == Running {
		ordered.place = entry.Place
	}
	o.Tasks = append(o.Tasks, ordered)
}

// startRunner passes the lock on, so that it is never free between this process and the runner.
func startRunner(folder Folder, due order, lock *os.File) error {
	encoded, err := json.Marshal(due)
	if err != nil {
		return err
	}
	stdin, err := files.Nameless(string(folder), encoded)
	if err != nil {
		return err
	}
	defer stdin.Close()
	// It keeps the variables of a run that it may be inside, and so that run's limits, but outlives it.
	_, err = install.Start(executor.Command{Args: []string{RunnerCommand}, Env: append(os.Environ(), process.Spare), Stdin: stdin, Log: folder.Log(), ExtraFiles: []*os.File{lock}})
	if err != nil {
		return fmt.Errorf("the batch's runner did not start: %w", err)
	}
	return nil
}
