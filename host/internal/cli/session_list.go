package cli

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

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
			r.Name(), r.Subject(40), r.Started.Local().Format("2006-01-02 15:04"), r.Agent, r.Runtime, statusInBrief(r), elapsed(r),
			plain.Line(cmp.Or(r.Result, r.Error), 60),
		}
		if withProject {
			row = slices.Insert(row, 3, cmp.Or(names[r.ProjectID()], r.ProjectID()))
		}
		return row
	})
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
