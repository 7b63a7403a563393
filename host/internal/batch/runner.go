package batch

// The process that starts a batch's tasks, so many at a time. It holds nothing that a new one could not find out.

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/service"
)

// RunnerCommand is the first argument that makes apx a batch's runner.
const RunnerCommand = "__batch"

const (
	// orderVersion is raised with every change to an order. After an upgrade, a daemon may give one to a runner of another release.
	orderVersion = 6
	// lockDescriptor is the batch's lock, which the runner inherits.
	lockDescriptor = 3
	// settingsPatience is how long a runner waits for a runtimes.toml that it can read.
	settingsPatience = 10 * time.Minute
)

// RunnerMain is the whole life of a runner. It ends when the batch is cancelled, and leaves the runs that are at work to whoever did that.
func RunnerMain(stdin io.Reader) error {
	syscall.CloseOnExec(lockDescriptor)
	r := &runner{spentUntil: map[string]time.Time{}, notReturned: map[string]*refusal{}, wake: make(chan struct{}, 1)}
	// The order of another version may fit only in part.
	err := json.NewDecoder(stdin).Decode(&r.order)
	if err != nil && (r.order.Version == 0 || r.order.Version == orderVersion) {
		return fmt.Errorf("%s is for apx's own use: %w", RunnerCommand, err)
	}
	r.folder, err = Named(r.order.Home, r.order.Setting.Project.ID, r.order.Name)
	if err != nil {
		return err
	}
	if r.order.Version != orderVersion {
		r.folder.NoteStop("another version of apx has been installed since the daemon was started; run `apx daemon restart`")
		return nil
	}
	r.uncounted = r.order.Uncounted
	debug.FreeOSMemory() // what the order's text took
	r.Service = service.New(r.order.Home, r.order.Setting.Caller, hclog.Off, func(warning string) { fmt.Fprintln(os.Stderr, warning) }).ForBatch()
	b := Batch{Name: r.order.Name, service: r.Service, folder: r.folder}
	if r.view, err = b.view(context.Background()); err == nil && r.order.Landing != nil {
		r.lander, err = newLander(r.view, *r.order.Landing, r.order.RetryFailed)
	}
	if err != nil {
		r.folder.NoteStop(err.Error())
		return err
	}
	r.folder.notePause("") // This takes the room for a reason while there is some.
	r.work(r.untilCancelled())
	err = r.folder.NoteEnd()
	// Deleting the spare folders takes seconds in a large repository, which nobody should wait for.
	_ = syscall.Close(lockDescriptor)
	b.announceEnd()
	if r.lander != nil {
		r.lander.checker.Close()
	}
	for _, taken := range r.order.Snapshots {
		_ = taken.Tidy(context.Background()) // Otherwise prune does.
	}
	return err
}

type runner struct {
	service.Service
	order  order
	folder Folder
	view   *view
	// lander is nil unless the order has a landing.
	lander *lander
	// wake tells the loop that there are steps.
	wake  chan struct{}
	pause pause

	mu    sync.Mutex
	steps []func(*loop)
	// notReturned has the refusal of each session that could not be sent back.
	notReturned map[string]*refusal
	// spentUntil has the reset for each list of runtimes whose quota has stopped a task.
	spentUntil map[string]time.Time
	// lacks and uncounted are as in load.
	lacks     []string
	uncounted string
	// inPools has the tasks that have just been set aside.
	inPools []pooledTask
}

func (r *runner) untilCancelled() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		for !r.folder.Cancelled() {
			time.Sleep(100 * time.Millisecond)
		}
	}()
	return ctx
}

func (r *runner) work(ctx context.Context) {
	allStarted := make(chan struct{})
	go func() {
		defer close(allStarted)
		if r.startAll(ctx) {
			r.folder.NoteAllStarted()
		}
	}()
	r.awaitPools(ctx, allStarted)
	<-allStarted
}

// nextMove is schedule for how the runner stands now. Before a task is started, it waits for whatever would fail that.
func (r *runner) nextMove(ctx context.Context, atWork int, next orderedTask) (m move, reason string) {
	r.mu.Lock()
	m, reason = schedule(load{atWork: atWork, jobs: r.order.Jobs, spent: r.order.Spent, most: r.order.MaxTotalCost, lacks: r.lacks, uncounted: r.uncounted, isCancelled: r.folder.Cancelled()}, next)
	r.mu.Unlock()
	if m == takeUp && !next.Live {
		if err := r.awaitSurroundings(ctx); err != nil {
			m, reason = stop, err.Error()
		}
	}
	return m, reason
}

// awaitSettings gives someone who is editing runtimes.toml time to mend a slip, which would fail all the queued tasks in an instant.
func (r *runner) awaitSettings(ctx context.Context) error {
	ctx, stop := context.WithTimeout(ctx, settingsPatience)
	defer stop()
	_, slip := r.Home.Settings()
	if slip == nil {
		return nil
	}
	r.folder.notePause(plain.Line(r.Redactor()(slip.Error()), 400))
	defer r.folder.notePause("")
	_ = poll.Until(ctx, func() (bool, error) { // slip says more than its error
		_, slip = r.Home.Settings()
		return slip == nil, nil
	})
	return slip
}
