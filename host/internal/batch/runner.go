package batch

// The process that starts a batch's tasks, so many at a time. It holds nothing that a new one could not find out.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/health"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/quota"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/sdk"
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
	debug.FreeOSMemory() // what the order's text took
	r.Service = service.New(r.order.Home, r.order.Setting.Caller, hclog.Off, func(warning string) { fmt.Fprintln(os.Stderr, warning) }).ForBatch()
	b := Batch{Name: r.order.Name, service: r.Service, folder: r.folder}
	if r.view, err = b.view(); err == nil && r.order.Landing != nil {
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
	var slip error
	_ = poll.Until(ctx, func() (bool, error) { // slip says more than its error
		_, slip = r.Home.Settings()
		return slip == nil, nil
	})
	return slip
}

// seeThrough notes how a task has ended, unless the batch is cancelled first.
func (r *runner) seeThrough(ctx context.Context, task orderedTask) {
	var chain run.Chain
	var err error
	for round := 1; ; round++ {
		chain, err = r.advanceWhenWell(ctx, task)
		task.Live = false
		again, pause := goesAgain(round, chain, err)
		if !again || ctx.Err() != nil || task.Fields == nil {
			break
		}
		time.Sleep(pause)
	}
	if errors.Is(err, errInPool) {
		return
	}
	defer r.tell(func(l *loop) { l.noteEnded(ctx, task.Name) })
	if ctx.Err() != nil || errors.Is(err, errHeldBack) {
		return
	}
	standing := facts{entry: Standing{State: Failed}, chain: chain}.standing()
	if _, isUnmet := errors.AsType[unmetError](err); isUnmet {
		standing = Standing{State: Queued}
	}
	if err != nil {
		standing.Detail = plain.Line(r.Redactor()(err.Error()), 1000)
		standing.Refused = true
	}
	r.mu.Lock()
	r.order.Spent += max(0, standing.cost()-task.Counted)
	r.uncounted = cmp.Or(r.uncounted, whyUncounted(chain))
	if missing := chain.Record.Missing; missing != "" {
		r.lacks = append(r.lacks, missing)
	} else if len(r.lacks) < lacksToPause {
		r.lacks = nil
	}
	r.mu.Unlock()
	if err := r.folder.Note(task.UUID, standing); err != nil { // its records still tell
		r.Warn(err.Error())
	}
	r.view.addChange(ctx, &TaskStatus{Standing: standing}) // This spares `batch status` a git for each task.
}

// errHeldBack is for a task that is left as it is, for a reason that has been noted.
var errHeldBack = errors.New("it is held back")

// advance waits for a task that is at work, and otherwise starts it or has it go on. With an error, the outcome is as it was before.
func (r *runner) advance(ctx context.Context, task orderedTask) (run.Chain, error) {
	if !task.Live && r.view.isRejected(ctx, task.Task) { // That was after the order was given.
		return run.Chain{}, errHeldBack
	}
	first, err := firstRunOf(r.Store(), task.UUID)
	if errors.Is(err, fs.ErrNotExist) {
		return r.startAndWait(ctx, task, run.Chain{})
	}
	if err != nil {
		return run.Chain{}, err
	}
	before, err := r.Task(ctx, first)
	if err != nil {
		return before, err
	}
	if task.Return != nil && task.Return.Session == before.Record.ID {
		return r.startAndWait(ctx, task, before)
	}
	if task.Live || before.Live || before.Record.Status == session.Running || before.Record.Succeeded() || task.Fields == nil {
		if r.setAside(task, before.Record) {
			return before, errInPool
		}
		if _, err := r.Wait(ctx, before.Record); err != nil {
			return before, err
		}
		return r.Task(ctx, first)
	}
	return r.startAndWait(ctx, task, before)
}

