package service

// Runs that this home sends to a pool.

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// poolCancelPatience is how long a cancel waits for a pool that is out of reach.
const poolCancelPatience = 5 * time.Second

func (s Service) poolOf(r session.Record) pool.Pool { return pool.Pool{Home: s.Home, Name: r.Pool} }

// choosePool is for a new run. What goes on from one stays in its pool.
func (s Service) choosePool(spec *run.Spec, typed string) error {
	if typed == "" {
		return nil
	}
	if spec.Delegated || !(run.Ceiling{Level: enclosing.Permission()}).Allows(sdk.Full) {
		return fault.Usage.Errorf("only the user can send files to a pool; leave it out")
	}
	p, err := pool.Named(s.Home, typed)
	spec.Pool = p.Name
	return err
}

// checkForPool refuses what only the one who runs a worker may decide.
func (s Service) checkForPool(spec run.Spec) error {
	if _, err := (pool.Pool{Home: s.Home, Name: spec.Pool}).Settings(); err != nil {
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

// pressPool is press for a run in a pool.
func (c *cancellation) pressPool(ctx context.Context, live session.Record) error {
	p := c.poolOf(live)
	if !c.signalled && live.Status == session.Running {
		if err := p.Cancel(live.ID); err != nil {
			return err
		}
		c.signalled = true
	}
	waited := time.Since(c.began)
	if err := p.Follow(ctx, live.ID); err != nil && waited > poolCancelPatience {
		return fmt.Errorf("%s is cancelled as soon as the pool hears of it, but %w. If the pool is gone for good, delete %s and cancel again",
			live.ID, err, home.Abbreviate(p.File()))
	}
	if waited > slowCancel {
		c.warnOnce("still waiting for the worker of " + live.ID + " to stop it; the cancel stands if you stop waiting")
	}
	return nil
}

// interruptInPool stops the turn that a message is to replace. A pool has no queue for messages, as each needs the files of the turn before.
func (s Service) interruptInPool(ctx context.Context, request *Request, busy turns) error {
	if request.IfBusy != Interrupt {
		return fault.Conflict.Errorf("%s is still in the pool, where no message can be queued; wait for it with `apx session wait %[1]s`, or send with --interrupt", busy.last.ID)
	}
	request.From = busy.last
	if request.dryRun {
		return nil
	}
	if strings.TrimSpace(request.Prompt) == "" { // which is refused, and must stop nothing
		return nil
	}
	_, _, err := s.Cancel(ctx, *busy.last)
	return err
}

// stillInPool is the error for whatever needs the files of a run that has not come back.
func stillInPool(r session.Record) error {
	return fault.Conflict.Errorf("%s is still in the pool %s, and its change comes when it ends; wait for it with `apx session wait %[1]s`", r.ID, r.Pool)
}

// warnIfOutOfReach is for an answer, which the worker has yet to hear.
func (s Service) warnIfOutOfReach(ctx context.Context, r session.Record) {
	if err := s.poolOf(r).Follow(ctx, r.ID); err != nil {
		s.warn("the answer is stored, and is sent once this is mended: " + err.Error())
	}
}
