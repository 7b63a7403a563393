package confine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// watchFile is in an attempt's folder from just before a sandbox starts until it has been swept.
const watchFile = "sandbox.json"

// StartCLI passes notice each refusal as it happens. Even after an error, Sweep must follow.
func (c *Confinement) StartCLI(command executor.Command, notice func(string)) (*executor.Child, error) {
	return c.start(c.cli, command, notice)
}

// StartCommand is the same for a setup or a check. In a worktree it can write at any level, as that is no part of the change.
func (c *Confinement) StartCommand(command executor.Command, inWorktree bool, notice func(string)) (*executor.Child, error) {
	box := c.command
	box.ReadOnly = box.ReadOnly && !inWorktree
	return c.start(box, command, notice)
}

func (c *Confinement) start(box sandbox.Box, command executor.Command, notice func(string)) (*executor.Child, error) {
	prepared, err := box.Prepare()
	if err != nil {
		return nil, err
	}
	if err := files.SwapJSON(c.dir.Path(watchFile), prepared.Watch); err != nil {
		return nil, err
	}
	return prepared.Start(command, func(line string) {
		c.dir.AddRefusal(line)
		notice("the sandbox refused " + line)
	})
}

// Sweep is the function of that name, for this confinement's attempt.
func (c *Confinement) Sweep() error { return Sweep(c.dir) }

// Sweep undoes what an attempt's last sandbox may not leave behind, unless that has been done. None of its processes may be left.
func Sweep(dir session.RunDir) error {
	var watch sandbox.Watch
	err := files.ReadJSON(dir.Path(watchFile), &watch)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = watch.Sweep(dir.AddRefusal)
	}
	// Even after an error: a later sweep would take what the user has made since for the sandbox's.
	_ = os.Remove(dir.Path(watchFile))
	if err != nil {
		return fmt.Errorf("the sandbox may have left something that runs later; look through its folder before you use git or the CLI there: %w", err)
	}
	return nil
}

// Consult runs the CLI to its end, as executor.Run does, for something that it only has to print. It cannot write the working folder.
func (c *Confinement) Consult(ctx context.Context, command executor.Command) error {
	box := c.cli
	box.ReadOnly = true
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
	if err := prepared.Watch.Sweep(func(string) {}); err != nil {
		return err
	}
	if exit.Code != 0 {
		return exit
	}
	return nil
}
