package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/sdk"
)

// enterWorktree gives the attempt the chain's worktree: that of its parent, a new one, or none.
func (a *attempt) enterWorktree(inherited string) (err error) {
	switch {
	case a.worktree != nil:
	case inherited != "":
		a.worktree, err = worktree.Open(a.Launcher.Home, inherited)
	case a.Worktree && a.scratch == a.Launcher.Home:
		a.worktree, err = worktree.Create(a.Launcher.Home, a.record.ID, a.Dir)
	case a.Worktree:
		a.warnings = append(a.warnings, "a real run would be in a new worktree, which a dry run does not make")
	}
	if err != nil || a.worktree == nil {
		return err
	}
	if a.claim == nil {
		if a.claim, err = a.worktree.Claim(); err != nil {
			return err
		}
	}
	a.Dir = a.worktree.RunDir()
	a.record.Cwd, a.record.Worktree = a.Dir, a.worktree.Path()
	if a.scratch != a.Launcher.Home {
		return nil
	}
	return a.worktree.AddRun(a.record.ID)
}

// leaveWorktree ends the chain's claim. A worktree that was made for a run that never started goes too.
func (c *chain) leaveWorktree(unstarted string) {
	if c.worktree != nil && c.worktree.Name == unstarted {
		_ = c.worktree.Remove() // it holds nothing of the user's that is not in the checkout
	}
	if c.claim != nil {
		c.claim.Close()
	}
}

// WorktreeOf returns the worktree that a session ran in.
func (l Launcher) WorktreeOf(r session.Record) (*worktree.Worktree, error) {
	if r.Worktree == "" {
		return nil, fault.Usage.Errorf("%s ran in your own files, not with --worktree, so its change is there already; `git diff` shows it", r.Name())
	}
	return worktree.Open(l.Home, r.Worktree)
}

// ChangeOf returns all that has been changed in a session's worktree.
func (l Launcher) ChangeOf(r session.Record) (worktree.Change, error) {
	w, err := l.WorktreeOf(r)
	if err != nil {
		return worktree.Change{}, err
	}
	return w.Change()
}

// claimWorktree also recovers the worktree's latest run, whose CLI may have outlived its supervisor.
func (l Launcher) claimWorktree(r session.Record) (*worktree.Worktree, *os.File, error) {
	w, err := l.WorktreeOf(r)
	if err != nil {
		return nil, nil, err
	}
	claim, err := w.Claim()
	for _, id := range w.Runs {
		if used, missing := session.ByID(l.Home, id); err == nil && missing == nil {
			_, _ = l.settle(used) // only its processes matter here
		}
	}
	return w, claim, err
}

// Apply brings a session's change into the user's checkout.
func (l Launcher) Apply(r session.Record) ([]worktree.File, error) {
	if level := os.Getenv(permissionVariable); level == string(sdk.ReadOnly) {
		return nil, fault.Usage.Errorf("this is inside a read-only run, which may not change files")
	}
	w, claim, err := l.claimWorktree(r)
	if err != nil {
		return nil, err
	}
	defer claim.Close()
	return w.Apply()
}

// CheckLog is the file with the output of a session's check.
func (l Launcher) CheckLog(r session.Record) string {
	return session.Dir(l.Home, r.ID).Path("check.log")
}

// Check runs a shell command in a session's worktree, and tells whether it passed. What it writes is no part of the change.
func (l Launcher) Check(ctx context.Context, r session.Record, command string) (passed bool, err error) {
	w, claim, err := l.claimWorktree(r)
	if err != nil {
		return false, err
	}
	defer claim.Close()
	log, err := os.OpenFile(l.CheckLog(r), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, files.PrivateFile)
	if err != nil {
		return false, err
	}
	defer log.Close()
	timeout := cmp.Or(l.journalOf(r).Timeout, foregroundTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the check did not finish in %s", timeout))
	defer cancel()
	tree := process.Tree{Mark: "APX_CHECK=" + r.ID}
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = w.RunDir(), log, log, append(os.Environ(), tree.Mark, "PWD="+w.RunDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	var failure error
	err = w.Preserving(func() {
		failure = cmd.Run()
		_ = tree.Stop(time.Second)
	})
	if _, ran := errors.AsType[*exec.ExitError](failure); ran && ctx.Err() == nil || failure == nil {
		return failure == nil, err
	}
	return false, cmp.Or(err, context.Cause(ctx), failure)
}
