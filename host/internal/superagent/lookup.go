package superagent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/wire"
)

// The tools that only read.

func (s Scope) listProjects(context.Context, struct{}) (any, error) { return s.projects() }

type projectArgument struct {
	Project home.Loose `json:"project,omitempty" jsonschema:"A registered project's name, number or path. By default, the current one."`
}

func (s Scope) listAgents(_ context.Context, in projectArgument) (any, error) {
	project, err := s.ProjectNamed(string(in.Project))
	if err != nil {
		return nil, err
	}
	agents, _ := project.Agents(s.Service.Home)
	listed := []map[string]string{}
	for _, agent := range agents {
		listed = append(listed, map[string]string{"agent": agent.Slug, "role": agent.Role, "description": plain.Line(agent.Description, 500)})
	}
	return listed, nil
}

func (s Scope) listRuntimes(ctx context.Context, _ struct{}) (any, error) {
	catalog, err := s.Service.Catalog(s.Project.Root)
	if err != nil {
		return nil, err
	}
	probes, err := catalog.Detect(ctx, false)
	return slices.DeleteFunc(probes, func(p plugin.Probe) bool { return p.Category != "runtime" }), err
}

// SessionFilter selects sessions for Recent.
type SessionFilter struct {
	Project home.Loose `json:"project,omitempty" jsonschema:"Only this project's."`
	Agent   string     `json:"agent,omitempty" jsonschema:"Only this agent's."`
	Status  string     `json:"status,omitempty" jsonschema:"Only those that are running, completed, failed, timed_out, cancelled or interrupted."`
	Outcome string     `json:"outcome,omitempty" jsonschema:"Only the runs with this outcome: passed, done, unchanged, needs_review, unchecked, check_failed, blocked, or a status."`
	Limit   int        `json:"limit,omitempty" jsonschema:"How many: 10 by default, and 50 at most."`
}

// Recent lists the newest sessions of the projects in scope.
func (s Scope) Recent(ctx context.Context, in SessionFilter) ([]session.Record, error) {
	projects, err := s.projectsNamed(string(in.Project))
	if err != nil {
		return nil, err
	}
	limit := min(max(cmp.Or(in.Limit, 10), 1), 50)
	var records []session.Record
	for _, project := range projects {
		newest, err := s.Service.List(ctx, service.Filter{Project: project, Agent: in.Agent, Status: in.Status, Outcome: in.Outcome}, limit)
		if fault.KindOf(err) == fault.NotFound && len(projects) > 1 { // the agent may be another project's
			continue
		}
		if err != nil {
			return nil, err
		}
		records = append(records, newest...)
	}
	slices.SortFunc(records, func(a, b session.Record) int {
		return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(a.Path, b.Path))
	})
	records = slices.CompactFunc(records, func(a, b session.Record) bool { return a.Path == b.Path }) // clones share a store
	return records[:min(len(records), limit)], nil
}

// projectsNamed returns the one project that ref names, or all in scope if it is empty.
func (s Scope) projectsNamed(ref string) ([]apc.Project, error) {
	if ref == "" {
		return s.projects()
	}
	project, err := s.ProjectNamed(ref)
	return []apc.Project{project}, err
}

func (s Scope) listSessions(ctx context.Context, in SessionFilter) (any, error) {
	records, err := s.Recent(ctx, in)
	listed := []map[string]any{}
	for _, r := range records {
		entry := map[string]any{
			"apc_session": r.Name(), "name": r.Subject(100), "runtime": r.Runtime, "agent": r.Agent, "status": r.Status, "started": r.Started, "cwd": r.Cwd,
			"result": plain.Line(cmp.Or(r.Result, r.Error), 200),
		}
		addTaskFacts(entry, r)
		if r.FailedCheck() {
			entry["error"] = plain.Line(run.Fault(r), 200)
			entry["check_output"] = s.endOfCheck(ctx, r)
		}
		listed = append(listed, entry)
	}
	return listed, err
}

// endOfCheck is the little of a check's output that a list has room for. A listed record has none of it.
func (s Scope) endOfCheck(ctx context.Context, listed session.Record) string {
	const most = 300
	r, err := s.Service.Get(ctx, listed.ID, "")
	if err != nil {
		return "it cannot be read: " + err.Error()
	}
	return strings.ToValidUTF8(r.CheckOutput[max(0, len(r.CheckOutput)-most):], "")
}

type sessionArgument struct {
	Session string `json:"session" jsonschema:"The session's id, as in apc_session."`
}

type sessionPage struct {
	sessionArgument
	Offset int `json:"offset,omitempty" jsonschema:"Where to go on reading a reply that was truncated."`
}

func (s Scope) getSession(ctx context.Context, in sessionPage) (any, error) {
	chain, err := s.Chain(ctx, in.Session)
	if err != nil {
		return nil, err
	}
	r := chain.Record
	offset := min(max(in.Offset, 0), len(r.Output))
	chain.Record.Output = r.Output[offset:]
	result := resultOf(chain)
	result["prompt"] = wire.Clip(r.Prompt, 2000)
	if len(r.Output) > offset+maxOutput {
		result["next_step"] = fmt.Sprintf("get_session with offset %d has more of the reply", offset+maxOutput)
	}
	return result, nil
}