func (r *runner) startAndWait(ctx context.Context, task orderedTask, before run.Chain) (run.Chain, error) {
	if err := health.Check(r.Home); err != nil {
		return before, err
	}
	spec, release, err := r.prepare(ctx, task, before)
	defer release()
	if err != nil {
		return before, err
	}
	runtimes := quotaKey(spec)
	if r.isSpent(runtimes) {
		return before, errHeldBack
	}
	if err := r.folder.Note(task.UUID, Standing{State: Running, Session: before.Record.ID, CostUSD: before.Whole().CostUSD}); fault.IsOfMachine(err) {
		return before, err
	} else if err != nil {
		r.folder.NoteStop(err.Error())
		return before, errHeldBack
	}
	started, err := r.Launch(ctx, spec)
	if release(); err != nil {
		return before, err
	}
	if r.setAside(task, started.Record) {
		return before, errInPool
	}
	chain, err := started.Wait(ctx)
	if err != nil {
		return started.Chain, err
	}
	if before.Record.ID != "" {
		chain.Earlier = slices.Concat(before.Earlier, []session.Record{before.Record}, chain.Earlier)
	}
	r.learnFrom(chain.Record, runtimes)
	return chain, nil
}

// prepare returns the spec of a task's next run, with its files in place. release may be called more than once, after that has started.
func (r *runner) prepare(ctx context.Context, task orderedTask, before run.Chain) (spec run.Spec, release func(), err error) {
	release = func() {}
	if task.Return != nil && task.Return.Session == before.Record.ID {
		spec, err = r.sendBack(ctx, task, before)
		return spec, release, err
	}
	switch spec, err = r.specFor(ctx, task, before); {
	case err != nil:
	case before.Record.ID == "":
		release, err = r.addGround(ctx, task, &spec)
	default:
		spec, err = r.retryOnBranch(ctx, task, before, spec)
	}
	return spec, sync.OnceFunc(release), err
}

func isFollowUp(r session.Record) bool {
	return r.Relation == session.FollowUp || r.Relation == session.Handoff
}

func (r *runner) specFor(ctx context.Context, task orderedTask, before run.Chain) (run.Spec, error) {
	req, err := r.order.Setting.requestFor(r.Home, task.Fields)
	if err != nil {
		return run.Spec{}, err
	}
	req.Batch = r.order.Name
	if !task.Numbered {
		req.Name = &task.Name
	}
	if before.Record.ID == "" {
		req.UUID = task.UUID
	} else {
		req.From = &before.Record
		req.Again = true
		req.Worktree = nil // it has the one that it began with, or none
		// A follow-up has a prompt and a check of its own.
		if before.Record.Batch == "" || isFollowUp(before.Record) || slices.ContainsFunc(before.Earlier, isFollowUp) {
			req = request.Request{Caller: req.Caller, From: req.From, Again: true, Ceiling: req.Ceiling, Background: true}
		}
	}
	spec, err := r.Resolve(ctx, req)
	spec.NeedsCost = r.order.MaxTotalCost > 0
	if wasStopped(before) {
		spec.Spent = r.Spent(before)
	}
	if err != nil || !spec.Worktree {
		return spec, err
	}
	spec.Origin.IsPassedOn = true
	// There is none if runtimes.toml has changed meanwhile.
	if taken, known := r.order.Snapshots[sourceKey(spec)]; known {
		if spec.Origin.Snapshot = &taken; spec.Origin.Base != "" {
			spec.Origin.Base = taken.Commit
		}
	}
	return spec, nil
}

func quotaKey(spec run.Spec) string {
	return strings.Join(slices.Sorted(slices.Values(run.SplitRuntimes(spec.Runtime))), ",") + " " + spec.Options.Model
}

// learnFrom holds back the tasks that would fail as this one has. A new runner tries again, since the user may have paid meanwhile.
func (r *runner) learnFrom(last session.Record, runtimes string) {
	if last.ErrorKind != sdk.KindRateLimit || last.ResetsAt == nil || last.Pool != "" {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.spentUntil[runtimes] = *last.ResetsAt
	r.folder.NoteStop(fmt.Sprintf("the quota of %s is spent until %s, which --wait-for-quota can wait for", last.Runtime, quota.Clock(*last.ResetsAt)))
}

func (r *runner) isSpent(runtimes string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Now().Before(r.spentUntil[runtimes])
}
