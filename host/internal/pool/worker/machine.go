package worker

// What a take does on this machine.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/pool/link"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/host/internal/worktree/transfer"
	"github.com/apx-runtimes/apx/sdk"
)

// machine is the executor that starts real runs.
type machine struct {
	service service.Service
	store   session.Store
	link    *link.Link
	log     hclog.Logger
	// project has the worker's own sessions of the pool's tasks.
	project apc.Project
	ceiling run.Ceiling
	sandbox bool
	depots  *depots
}

func (m *machine) execute(ctx context.Context, t *take) (ending, error) {
	// A cancel stops the run, and still has its result sent.
	wanted, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(t.cancelled, stop)()

	_ = os.RemoveAll(t.scratch) // what a power cut has left may be damaged; if it stays, git says so
	var task pool.Task
	err := persist(ctx, func() error { return m.link.GetJSON(ctx, link.TaskBlob(t.Task), &task) })
	var first session.Record
	var started *service.Run
	if err == nil {
		first, err = m.recordOf(ctx, t)
	}
	if errors.Is(err, fs.ErrNotExist) && t.Restarts >= pool.MaxDeaths {
		return ending{Result: m.failure(t, errors.New("the worker has died again and again while it prepared the task")), cutShort: true}, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		started, err = m.start(wanted, t, task)
	}
	if err != nil {
		m.abandon(t)
		return m.notStarted(t, err), context.Cause(ctx)
	}
	if started != nil {
		first = started.Record
	}
	relay := m.startRelay(ctx, t, first)
	chain, err := m.attend(wanted, t, first, started)
	if err == nil && wanted.Err() == nil {
		chain, err = m.finishCheck(wanted, t, task, first, chain)
	}
	var told sync.WaitGroup
	told.Go(relay.finish)
	defer told.Wait()
	if ctx.Err() != nil {
		return ending{}, context.Cause(ctx)
	}
	if err != nil {
		m.abandon(t)
		return ending{Result: m.failure(t, err), cutShort: true, machineFault: m.faultIn(err)}, nil
	}
	end := m.endingOf(t, task, chain)
	end.Native = first.Relation == session.FollowUp || first.Relation == session.Retry
	return end, context.Cause(ctx)
}

// recordOf waits for a supervisor that an earlier process has only just started.
func (m *machine) recordOf(ctx context.Context, t *take) (r session.Record, err error) {
	err = poll.Until(ctx, func() (bool, error) {
		starting, err := session.Dir(m.store.Home, t.runID()).Supervised()
		if err != nil {
			return false, err
		}
		r, err = m.store.ByID(t.runID())
		if starting && errors.Is(err, fs.ErrNotExist) {
			return false, nil
		}
		return true, err
	})
	return r, err
}

func (m *machine) abandon(t *take) {
	ctx := context.Background()
	r, err := m.recordOf(ctx, t)
	if err == nil {
		_, _, err = m.service.Cancel(ctx, r)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		m.log.Warn("a run may still be going", "run", t.runID(), "error", err)
	}
}

func (m *machine) failure(t *take, cause error) pool.Result {
	r := session.Record{Status: session.Failed, ErrorKind: sdk.KindRuntime, Error: m.forSubmitter(m.service.Redactor()(cause.Error()))}
	if len(t.runtimes) > 0 {
		r.Runtime = t.runtimes[0]
	}
	return pool.Result{Record: r}
}

// forSubmitter says whose settings a message names, since its reader has a file of the same name.
func (m *machine) forSubmitter(message string) string {
	const whose = "the worker's "
	path := m.store.Home.SettingsPath()
	short, name := home.Abbreviate(path), filepath.Base(path)
	return strings.NewReplacer(path, whose+path, short, whose+short, " "+name, " "+whose+name).Replace(message)
}

// notStarted tells a task that no worker would run from a machine that cannot.
func (m *machine) notStarted(t *take, cause error) ending {
	end := ending{Result: m.failure(t, fmt.Errorf("the worker did not start it: %w", cause))}
	switch {
	case t.cancelled.Err() != nil:
		end.Record = session.Record{Status: session.Cancelled, Error: "it was cancelled before its CLI had started"}
	case fault.KindOf(cause) == fault.Usage || errors.Is(cause, transfer.ErrRefused) || errors.Is(cause, link.ErrTooLarge):
		end.Record.ErrorKind = sdk.KindInvalidRequest
	case !errors.Is(cause, link.ErrMissing):
		end.ailing, end.machineFault = true, m.faultIn(cause)
	}
	return end
}

// faultIn is "" for an error that is not the machine's.
func (m *machine) faultIn(err error) string {
	if !fault.IsOfMachine(err) {
		return ""
	}
	return m.service.Redactor()(err.Error())
}

