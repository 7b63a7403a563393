package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
	"github.com/apx-runtimes/apx/internal/paths"
)

type sessionDiffCmd struct {
	sessionArg
	Stat bool `help:"List the files only."`
	jsonFlag
}

func (sessionDiffCmd) Help() string {
	return "In a pipe, the diff has the content of binary files too, so that git can apply it." + example("apx session diff last")
}

func (cmd *sessionDiffCmd) Run(a *app, r session.Record) error {
	ctx := context.Background()
	change, err := a.service.Change(ctx, r)
	if err != nil {
		return err
	}
	a.warn(change.Notes...)
	changed, err := change.Lines(ctx)
	if err != nil {
		return err
	}
	if cmd.Stat || cmd.JSON || len(changed) == 0 {
		empty := "The run changed nothing."
		if len(change.Notes) > 0 {
			empty = "There is no other change."
		}
		return printFiles(a, changed, cmd.JSON, empty)
	}
	patch, writer := io.Pipe()
	go func() { writer.CloseWithError(change.Patch(ctx, writer, !a.onTerminal)) }()
	return a.printStream(patch)
}

func printFiles(a *app, changed []git.Lines, asJSON bool, empty string) error {
	return printList(a.console, asJSON, changed, empty, []string{"LINES", "FILE"}, func(f git.Lines) []string {
		if f.Binary {
			return []string{"binary", f.Path}
		}
		return []string{linesOf(f), f.Path}
	})
}

func linesOf(changed ...git.Lines) string {
	var added, removed int
	for _, f := range changed {
		added += f.Added
		removed += f.Removed
	}
	return fmt.Sprintf("+%d -%d", added, removed)
}

type sessionApplyCmd struct {
	sessionArg
	Branch    *string `xor:"way" placeholder:"NAME" help:"Leave your files alone, and commit only the run's change to this branch. A new one starts where the run did."`
	Message   string  `short:"m" type:"verbatim" placeholder:"TEXT" help:"That commit's message. By default it is the run's name, or the start of its prompt."`
	Conflicts bool    `xor:"way" help:"Apply what merges, and leave conflict markers in the rest."`
	jsonFlag
}

func (sessionApplyCmd) Help() string {
	return "It merges with what you have changed since, and stages nothing. On a conflict it changes nothing, and exits 1." +
		" With --conflicts it exits 1 if any are left." + example("apx session apply last", `apx session apply last --branch fix/login -m "Fix the login"`)
}

func (cmd *sessionApplyCmd) Run(a *app) error {
	ctx, stop := interruptible()
	defer stop()
	r, err := cmd.find(ctx, a)
	if err != nil {
		return err
	}
	if cmd.Branch != nil {
		return cmd.commit(ctx, a, r)
	}
	if cmd.Message != "" {
		return fault.Usage.Errorf("--message is for --branch, since nothing else makes a commit")
	}
	applied := a.service.Apply(ctx, r, apply.Options{Conflicts: cmd.Conflicts})
	nameIfElsewhere(a, applied.Checkout)
	a.warn(applied.Notes...)
	err = applied.Err
	if conflict, ok := errors.AsType[*apply.ConflictError](err); ok && !conflict.InTheWay {
		return fmt.Errorf("%w\nTo apply the rest and get conflict markers in those, run `apx session apply %s --conflicts`", err, r.ID)
	} else if ok {
		return fmt.Errorf("%w\nMove those out of the way, and apply again", err)
	}
	if err != nil {
		return err
	}
	empty := "There is nothing left to apply."
	if len(applied.Notes) > 0 || len(applied.Conflicted) > 0 {
		empty = "No file was changed."
	}
	if err := printFiles(a, applied.Files, cmd.JSON, empty); err != nil {
		return err
	}
	if len(applied.Conflicted) > 0 {
		return fmt.Errorf("the rest was applied, but these files have conflicts for you to resolve:\n  %s", strings.Join(applied.Conflicted, "\n  "))
	}
	return nil
}

func (cmd *sessionApplyCmd) commit(ctx context.Context, a *app, r session.Record) error {
	committed, _, err := a.service.CommitTo(ctx, r, apply.Branch{Name: *cmd.Branch, Message: cmd.Message})
	nameIfElsewhere(a, committed.Checkout)
	a.warn(committed.Notes...)
	if err != nil {
		return err
	}
	if err := printFiles(a, committed.Files, cmd.JSON, "There was nothing to add."); err != nil {
		return err
	}
	a.say("The branch %s has it, as %.12s.", *cmd.Branch, committed.Commit)
	return nil
}

// nameIfElsewhere keeps an apply to another checkout than the current one from coming as a surprise.
func nameIfElsewhere(a *app, checkout string) {
	cwd, _ := os.Getwd() // Without one, every checkout is another.
	if checkout != "" && checkout != git.RootOf(paths.Real(cwd)) {
		a.say("• checkout: %s", home.Abbreviate(checkout))
	}
}

type sessionPathCmd struct{ sessionArg }

func (sessionPathCmd) Help() string {
	return "A batch's task gives its folder up when it ends. This makes it again, at the same path and with its setup." + example("apx session path last")
}

func (cmd *sessionPathCmd) Run(a *app) error {
	ctx, stop := interruptible()
	defer stop()
	r, err := cmd.find(ctx, a)
	if err != nil {
		return err
	}
	path, err := a.service.Path(ctx, r)
	if err != nil {
		return err
	}
	a.printf("%s", path)
	return nil
}
