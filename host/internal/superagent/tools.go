package superagent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/engine"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/wire"
)

// Tool is something that a model can ask apx to do.
type Tool struct {
	engine.Tool
	// Acts tells that it starts or stops a run.
	Acts bool
	Call func(context.Context, Scope, json.RawMessage) (any, error)
}

// parameter is one property of a tool's arguments.
type parameter struct {
	name, kind, description string
	required                bool
}

func tool[Arguments any](name, description string, acts bool, call func(Scope, context.Context, Arguments) (any, error), parameters ...parameter) Tool {
	properties, required := map[string]any{}, []string{}
	for _, p := range parameters {
		properties[p.name] = map[string]any{"type": p.kind, "description": p.description}
		if p.required {
			required = append(required, p.name)
		}
	}
	schema := map[string]any{"type": "object", "properties": properties, "required": required}
	return Tool{Tool: engine.Tool{Name: name, Description: description, Schema: schema}, Acts: acts,
		Call: func(ctx context.Context, s Scope, raw json.RawMessage) (any, error) {
			var arguments Arguments
			decoder := json.NewDecoder(bytes.NewReader(raw))
			decoder.DisallowUnknownFields()
			if err := decoder.Decode(&arguments); err != nil && len(raw) > 0 {
				return nil, fault.Usage.Errorf("the arguments do not fit the schema of %s: %w", name, err)
			}
			return call(s, ctx, arguments)
		}}
}

// Tools lists them all.
func Tools() []Tool {
	project := parameter{"project", "string", "A registered project's name, number or path. By default, the current one.", false}
	id := parameter{"session", "string", "The session's id, as in apc_session.", true}
	prompt := parameter{"prompt", "string", "The whole task. The runtime sees nothing of this conversation.", true}
	timeout := parameter{"timeout_s", "integer", "Seconds until it is stopped: 300 by default, or 3600 in the background.", false}
	background := parameter{"background", "boolean", "False waits for the result. True returns at once, in a chat that can be sent the result later, where it is the default.", false}
	return []Tool{
		tool("call_runtime", "Run a task on a coding CLI, which can read and change a project's files.", true, Scope.callRuntime,
			parameter{"runtime", "string", "The runtime's id, from list_runtimes. With several, as a,b, the next takes over if one is missing, logged out or out of quota.", true}, prompt, project,
			parameter{"agent", "string", "One of the project's agents, whose instructions the runtime gets.", false},
			parameter{"cwd", "string", "A folder inside the project. By default, its root.", false},
			parameter{"permission", "string", "read-only or edit, to allow less than the configuration does.", false}, timeout, background),
		tool("send_to_session", "Send a follow-up to a session that has ended. The runtime remembers that session.", true, Scope.sendToSession, id,
			parameter{"prompt", "string", "What to do next.", true},
			parameter{"runtime", "string", "Another runtime to hand the session to, which gets a brief of it.", false}, timeout, background),
		tool("cancel_session", "Stop a session that is running.", true, Scope.cancelSession, id),
		tool("get_session", "Read a session's status, prompt and reply.", false, Scope.getSession, id,
			parameter{"offset", "integer", "Where to go on reading a reply that was truncated.", false}),
		tool("list_sessions", "List the newest sessions.", false, Scope.listSessions,
			parameter{"project", "string", "Only this project's.", false}, parameter{"agent", "string", "Only this agent's.", false},
			parameter{"status", "string", "Only those that are running, completed, failed, timed_out, cancelled or interrupted.", false},
			parameter{"limit", "integer", "How many: 10 by default, and 50 at most.", false}),
		tool("list_projects", "List the projects that runs can be in.", false, Scope.listProjects),
		tool("list_agents", "List a project's agents.", false, Scope.listAgents, project),
		tool("list_runtimes", "List the coding CLIs, and whether each is installed.", false, Scope.listRuntimes),
	}
}

func (s Scope) listProjects(context.Context, struct{}) (any, error) { return s.projects() }

func (s Scope) listAgents(_ context.Context, in struct{ Project home.Loose }) (any, error) {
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
	return slices.DeleteFunc(catalog.Detect(ctx, false), func(p plugin.Probe) bool { return p.Category != "runtime" }), nil
}

// SessionFilter selects sessions for Recent.
type SessionFilter struct {
	Project       home.Loose
	Agent, Status string
	Limit         int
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
		newest, err := s.Service.List(ctx, service.Filter{Project: project, Agent: in.Agent, Status: in.Status}, limit)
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
		listed = append(listed, map[string]any{
			"apc_session": r.Name(), "runtime": r.Runtime, "agent": r.Agent, "status": r.Status, "started": r.Started, "cwd": r.Cwd,
			"result": plain.Line(cmp.Or(r.Result, r.Error), 200),
		})
	}
	return listed, err
}

func (s Scope) getSession(ctx context.Context, in struct {
	Session string
	Offset  int
}) (any, error) {
	r, err := s.Find(ctx, in.Session)
	if err != nil {
		return nil, err
	}
	outcome, err := s.Service.Outcome(ctx, r)
	if err != nil {
		return nil, err
	}
	r = outcome.Record
	offset := min(max(in.Offset, 0), len(r.Output))
	outcome.Record.Output = r.Output[offset:]
	result := resultOf(outcome)
	result["prompt"] = wire.Clip(r.Prompt, 2000)
	if len(r.Output) > offset+maxOutput {
		result["next_step"] = fmt.Sprintf("get_session with offset %d has more of the reply", offset+maxOutput)
	}
	return result, nil
}

func (s Scope) cancelSession(ctx context.Context, in struct{ Session string }) (any, error) {
	r, err := s.Find(ctx, in.Session)
	if err != nil {
		return nil, err
	}
	outcome, _, err := s.Service.Cancel(ctx, r)
	return map[string]any{"apc_session": r.Name(), "status": outcome.Record.Status}, err
}
