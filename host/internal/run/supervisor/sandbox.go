package supervisor

// Starting an attempt's programs in its sandbox, if it has one, and the copy that takes its writes.

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/check"
	"github.com/apx-runtimes/apx/host/internal/run/eventlog"
	"github.com/apx-runtimes/apx/host/internal/run/sandboxcopy"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/internal/probe"
	"github.com/apx-runtimes/apx/sdk"
)

func (a *attempt) spawnCLI(ctx context.Context, c executor.Command) (*executor.Child, error) {
	c.Env = a.withGivenVariables(c.Env)
	if !a.Record.Sandbox {
		return executor.Start(c)
	}
	ctx, cancel := check.WithGitDeadline(ctx, a.Journal.Timeout)
	defer cancel()
	return a.Plan.Sandbox.StartCLI(ctx, c, a.Events.Notice)
}

// withGivenVariables adds those that came with a pool's task. None replaces one of this machine's.
func (a *attempt) withGivenVariables(env []string) []string {
	for _, entry := range probe.Environ(a.Plan.Variables) {
		name, _, _ := strings.Cut(entry, "=")
		isTaken := slices.ContainsFunc(env, func(own string) bool { return strings.HasPrefix(own, name+"=") })
		switch {
		case isTaken:
			a.Record.AddWarnings("the worker has a " + name + " of its own, which it has kept")
		case a.Record.Sandbox:
			env = append(env, sandbox.OnlyInside(entry))
		default:
			env = append(env, entry)
		}
	}
	return env
}

func (a *attempt) sandboxFailure(cause error) *session.Failure {
	message := "it cannot be started: " + cause.Error()
	if errors.Is(cause, sandbox.ErrNotMade) {
		message += ": " + a.dir.StderrTail(a.Plan.Redact)
	}
	return &session.Failure{Kind: sdk.KindRuntime, Message: message, Hint: "--dry-run shows what the sandbox has, and --allow-read adds to it"}
}

// leaveSandbox comes before anything outside looks at what the CLI has written.
func (a *attempt) leaveSandbox(ctx context.Context) {
	if a.Plan.Sandbox == nil {
		return
	}
	ctx, cancel := a.afterwards(ctx)
	defer cancel()
	if err := a.Plan.Sandbox.Finish(ctx); err != nil {
		a.Warn(err.Error())
	}
	if a.CLI == nil {
		return
	}
	var failures strings.Builder
	failures.WriteString(a.dir.StderrTail(a.Plan.Redact))
	_ = eventlog.Read(ctx, a.dir, func(event run.Event) { // What was read will do.
		if event.Type == sdk.EventToolResult && event.Failed != nil && *event.Failed && failures.Len() < 1<<20 {
			failures.WriteString("\n" + event.Text)
		}
	})
	a.Plan.Sandbox.NoteMissing(failures.String())
}

// copy returns the one that the chain works in, or nil in the user's own files.
func (c *chain) copy() *worktree.Worktree { return cmp.Or(c.workspace, c.directCopy) }

// makeDirectCopy gives a sandboxed run in the user's own files a copy of them as they are now.
func (c *chain) makeDirectCopy(ctx context.Context, a *attempt) {
	ctx, cancel := check.WithGitDeadline(ctx, a.Journal.Timeout)
	defer cancel()
	a.Journal.DirectCopy = a.id
	err := a.dir.SaveJournal(a.Journal)
	if err == nil {
		c.directCopy, err = worktree.CreateDirect(ctx, a.home, a.id, c.spec.Dir)
	}
	if err == nil {
		err = c.useCopy(ctx, a)
	}
	if err != nil {
		a.noteIfMachine(err)
		if !errors.Is(ctx.Err(), context.Canceled) {
			a.Journal.Failure = &session.Failure{Kind: sdk.KindRuntime, Message: "the sandbox needs a copy of your files, and " + err.Error(), Hint: "mend that, or use --permission read-only, which needs none"}
		}
		return
	}
	a.survey = nil
	a.announce(c.directCopy.Notes...)
}

// useCopy tells an attempt's sandbox of the copy that the chain has by now, if any.
func (c *chain) useCopy(ctx context.Context, a *attempt) error {
	if a.copy = c.copy(); a.Plan.Sandbox != nil {
		a.Plan.Sandbox.Copy = a.copy
	}
	if c.directCopy == nil {
		return nil
	}
	a.Journal.DirectCopy = c.directCopy.Name
	return c.directCopy.AddRun(ctx, a.id)
}

// deliver brings the edits in a direct copy to the user's files. A cancelled run's arrive too, as they would have without a sandbox.
func (c *chain) deliver(ctx context.Context, last *attempt) {
	if c.directCopy == nil {
		return
	}
	defer c.directCopy.Release()
	ctx, cancel := check.WithGitDeadline(context.WithoutCancel(ctx), max(last.Journal.Timeout, 10*time.Minute))
	defer cancel()
	ending := sandboxcopy.Ending{Home: last.home, Copy: c.directCopy, Record: &last.Record, Journal: &last.Journal, Redact: last.Plan.Redact}
	for _, note := range ending.Deliver(ctx) {
		if !slices.Contains(last.Journal.Warnings, note) {
			last.Warn(note)
		}
	}
}

// takeOverDirectCopy goes on in the copy of the turn before, if its edits have not reached the user's files.
func (c *chain) takeOverDirectCopy(ctx context.Context, parent *session.Record) (err error) {
	if parent == nil {
		return nil
	}
	if c.directCopy, err = sandboxcopy.Waiting(ctx, c.store.Home, parent.Worktree); c.directCopy != nil && !c.spec.Options.Sandbox.Applies(true, true) {
		return fault.Usage.Errorf("the edits of %s have not reached your files; run `apx session apply %[1]s` first, or go on in the sandbox", parent.ID)
	}
	return err
}
