package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/apx-runtimes/apx/host/internal/worktree"
)

type sessionDiffCmd struct {
	sessionArg
	Stat bool `help:"List the files only."`
	jsonFlag
}

func (sessionDiffCmd) Help() string {
	return "In a pipe, the diff has the content of binary files too, so that git can apply it." + example("apx session diff last")
}

func (cmd *sessionDiffCmd) Run(a *app) error {
	r, err := cmd.find(a)
	if err != nil {
		return err
	}
	change, err := a.launcher.ChangeOf(r)
	if err != nil {
		return err
	}
	changed, err := change.Files()
	if err != nil || cmd.Stat || cmd.JSON || len(changed) == 0 {
		return cmp.Or(err, printFiles(a, changed, cmd.JSON, "The run changed nothing."))
	}
	patch, writer := io.Pipe()
	go func() { writer.CloseWithError(change.Patch(writer, !a.onTerminal)) }()
	return a.printStream(patch)
}

func printFiles(a *app, changed []worktree.File, asJSON bool, empty string) error {
	return printList(a.console, asJSON, changed, empty, []string{"LINES", "FILE"}, func(f worktree.File) []string {
		if f.Binary {
			return []string{"binary", f.Path}
		}
		return []string{linesOf(f), f.Path}
	})
}

func linesOf(changed ...worktree.File) string {
	var added, removed int
	for _, f := range changed {
		added, removed = added+f.Added, removed+f.Removed
	}
	return fmt.Sprintf("+%d -%d", added, removed)
}

type sessionApplyCmd struct {
	sessionArg
	jsonFlag
}

func (sessionApplyCmd) Help() string {
	return "It merges with what you have changed since, and stages nothing. On a conflict it changes nothing, and exits 1." + example("apx session apply last")
}

func (cmd *sessionApplyCmd) Run(a *app) error {
	r, err := cmd.find(a)
	if err != nil {
		return err
	}
	applied, err := a.launcher.Apply(r)
	if _, conflict := errors.AsType[*worktree.ConflictError](err); conflict {
		return fmt.Errorf("%w\nSet your own changes to those files aside and apply again, or get conflict markers with `apx session diff %s | git apply --3way`", err, r.ID)
	} else if err != nil {
		return err
	}
	return printFiles(a, applied, cmd.JSON, "There is nothing left to apply.")
}
