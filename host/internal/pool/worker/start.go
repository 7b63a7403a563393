package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/pool/link"
	"github.com/apx-runtimes/apx/host/internal/prune"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/confine"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/run/hook"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/pace"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/version"
)

const tidyInterval = 30 * time.Second

// Run is the whole life of a worker. When ctx is done, it drains.
func Run(ctx context.Context, call pool.Call, log hclog.Logger) error {
	enclosing.Leave()
	hook.Suppress() // the submitter's runs when the result is back
	p := call.Pool
	lock, err := files.TryLock(p.Path("worker.lock"))
	if errors.Is(err, files.ErrLocked) {
		return fault.Conflict.Errorf("this home has a worker for %s already; give that one a higher -j, or another its own APX_HOME", p.Name)
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	l, err := link.Dial(ctx, p)
	if err != nil {
		return err
	}
	defer l.Close()
	m := &machine{
		service: service.New(p.Home, request.Caller{Kind: request.User}, hclog.Off, func(warning string) { log.Debug(warning) }),
		store:   session.Store{Home: p.Home, Warn: func(error) {}},
		link:    l,
		log:     log,
		project: apc.Project{ID: "pool-" + p.Name, Name: "pool-" + p.Name},
		sandbox: !call.NoSandbox,
		depots:  &depots{link: l},
	}
	self, err := m.describe(ctx, call)
	if err != nil {
		return err
	}
	m.ceiling = run.Ceiling{Level: self.Permission, Source: "the worker " + self.Name}
	w := &worker{link: l, log: log, executor: m, roster: newRoster(self)}
	if call.Listen != "" {
		if err := w.serveMetrics(call.Listen); err != nil {
			return err
		}
	}
	go w.keepTidy(ctx, m, call.Last)
	log.Info("working", "pool", p.Name, "name", self.Name, "runtimes", strings.Join(self.Runtimes, ","), "jobs", self.Jobs, "permission", self.Permission, "sandbox", self.Sandbox)
	return w.work(ctx)
}

// describe refuses a machine that would fail every task.
func (m *machine) describe(ctx context.Context, call pool.Call) (pool.Worker, error) {
	name, err := nameFor(call.Pool)
	if err != nil {
		return pool.Worker{}, err
	}
	self := pool.Worker{Name: name, APX: version.Version, Permission: call.Permission, Sandbox: m.sandbox, Jobs: call.Jobs}
	if err := git.CheckVersion(ctx); err != nil {
		return self, fmt.Errorf("a worker runs each task in a worktree, and %w", err)
	}
	if m.sandbox {
		if err := confine.Try(ctx, "", call.Pool.Path(), ""); err != nil {
			return self, fault.Usage.Errorf("%w\nA worker runs other people's tasks in the sandbox; --no-sandbox gives them all that you can do on this machine.", err)
		}
	}
	catalog, err := m.service.Catalog("")
	if err != nil {
		return self, err
	}
	probes, err := catalog.Detect(ctx, false)
	if err != nil {
		return self, err
	}
	for _, found := range probes {
		if found.Category == "runtime" && canRun(ctx, catalog, found) {
			self.Runtimes = append(self.Runtimes, found.ID)
		}
	}
	if len(self.Runtimes) == 0 {
		return self, fault.Missing.Errorf("this machine has no runtime that works; `apx env detect` says what each lacks")
	}
	return self, ctx.Err()
}

// canRun also takes a CLI that will not tell its version, as a local run does unless a lock asks for one.
func canRun(ctx context.Context, catalog *plugin.Catalog, found plugin.Probe) bool {
	if found.Installed || found.Path == "" {
		return found.Installed
	}
	runtime, err := catalog.Resolve(ctx, found.ID)
	if err != nil {
		return false
	}
	defer runtime.Close()
	return runtime.Start(ctx) == nil && runtime.CheckCLI(ctx) == nil
}

// nameFor stays the same across restarts, and differs between the homes of one machine.
func nameFor(p pool.Pool) (string, error) {
	address, err := p.Address()
	if err != nil {
		return "", err
	}
	host, _ := os.Hostname() // the address alone will do
	host, _, _ = strings.Cut(strings.ToLower(host), ".")
	host = strings.Join(strings.FieldsFunc(host, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }), "-")
	return cmp.Or(host[:min(len(host), 40)], "worker") + "-" + address[:6], nil
}

// keepTidy deletes the sessions before the latest few, which are kept for follow-ups, and the snapshots that only they used.
func (w *worker) keepTidy(ctx context.Context, m *machine, keep int) {
	for poll.Sleep(ctx, pace.Of(tidyInterval)) {
		if err := errors.Join(m.removeSessions(ctx, keep, w.oldestTake()), m.depots.tidy(ctx)); err != nil && ctx.Err() == nil {
			w.log.Warn("old sessions or snapshots are left", "error", err)
		}
	}
}

// removeSessions leaves all that has ended since undelivered, whose result may not be in the pool yet.
func (m *machine) removeSessions(ctx context.Context, keep int, undelivered time.Time) error {
	var old []session.Record
	// A follow-up or a retry shares the worktree, and keeps the runs before it.
	kept := map[string]bool{}
	for r, err := range m.service.All(ctx, service.Filter{Project: m.project}) {
		if err != nil {
			return err
		}
		isUnsent, err := paths.Exists(unsentFile(session.Dir(m.store.Home, r.ID)))
		isDelivered := r.Completed != nil && r.Completed.Before(undelivered) && !isUnsent && err == nil
		if !isDelivered || kept[r.Worktree] || len(kept) < keep && time.Since(r.Started) < pool.Retention {
			kept[r.Worktree] = true
		} else {
			old = append(old, r)
		}
	}
	if len(old) == 0 {
		return nil
	}
	_, _, err := prune.Remove(ctx, m.service, old, true)
	return err
}
