package run

import (
	"context"
	"os"
	"os/exec"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/probe"
)

// Interact has attach run the CLI's own interactive session for a record. No follow-up can start meanwhile.
func (l Launcher) Interact(ctx context.Context, r session.Record, attach func(*exec.Cmd) error) error {
	o, err := l.order(l.Continuing(r), true)
	if err != nil {
		return err
	}
	return withScratchPlan(ctx, o, func(a *attempt) error {
		if !a.installed {
			missing := a.notInstalled(ctx)
			return fault.Missing.Errorf("%s; %s", missing.Message, missing.Hint)
		}
		if err := a.writePluginFiles(); err != nil {
			return err
		}
		a.runtime.Close()
		cli := exec.Command(a.setting.Binary, a.command.Args...)
		cli.Dir, cli.Env = a.Dir, probe.Environ(a.environment())
		return attach(cli)
	})
}

// withScratchPlan plans an order in a temporary folder, for what leaves no record.
func withScratchPlan(ctx context.Context, o order, use func(*attempt) error) error {
	scratch, err := os.MkdirTemp("", "apx-plan")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	o, c, err := o.split(ctx)
	if err != nil {
		return err
	}
	defer c.leaveWorktree("")
	o.UUID = uuid.NewString()
	a, err := newAttempt(ctx, o, c, home.Home(scratch))
	if err != nil {
		return err
	}
	defer a.release()
	if err := a.plan(ctx); err != nil {
		return err
	}
	return use(a)
}
