package confine

// Starting a sandbox, and tidying up after it.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// remainsFile is in an attempt's folder from just before a sandbox starts until it has been tidied up after.
const remainsFile = "sandbox.json"

type remains struct {
	sandbox.Remains
	Sessions []sessionFolder `json:"sessions"`
}

// StartCLI passes notice each refusal as it happens. Even after an error, Finish must follow.
func (c *Confinement) StartCLI(ctx context.Context, command executor.Command, notice func(string)) (*executor.Child, error) {
	sessions, err := c.openSessions()
	if err != nil {
		return nil, err
	}
	return c.start(ctx, c.cli, sessions, false, command, notice)
}

// StartCommand is the same for a setup or a check. In a worktree it can write at any level, as that is no part of the change.
func (c *Confinement) StartCommand(ctx context.Context, command executor.Command, isSetup bool, notice func(string)) (*executor.Child, error) {
	box := c.command
	box.ReadOnly = box.ReadOnly && (c.Copy == nil || c.Copy.Direct != nil)
	return c.start(ctx, box, nil, isSetup, command, notice)
}

func (c *Confinement) openSessions() (sessions []sessionFolder, err error) {
	// A sandbox that was never tidied up after may have left a link there.
	err = sandbox.Remains{Folders: c.cli.State}.Tidy()
	sessions = slices.Clone(c.sessions)
	for i := range sessions {
		err = errors.Join(err, sessions[i].bringIn(c.nativeID, c.transcript))
	}
	return sessions, err
}

func (c *Confinement) start(ctx context.Context, box sandbox.Box, sessions []sessionFolder, isSetup bool, command executor.Command, notice func(string)) (child *executor.Child, err error) {
	if c.Copy != nil {
		err = c.addCopy(ctx, &box, isSetup, notice)
	} else {
		err = c.addRepository(ctx, &box)
	}
	if err != nil {
		return nil, err
	}
	if c.last, err = box.Prepare(); err != nil {
		return nil, err
	}
	if err := files.SwapJSON(c.dir.Path(remainsFile), remains{Remains: c.last.Remains, Sessions: sessions}); err != nil {
		return nil, err
	}
	return c.last.Start(command, func(line string) {
		c.dir.AddRefusal(line)
		notice("the sandbox refused " + line)
	})
}

// Finish is the function of that name, for this confinement's attempt.
func (c *Confinement) Finish(ctx context.Context) error {
	c.last.Close()
	return Finish(ctx, c.dir, c.Copy)
}

// Finish tidies up after an attempt's last sandbox, and takes back the copy that it had, unless that has been done.
// None of its processes may be left. The copy is claimed, or nil.
func Finish(ctx context.Context, dir session.RunDir, lent *worktree.Worktree) error {
	var err error
	if lent != nil { // This comes first, as the guard has seen the mount points.
		err = takeBack(ctx, dir, lent)
	}
	return errors.Join(err, tidy(dir))
}

func tidy(dir session.RunDir) error {
	var left remains
	err := files.ReadJSON(dir.Path(remainsFile), &left)
	if err == nil {
		err = left.Tidy()
	}
	for _, folder := range left.Sessions {
		if err == nil {
			err = folder.sendOut()
		}
	}
	_ = os.Remove(dir.Path(remainsFile)) // If it stays, tidying again does no harm.
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return fmt.Errorf("the CLI's session cannot be taken out of the sandbox: %w", err)
}

func takeBack(ctx context.Context, dir session.RunDir, lent *worktree.Worktree) error {
	known := len(lent.Notes)
	undone, err := lent.TakeBack(ctx)
	for _, note := range lent.Notes[known:] {
		err = errors.Join(err, errors.New(note))
	}
	const mostNamed = 50
	for _, name := range undone[:min(len(undone), mostNamed)] {
		line := "a change to " + name + ", which could run a program later"
		if kept := filepath.Join(dir.Denied(), name); files.IsThere(kept) {
			line += "; the run's version is " + home.Abbreviate(kept)
		}
		dir.AddRefusal(line)
	}
	return err
}

// Consult runs the CLI to its end, as executor.Run does, for something that it only has to print. It cannot write the working folder.
func (c *Confinement) Consult(ctx context.Context, command executor.Command) error {
	box := c.cli
	_, err := c.openSessions()
	if err = errors.Join(err, c.addRepository(ctx, &box)); err != nil {
		return err
	}
	prepared, err := box.Prepare()
	if err != nil {
		return err
	}
	child, err := prepared.Start(command, func(string) {})
	if err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { _ = syscall.Kill(-child.ID.PID, syscall.SIGKILL) })
	defer stop()
	exit := child.Exit()
	prepared.Close()
	if err := prepared.Remains.Tidy(); err != nil {
		return err
	}
	if exit.Code != 0 {
		return exit
	}
	return nil
}
