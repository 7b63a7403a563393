package request

import (
	"context"
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// giveTo makes the run an agent's.
func (v Resolver) giveTo(ctx context.Context, slug string, spec *run.Spec) error {
	agent, err := spec.Project.Agent(v.Store.Home, slug)
	if err != nil {
		return err
	}
	spec.Agent = agent.Slug
	if spec.Runtime == "" && agent.Runtime != "" {
		if err := v.takeRuntimeFrom(ctx, agent, spec); err != nil {
			return err
		}
	}
	return limitTo(agent, spec)
}

// chooseAgentAfter hands the work to the agent that is asked for, or else keeps the parent's.
func (v Resolver) chooseAgentAfter(ctx context.Context, parent session.Record, asked string, spec *run.Spec) error {
	if asked != "" && asked != parent.Agent {
		spec.NewAgent = true
		if spec.Permission == "" && spec.Inherited == sdk.ReadOnly {
			spec.Remarks = append(spec.Remarks, asked+" takes over at read-only, as "+parent.Name()+" was; pass --permission edit if it is to change files")
		}
		return v.giveTo(ctx, asked, spec)
	}
	if parent.Agent == "" {
		return nil
	}
	agent, err := spec.Project.Agent(v.Store.Home, parent.Agent)
	switch {
	case err == nil:
		return limitTo(agent, spec)
	case parent.Format == 0: // the Node APX names a stand-in where there was no agent
		spec.Agent = ""
		return nil
	case fault.KindOf(err) == fault.NotFound: // deleted since, and the native session has its prompt
		return nil
	}
	return err
}

// takeRuntimeFrom uses the agent's runtime. A repository chose it, and could pick one that is unconfined.
func (v Resolver) takeRuntimeFrom(ctx context.Context, agent apc.Agent, spec *run.Spec) error {
	if spec.Pool == "" { // or it is the workers that must have it
		if err := v.CheckRuntimes(ctx, *spec, run.SplitRuntimes(agent.Runtime)); err != nil {
			return fmt.Errorf("%s: runtime: %w", agent.Path, err)
		}
	}
	spec.Runtime = agent.Runtime
	if spec.Permission == "" {
		narrow(spec, run.Ceiling{Level: sdk.Edit, Source: "a runtime that the agent " + agent.Slug + " chose"})
	}
	return nil
}

// limitTo holds a run to its agent's permission.
func limitTo(agent apc.Agent, spec *run.Spec) error {
	if agent.Permission == "" {
		spec.AgentOnlyReads = agent.ListsOnlyReadingTools()
		return nil
	}
	if strings.Contains(agent.Permission, ":") { // agents that were written for other programs have a table here
		spec.Remarks = append(spec.Remarks, "the permission of the agent "+agent.Slug+" is a table of rules, which apx ignores; write `permission: read-only` or `edit` to limit its runs")
		return nil
	}
	var typed home.Permission
	if err := parse(agent.Path+": permission", agent.Permission, &typed); err != nil {
		return err
	}
	ceiling := run.Ceiling{Level: typed.Level, Source: "the agent " + agent.Slug}
	narrow(spec, ceiling)
	spec.AnswerCeiling = spec.AnswerCeiling.Lowest(ceiling)
	return nil
}

// narrow lowers the ceiling. A level that is only inherited gives way to it, where one that was asked for is refused.
func narrow(spec *run.Spec, ceiling run.Ceiling) {
	spec.Ceiling = spec.Ceiling.Lowest(ceiling)
	if spec.Inherited != "" && !ceiling.Allows(spec.Inherited) {
		spec.Inherited = ceiling.Level
	}
}