func (m *machine) start(ctx context.Context, t *take, task pool.Task) (*service.Run, error) {
	if !git.IsObjectName(task.Snapshot) || !git.IsObjectName(task.Start) || task.Ground != "" && !git.IsObjectName(task.Ground) {
		return nil, fault.Usage.Errorf("the task does not name its files")
	}
	state, err := persistFor(ctx, func() (pool.State, error) { return m.link.State(ctx, t.Task) })
	if err != nil {
		return nil, err
	}
	at := m.placement(t)
	at.UUID, at.Spent = t.UUID, cmp.Or(state.Spent, task.Spent)
	if earlier := m.sessionFor(ctx, task); earlier != nil {
		at.From = earlier
		started, err := m.service.StartTask(ctx, task, at)
		if err == nil || ctx.Err() != nil {
			return started, err
		}
		m.log.Info("a session cannot go on, so it is handed off", "task", t.Task, "error", err)
		at.From = nil
	}
	source, err := persistFor(ctx, func() (snapshot.Snapshot, error) { return m.depots.sourceFor(ctx, task) })
	if err != nil {
		return nil, fmt.Errorf("its files: %w", err)
	}
	at.Source = source
	if task.Copies != "" {
		at.Archive = filepath.Join(t.scratch, "copies.tar")
		defer os.Remove(at.Archive)
		err := persist(ctx, func() error {
			return files.WriteWith(at.Archive, files.PrivateFile, func(to io.Writer) error {
				return m.link.Get(ctx, link.CopiesBlob(task.Copies), pool.MaxFiles, to)
			})
		})
		if err != nil {
			return nil, fmt.Errorf("the files of --copy: %w", err)
		}
	}
	return m.service.StartTask(ctx, task, at)
}

func (m *machine) placement(t *take) service.Placement {
	return service.Placement{Task: t.Task, Project: m.project, Runtimes: t.runtimes, Ceiling: m.ceiling, Sandbox: m.sandbox}
}

// finishCheck runs a check once more that a crash has cut short, since another worker would have to do all the work anew.
func (m *machine) finishCheck(wanted context.Context, t *take, task pool.Task, first session.Record, chain run.Chain) (run.Chain, error) {
	journal, err := m.store.JournalOf(chain.Record)
	if err != nil || chain.Record.Status != session.Interrupted || !journal.AwaitsCheck(chain.Record) {
		return chain, err
	}
	at := m.placement(t)
	at.From, at.Spent, task.Follows.Again = &chain.Record, m.service.Spent(chain), true
	started, err := m.service.StartTask(wanted, task, at)
	if err != nil {
		m.log.Warn("a check cannot be run again", "task", t.Task, "error", err)
		return chain, nil
	}
	started.Release()
	return m.attend(wanted, t, first, nil)
}

// sessionFor returns the session that a task goes on from, if it is one of the pool's here and still has the files that the task was sent with.
func (m *machine) sessionFor(ctx context.Context, task pool.Task) *session.Record {
	r, err := m.store.ByID(task.Follows.Run)
	if err != nil || r.ProjectID() != m.project.ID || r.Worktree == "" {
		return nil
	}
	w, err := worktree.Open(m.store.Home, r.Worktree)
	if err != nil {
		return nil
	}
	if now, err := transfer.OutcomeOf(ctx, w); err != nil || now.Tree != task.Start {
		return nil
	}
	return &r
}

// attend returns once the run has ended. It stops the run when wanted is done.
func (m *machine) attend(wanted context.Context, t *take, first session.Record, started *service.Run) (run.Chain, error) {
	always := context.WithoutCancel(wanted)
	defer context.AfterFunc(wanted, func() { m.abandon(t) })()
	if started != nil {
		return started.Wait(always)
	}
	return m.service.Wait(always, first)
}

var sessionCommand = regexp.MustCompile("`apx session (retry|get|send) [0-9a-f]{12}")

func (m *machine) endingOf(t *take, task pool.Task, chain run.Chain) ending {
	r := chain.Whole()
	r.AddWarnings(chain.Warnings...)
	for _, earlier := range chain.Earlier {
		r.AddWarnings(fmt.Sprintf("an earlier attempt, on %s, gave way to the next: %s", earlier.Runtime, run.Fault(earlier)))
	}
	r.Error, r.Warnings = m.forSubmitter(r.Error), slices.Clone(r.Warnings)
	for i, warning := range r.Warnings {
		r.Warnings[i] = m.forSubmitter(warning)
	}
	dir := session.Dir(m.store.Home, r.ID)
	const sentOfLog = 1 << 20
	checkLog, _ := files.Tail(dir.CheckLog(), sentOfLog) // most have none
	setupLog, _ := files.Tail(dir.SetupLog(), sentOfLog)
	r.Prompt = ""
	r.CheckOutput = ""
	end := ending{
		Result: pool.Result{
			Record: r, Spent: m.service.Spent(chain), CheckLog: string(checkLog), SetupLog: string(setupLog),
			Hint: sessionCommand.ReplaceAllString(m.forSubmitter(chain.Hint), "`apx session $1 "+t.Task),
		},
		cutShort:     chain.CutShort && r.Status != session.Completed && r.Status != session.Cancelled,
		machineFault: chain.MachineFault,
	}
	end.sendChange = func(ctx context.Context) (transfer.Outcome, error) {
		w, err := worktree.Open(m.store.Home, r.Worktree)
		if err != nil {
			return transfer.Outcome{}, err
		}
		left, err := transfer.OutcomeOf(ctx, w)
		if err != nil {
			return transfer.Outcome{}, err
		}
		return left, m.link.SendPack(ctx, left.Store, task.Start, left.Tree)
	}
	return end
}
