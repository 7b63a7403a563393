package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// sessionFilter is for the commands that act on many sessions.
type sessionFilter struct {
	Of      string   `arg:"" optional:"" name:"agent" help:"Only this agent's sessions."`
	Agent   string   `short:"a" placeholder:"SLUG" help:"The same, as a flag."`
	Runtime string   `short:"r" placeholder:"ID" help:"Only those on this runtime."`
	Status  string   `placeholder:"STATUS" help:"Only those that are running, completed, failed, timed_out, cancelled or interrupted."`
	Label   []string `sep:"none" placeholder:"KEY[=VALUE]" help:"Only those with this label. Repeat it for more."`
	Refresh bool     `help:"Look at every record again, as after an edit in place."`
	projectFlag
	All bool `aliases:"all-projects" help:"Take in every project."`
}

func (f sessionFilter) ProvideFilter(a *app) (service.Filter, error) {
	project, err := f.project(a)
	if err != nil {
		return service.Filter{}, err
	}
	return service.Filter{
		Project: project, AllProjects: f.All, Agent: cmp.Or(f.Agent, f.Of), Runtime: f.Runtime, Status: f.Status,
		Labels: f.Label, Refresh: f.Refresh,
	}, nil
}

// searchFilter is a sessionFilter for the commands that only read.
type searchFilter struct {
	sessionFilter
	Since home.Moment `placeholder:"7d|DATE" help:"Only those that started within this time, or on this date (2026-03-31) or later."`
	Until home.Moment `placeholder:"7d|DATE" help:"Only those that started before that time, or on this date or earlier."`
	Grep  string      `type:"verbatim" placeholder:"TEXT" help:"Only those with this text in the name, batch, task, prompt, reply, result or error, in any letter case, or whose id starts with it."`
	File  string      `placeholder:"PATH" help:"Only those that changed this file, or a file in this folder. Its name alone will do."`
}

func (f searchFilter) ProvideFilter(a *app) (service.Filter, error) {
	filter, err := f.sessionFilter.ProvideFilter(a)
	filter.Since = f.Since.Start
	filter.Until = f.Until.End
	filter.Grep = f.Grep
	cwd, _ := os.Getwd() // Without one, a dot is the root.
	filter.File = service.FileFrom(cwd, f.File)
	return filter, err
}

type sessionListCmd struct {
	searchFilter
	Outcome string `placeholder:"WORD" help:"Only the runs with this outcome, each by its last attempt: passed, done, unchanged, needs_review, unchecked, check_failed, blocked, or a status. Put commas between several."`
	Last    uint   `short:"n" aliases:"limit" default:"20" placeholder:"N" help:"How many to list, 20 by default; 0 lists all."`
	jsonFlag
}

func (sessionListCmd) Help() string {
	return example("apx session list reviewer --last 5", "apx session list --all --status failed --since 2d",
		"apx session list --file parser.go --since 2026-03-01 --until 2026-03-31")
}

func (cmd *sessionListCmd) Run(a *app, filter service.Filter) error {
	debug.SetGCPercent(400) // the names of all the records stay live, so a collection would free little
	filter.Outcome = cmd.Outcome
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
	header := []string{"ID", "NAME", "STARTED", "AGENT", "RUNTIME", "STATUS", "OUTCOME", "TIME", "RESULT"}
	var names map[string]string
	if withProject {
		header = slices.Insert(header, 3, "PROJECT")
		names = apc.Names(a.home)
	}
	return printList(a.console, asJSON, records, empty, header, func(r session.Record) []string {
		row := []string{
			r.Name(), r.Subject(40), localMinute(r.Started), r.Agent, r.Runtime, string(r.Status), r.Standing(), elapsed(r),
			plain.Line(cmp.Or(r.Blocked, r.Result, r.Error), 60),
		}
		if withProject {
			row = slices.Insert(row, 3, cmp.Or(names[r.ProjectID()], r.ProjectID()))
		}
		return row
	})
}

type usageCmd struct {
	searchFilter
	By string `enum:"runtime,agent,day,model,project,label" default:"runtime" help:"Group by runtime, agent, day, model, project or label."`
	jsonFlag
}

func (usageCmd) Help() string { return example("apx usage --by day --since 7d --all") }

func (cmd *usageCmd) Run(a *app, filter service.Filter) error {
	// One project would make one group.
	filter.AllProjects = filter.AllProjects || cmd.By == "project" && cmd.Project == ""
	ledger, err := a.service.Usage(context.Background(), filter, cmd.By == "label")
	if err != nil {
		return err
	}
	groups := ledger.By(cmd.By)
	if cmd.By == "project" {
		names := apc.Names(a.home)
		for i, u := range groups {
			groups[i].Group = cmp.Or(names[u.Group], u.Group)
		}
	}
	if len(groups) > 1 && !cmd.JSON {
		groups = append(groups, ledger.By("total")...)
	}
	return printList(a.console, cmd.JSON, groups, "No runs.", []string{strings.ToUpper(cmd.By), "RUNS", "TOKENS IN", "TOKENS OUT", "COST"}, func(u session.Usage) []string {
		return []string{
			cmp.Or(u.Group, "(none)"), runCount(u),
			partly(number(u.InputTokens), u.RunsWithoutTokens, u.Attempts), partly(number(u.OutputTokens), u.RunsWithoutTokens, u.Attempts), partly(dollars(u.CostUSD), u.RunsWithoutCost, u.Attempts),
		}
	})
}

// runCount also has the attempts where they differ, since the sums beside it are of those.
func runCount(u session.Usage) string {
	switch u.Attempts {
	case u.Runs:
		return strconv.Itoa(u.Runs)
	case 1:
		return fmt.Sprintf("%d (1 attempt)", u.Runs)
	}
	return fmt.Sprintf("%d (%d attempts)", u.Runs, u.Attempts)
}
