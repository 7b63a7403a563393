package submit

// The rest of what makes a Launcher a backend.

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/backend"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// poolCancelPatience is how long a cancel waits for a pool that is out of reach.
const poolCancelPatience = 5 * time.Second

func (l *Launcher) named(name string) pool.Pool { return pool.Pool{Home: l.Store.Home, Name: name} }

// Check refuses what only the one who runs a worker may decide.
func (l *Launcher) Check(_ context.Context, spec run.Spec) error {
	if _, err := l.named(spec.Pool).Settings(); err != nil {
		return err
	}
	box := spec.Options.Sandbox
	if len(box.Hosts)+len(box.Read)+len(box.Write) > 0 || box.On != nil && !*box.On {
		return fault.Usage.Errorf("a task cannot widen a worker's sandbox or leave it; put allow_host, allow_read or allow_write in the worker's runtimes.toml, " +
			"or start the worker with --no-sandbox")
	}
	for _, name := range run.SplitRuntimes(spec.Runtime) {
		if !home.IsName(strings.ToLower(name)) {
			return fault.Usage.Errorf("%q cannot be a runtime's name; `apx pool status %s` shows those of the workers", name, spec.Pool)
		}
	}
	if spec.Permission != "" && !spec.Ceiling.Allows(spec.Permission) {
		return fault.Usage.Errorf("the permission %s is wider than %s, the level of %s; ask for that or less", spec.Permission, spec.Ceiling.Level, spec.Ceiling.Source)
	}
	return nil
}

// AskToStop implements backend.Backend.
func (l *Launcher) AskToStop(live session.Record) error { return l.named(live.Pool).Cancel(live.ID) }

// Stop implements backend.Backend.
func (l *Launcher) Stop(ctx context.Context, live session.Record, stopping *backend.Stopping) error {
	p := l.named(live.Pool)
	if !stopping.Signalled && live.Status == session.Running {
		if err := p.Cancel(live.ID); err != nil {
			return err
		}
		stopping.Signalled = true
	}
	waited := time.Since(stopping.Began)
	if err := p.Follow(ctx, live.ID); err != nil && waited > poolCancelPatience {
		return fmt.Errorf("%s is cancelled as soon as the pool hears of it, but %w. If the pool is gone for good, delete %s and cancel again",
			live.ID, err, home.Abbreviate(p.File()))
	}
	if waited > backend.SlowStop {
		stopping.Warn("still waiting for the worker of " + live.ID + " to stop it; the cancel stands if you stop waiting")
	}
	return nil
}

// HoldUp also replaces a follower that has died.
func (l *Launcher) HoldUp(ctx context.Context, live session.Record) error {
	p := l.named(live.Pool)
	if err := cmp.Or(p.Follow(ctx, live.ID), p.HoldUp(live.ID)); err != nil {
		return fmt.Errorf("still waiting for %s, but %w", live.ID, err)
	}
	return nil
}

// PassAnswer implements backend.Backend.
func (l *Launcher) PassAnswer(ctx context.Context, live session.Record) error {
	_ = l.named(live.Pool).Poke(live.ID) // Otherwise the follower finds it a moment later.
	return l.named(live.Pool).Follow(ctx, live.ID)
}

// Refusal implements backend.Backend. No message can be queued, since each needs the files of the turn before.
func (*Launcher) Refusal(r session.Record, action backend.Action) error {
	switch isRunning := r.Status == session.Running; {
	case action == backend.QueueMessage:
		return fault.Conflict.Errorf("%s is still in the pool, where no message can be queued; wait for it with `apx session wait %[1]s`, or send with --interrupt", r.ID)
	case action == backend.OpenNativeSession:
		return fault.Usage.Errorf("%s ran in the pool %s, where its native session stays; go on with `apx session send %[1]s`", r.ID, r.Pool)
	case action == backend.Close && isRunning:
		return fault.Conflict.Errorf("%s is in the pool %s, where only the run itself can close its session; wait for it, or cancel it", r.ID, r.Pool)
	case action == backend.UseChange && isRunning:
		return fault.Conflict.Errorf("%s is still in the pool %s, and its change comes when it ends; wait for it with `apx session wait %[1]s`", r.ID, r.Pool)
	case action == backend.UseChange && r.Worktree == "":
		return fault.Usage.Errorf("no change of %s has come back from its pool (%s); `apx session retry %[1]s` sends it again", r.ID, r.Error)
	}
	return nil
}
