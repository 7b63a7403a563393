package cli

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/prune"
	"github.com/apx-runtimes/apx/host/internal/service"
)

type sessionRemoveCmd struct {
	sessionArgs
	Force bool `short:"f" help:"Also delete a worktree whose change was never applied."`
	jsonFlag
}

func (sessionRemoveCmd) Help() string {
	return "It deletes each one's attempts, raw files and worktree, but not its follow-ups. It exits 1 if any is kept." + example("apx session rm last")
}

func (cmd *sessionRemoveCmd) Run(a *app) error {
	ctx, stop := interruptible()
	defer stop()
	records, err := cmd.findAll(ctx, a)
	if err != nil {
		return err
	}
	removed, kept, removeErr := prune.Remove(ctx, a.service, records, cmd.Force)
	if err := printSessions(a, removed, cmd.JSON, false, "Nothing was deleted."); err != nil {
		return err
	}
	if len(removed) > 0 {
		a.say("Deleted %d.", len(removed))
	}
	if removeErr == nil && kept {
		return exitStatus(fault.ExitFailed)
	}
	return removeErr
}

type sessionPruneCmd struct {
	sessionFilter
	OlderThan home.Age `required:"" placeholder:"30d" help:"Delete the sessions that ended longer ago than this."`
	Force     bool     `help:"Also delete worktrees whose changes were never applied."`
	DryRun    bool     `help:"List them, and delete nothing."`
	jsonFlag
}

func (sessionPruneCmd) Help() string {
	return "It never deletes a session that is running or that a chat is waiting for. Without --force, it keeps unapplied work and the sessions of open pull requests." +
		example("apx session prune --older-than 30d --dry-run")
}

// Validate refuses an empty filter, which is what an unset shell variable gives, and which would select everything.
func (cmd *sessionPruneCmd) Validate(parsed *kong.Context) error {
	if slices.Contains(parsed.Args, "") || slices.ContainsFunc(parsed.Args, func(arg string) bool { return strings.HasSuffix(arg, "=") }) {
		return errors.New("a filter is empty; give it a value or leave it out")
	}
	return nil
}

func (cmd *sessionPruneCmd) Run(a *app, filter service.Filter) error {
	ctx, stop := interruptible()
	defer stop()
	pruning := prune.Selection{Filter: filter, Before: time.Now().Add(-cmd.OlderThan.Duration), DryRun: cmd.DryRun, Force: cmd.Force}
	pruned, pruneErr := prune.Old(ctx, a.service, pruning)
	count := len(pruned.Records) + len(pruned.Worktrees)
	if pruneErr != nil && count == 0 {
		return pruneErr
	}
	empty := "Nothing to delete."
	if count > 0 {
		empty = "No session is old enough."
	}
	if err := printSessions(a, pruned.Records, cmd.JSON, cmd.All, empty); err != nil || count == 0 {
		return err
	}
	for _, folder := range pruned.Worktrees {
		a.say("A worktree with no session: %s", home.Abbreviate(folder))
	}
	if cmd.DryRun {
		a.say("Would delete %d; leave out --dry-run to do so.", count)
	} else {
		a.say("Deleted %d.", count)
	}
	return pruneErr
}
