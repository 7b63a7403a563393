package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// sessionFilter is for the commands that act on many sessions.
type sessionFilter struct {
	Of      string `arg:"" optional:"" name:"agent" help:"Only this agent's sessions."`
	Agent   string `short:"a" placeholder:"SLUG" help:"The same, as a flag."`
	Runtime string `short:"r" placeholder:"ID" help:"Only those on this runtime."`
	Status  string `placeholder:"STATUS" help:"Only those that are running, completed, failed, timed_out, cancelled or interrupted."`
	projectFlag
	All bool `aliases:"all-projects" help:"Take in every project."`
}

func (f sessionFilter) filter(a *app) (service.Filter, error) {
	project, err := f.project(a)
	if err != nil {
		return service.Filter{}, err
	}
	return service.Filter{Project: project, AllProjects: f.All, Agent: cmp.Or(f.Agent, f.Of), Runtime: f.Runtime, Status: f.Status}, nil
}

// recentFilter is a sessionFilter with an age.
type recentFilter struct {
	sessionFilter
	Since home.Age `placeholder:"2h|7d" help:"Only those that started within this time."`
}

func (f recentFilter) filter(a *app) (service.Filter, error) {
	filter, err := f.sessionFilter.filter(a)
	if f.Since.Duration > 0 {
		filter.Since = time.Now().Add(-f.Since.Duration)
	}
	return filter, err
}

type sessionListCmd struct {
	recentFilter
	Last uint `short:"n" aliases:"limit" default:"20" placeholder:"N" help:"How many to list, 20 by default; 0 lists all."`
	jsonFlag
}

func (sessionListCmd) Help() string {
	return example("apx session list reviewer --last 5", "apx session list --all --status failed --since 2d")
}

func (cmd *sessionListCmd) Run(a *app) error {
	filter, err := cmd.filter(a)
	if err != nil {
		return err
	}
	debug.SetGCPercent(400) // the names of all the records stay live, so a collection would free little
	records, err := a.service.List(context.Background(), filter, int(cmd.Last))
	if err != nil {
		return err
	}
	if cmd.JSON {
		if err := session.LoadBodies(records); err != nil {
			return err
		}
	}
	return printSessions(a, records, cmd.JSON, cmd.All, "No sessions.")
}

func printSessions(a *app, records []session.Record, asJSON, withProject bool, empty string) error {
	header := []string{"ID", "NAME", "STARTED", "AGENT", "RUNTIME", "STATUS", "TIME", "RESULT"}
	var names map[string]string
	if withProject {
		header = slices.Insert(header, 3, "PROJECT")
		names = apc.Names(a.home)
	}
	return printList(a.console, asJSON, records, empty, header, func(r session.Record) []string {
		row := []string{
			r.Name(), r.Subject(40), r.Started.Local().Format("2006-01-02 15:04"), r.Agent, r.Runtime, string(r.Status), elapsed(r),
			plain.Line(cmp.Or(r.Result, r.Error), 60),
		}
		if withProject {
			row = slices.Insert(row, 3, cmp.Or(names[r.ProjectID()], r.ProjectID()))
		}
		return row
	})
}

type sessionPruneCmd struct {
	sessionFilter
	OlderThan home.Age `required:"" placeholder:"30d" help:"Delete the sessions that ended longer ago than this."`
	Force     bool     `help:"Also delete worktrees whose changes were never applied."`
	DryRun    bool     `help:"List them, and delete nothing."`
	jsonFlag
}

func (sessionPruneCmd) Help() string {
	return "It never deletes a session that is running or that a chat is waiting for." + example("apx session prune --older-than 30d --dry-run")
}

// Validate refuses an empty filter, which is what an unset shell variable gives, and which would select everything.
func (cmd *sessionPruneCmd) Validate(parsed *kong.Context) error {
	if slices.Contains(parsed.Args, "") || slices.ContainsFunc(parsed.Args, func(arg string) bool { return strings.HasSuffix(arg, "=") }) {
		return errors.New("a filter is empty; give it a value or leave it out")
	}
	return nil
}

func (cmd *sessionPruneCmd) Run(a *app) error {
	filter, err := cmd.filter(a)
	if err != nil {
		return err
	}
	ctx, stop := interruptible()
	defer stop()
	pruning := service.Pruning{Filter: filter, Before: time.Now().Add(-cmd.OlderThan.Duration), DryRun: cmd.DryRun, Force: cmd.Force}
	pruned, pruneErr := a.service.Prune(ctx, pruning)
	if pruneErr != nil && len(pruned) == 0 {
		return pruneErr
	}
	if err := printSessions(a, pruned, cmd.JSON, cmd.All, "Nothing to delete."); err != nil || len(pruned) == 0 {
		return err
	}
	if cmd.DryRun {
		a.say("Would delete %d; leave out --dry-run to do so.", len(pruned))
	} else {
		a.say("Deleted %d.", len(pruned))
	}
	return pruneErr
}

type usageCmd struct {
	recentFilter
	By string `enum:"runtime,agent,day" default:"runtime" help:"Group by runtime, agent or day."`
	jsonFlag
}

func (usageCmd) Help() string { return example("apx usage --by day --since 7d --all") }

func (cmd *usageCmd) Run(a *app) error {
	filter, err := cmd.filter(a)
	if err != nil {
		return err
	}
	ledger, err := a.service.Usage(context.Background(), filter)
	if err != nil {
		return err
	}
	groups := ledger.By(cmd.By)
	if len(groups) > 1 && !cmd.JSON {
		groups = append(groups, ledger.By("total")...)
	}
	return printList(a.console, cmd.JSON, groups, "No runs.", []string{strings.ToUpper(cmd.By), "RUNS", "TOKENS IN", "TOKENS OUT", "COST"}, func(u session.Usage) []string {
		partly := func(sum string, without int) string {
			if without == 0 || without == u.Runs {
				return sum
			}
			return fmt.Sprintf("%s + %d unknown", sum, without)
		}
		return []string{
			cmp.Or(u.Group, "(none)"), strconv.Itoa(u.Runs),
			partly(number(u.InputTokens), u.RunsWithoutTokens), partly(number(u.OutputTokens), u.RunsWithoutTokens), partly(dollars(u.CostUSD), u.RunsWithoutCost),
		}
	})
}
