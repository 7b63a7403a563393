package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/session"
)

type sessionCmd struct {
	List sessionListCmd `cmd:"" aliases:"ls" help:"List sessions, newest first."`
	Get  sessionGetCmd  `cmd:"" aliases:"show" help:"Show one session."`
}

// sessionArg is for the commands that act on one session.
type sessionArg struct {
	ID string `arg:"" help:"The session: its id or the start of it, its native id, its file's name, or 'last'."`
	projectFlag
}

func (arg sessionArg) find(a *app) (session.Record, error) {
	project, err := arg.project(a)
	if err != nil && !session.IsID(arg.ID) { // an id needs no project
		return session.Record{}, err
	}
	return a.store().Find(arg.ID, project.ID)
}

// sessionFilter is for the commands that act on many sessions.
type sessionFilter struct {
	Agent string `arg:"" optional:"" help:"Only this agent's sessions."`
	projectFlag
	All bool `aliases:"all-projects" help:"Take in every project."`
}

func (f sessionFilter) query(a *app) (session.Query, error) {
	project, err := f.project(a)
	if err != nil {
		return session.Query{}, err
	}
	q := session.Query{Project: project.ID, Agent: strings.ToLower(f.Agent)}
	if f.All {
		q.Project = ""
	}
	// An agent that has been deleted keeps its sessions.
	if f.Agent != "" && !a.store().HasAgent(q) {
		if _, err := project.Agent(a.home, f.Agent); fault.KindOf(err) == fault.NotFound {
			return q, err
		}
	}
	return q, nil
}

type sessionListCmd struct {
	sessionFilter
	Last uint `short:"n" aliases:"limit" default:"20" placeholder:"N" help:"How many to list; 0 lists all."`
	jsonFlag
}

func (sessionListCmd) Help() string { return example("apx session list reviewer --last 5") }

func (cmd *sessionListCmd) Run(a *app) error {
	q, err := cmd.query(a)
	if err != nil {
		return err
	}
	records := a.store().List(q, int(cmd.Last))
	if cmd.JSON {
		session.LoadBodies(records)
	}
	return printList(a.console, cmd.JSON, records, "No sessions.",
		[]string{"ID", "STARTED", "AGENT", "RUNTIME", "STATUS", "TIME", "RESULT"}, func(r session.Record) []string {
			return []string{
				r.Name(), r.Started.Local().Format("2006-01-02 15:04"), r.Agent, r.Runtime, string(r.Status), elapsed(r), plain.Line(cmp.Or(r.Result, r.Error), 60),
			}
		})
}

type sessionGetCmd struct {
	sessionArg
	jsonFlag
}

func (sessionGetCmd) Help() string { return example("apx session get last") }

func (cmd *sessionGetCmd) Run(a *app) error {
	r, err := cmd.find(a)
	if err != nil {
		return err
	}
	if cmd.JSON {
		return a.printJSON(r)
	}
	printRecord(a, r)
	return nil
}

func printRecord(a *app, r session.Record) {
	var tokens, cost, parent string
	if r.InputTokens != nil || r.OutputTokens != nil {
		tokens = number(r.InputTokens) + " in, " + number(r.OutputTokens) + " out"
	}
	if r.CostUSD != nil {
		cost = dollars(r.CostUSD)
	}
	if r.Parent != "" {
		parent = fmt.Sprintf("%s (%s)", r.Parent, r.Relation)
	}
	status := standing(r)
	if r.ExitCode != nil {
		status += fmt.Sprintf(", exit %d", *r.ExitCode)
	}
	a.printFields("id", r.Name(), "agent", r.Agent, "runtime", r.Runtime, "status", status, "error", r.Error, "result", r.Result,
		"started", r.Started.Local().Format("2006-01-02 15:04:05 MST"), "time", elapsed(r), "cwd", home.Abbreviate(r.Cwd),
		"permission", string(r.Permission), "denied", strings.Join(r.Denied, "\n"), "tokens", tokens, "cost", cost, "parent", parent,
		"native id", r.SessionID, "transcript", home.Abbreviate(r.TranscriptPath), "plugin", strings.TrimSpace(r.Plugin+" "+r.PluginVersion),
		"record", home.Abbreviate(r.Path))
	if r.Prompt != "" {
		a.printText("\n## Prompt\n\n> " + strings.ReplaceAll(strings.TrimSpace(r.Prompt), "\n", "\n> "))
	}
	if r.Output != "" {
		a.printText("\n## Reply\n\n" + r.Output)
	}
}

func elapsed(r session.Record) string {
	if r.Completed == nil && r.Status != session.Running {
		return ""
	}
	took := cmp.Or(r.Completed, new(time.Now())).Sub(r.Started)
	if took < 10*time.Second {
		return fmt.Sprintf("%.1fs", took.Seconds())
	}
	return took.Round(time.Second).String()
}

func number(n *int64) string {
	if n == nil {
		return "unknown"
	}
	return strconv.FormatInt(*n, 10)
}

func dollars(amount *float64) string {
	if amount == nil {
		return "unknown"
	}
	return fmt.Sprintf("$%.4f", *amount)
}
