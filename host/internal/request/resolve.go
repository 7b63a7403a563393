package request

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/adapter"
	"github.com/apx-runtimes/apx/host/internal/run/plan"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/wire"
)

const maxDepth = 8

// Resolver resolves the requests of one apx home.
type Resolver struct {
	plan.Planner
	Warn func(string)
}

// Resolve turns a request into a spec, and refuses what can be refused without asking git or a runtime's plugin.
// past is how the chain stands that the request goes on from, if any.
func (v Resolver) Resolve(ctx context.Context, req Request, past run.Chain) (run.Spec, error) {
	spec, err := v.resolve(ctx, req, past, true)
	// A retry has its first attempt's.
	if err == nil && strings.TrimSpace(req.Prompt) == "" && !req.Again {
		return run.Spec{}, fault.Usage.Errorf("the prompt is empty; say what the runtime should do")
	}
	return spec, err
}

// ResolveSetting is Resolve for what needs no prompt and no check.
func (v Resolver) ResolveSetting(ctx context.Context, req Request, past run.Chain) (run.Spec, error) {
	return v.resolve(ctx, req, past, false)
}

func (v Resolver) resolve(ctx context.Context, req Request, past run.Chain, isChecked bool) (spec run.Spec, err error) {
	err = cmp.Or(req.checkShape(), req.Caller.authorize(req.Args))
	if err == nil && req.Files == nil {
		err = req.Load(req.open)
	}
	if err == nil && req.Again {
		err = v.recall(ctx, &req, past)
	} else if err == nil && req.From != nil && req.Sent == nil && isChecked {
		err = v.inheritCheck(&req, past.Record)
	}
	if err == nil {
		spec, err = req.draft()
	}
	if err != nil {
		return run.Spec{}, err
	}
	if req.From == nil {
		err = v.placeNew(ctx, &spec, req)
	} else {
		err = v.placeAfter(ctx, &spec, req, past.Record)
	}
	switch {
	case err != nil:
	case req.Sent != nil:
		err = req.takeSent(&spec)
	default:
		err = cmp.Or(v.addTask(&spec, req), req.addOptions(&spec), v.addSandbox(&spec, req))
	}
	if err != nil {
		return run.Spec{}, err
	}
	spec.OnlyCheck = spec.Check != "" && (req.onlyCheck || req.correctsCommands(spec))
	err = cmp.Or(checkJob(&spec.Job), holdCommandsTo(req.Caller, &spec), v.validate(spec, req.From != nil && v.Store.WorksInCopy(*req.From)))
	return spec, err
}

// draft has what the request tells with no look at the disk.
func (r Request) draft() (run.Spec, error) {
	var level home.Permission
	var timeout, wait home.Duration
	err := cmp.Or(parse("permission", string(r.Permission), &level), parse("timeout", string(r.Timeout), &timeout), parse("wait_for_quota", string(r.WaitForQuota), &wait))
	return run.Spec{
		Job: run.Job{
			Prompt: wire.Text(r.Prompt), Permission: level.Level, Timeout: timeout.Duration, Args: r.RuntimeArg,
			Ceiling: r.Ceiling.Lowest(r.Caller.ceiling()), AnswerCeiling: r.Caller.ceiling(),
		},
		UUID:             cmp.Or(r.UUID, uuid.NewString()),
		Runtime:          r.Runtime,
		WaitForQuota:     wait.Duration,
		Background:       r.Background,
		Batch:            r.Batch,
		Again:            r.Again,
		Depth:            r.Caller.Limits.Depth + 1,
		Inside:           r.Caller.Inside,
		CommandsNeedFull: !r.Caller.May(KeepLimits),
		Warnings:         r.Warnings,
	}, err
}

func (v Resolver) placeNew(ctx context.Context, spec *run.Spec, req Request) error {
	if req.Pool != "" { // What goes on from a run stays in its pool.
		named, err := pool.Named(v.Store.Home, string(req.Pool))
		if err != nil {
			return err
		}
		spec.Pool = named.Name
	}
	spec.Project, spec.Worktree = req.Project, req.WantsWorktree()
	spec.Dir = cmp.Or(req.Dir(), Workspace(v.Store.Home, req.Project))
	spec.DirProject = req.Project.OtherRootAt(spec.Dir)
	if req.Agent != "" {
		if err := v.giveTo(ctx, req.Agent, spec); err != nil {
			return err
		}
	}
	if spec.Runtime == "" {
		settings, err := v.Store.Home.Settings()
		if err != nil {
			return err
		}
		spec.Runtime = settings.DefaultRuntime
	}
	return nil
}

// Workspace is where a run works that has no folder: one outside any project, from a daemon. It need not exist yet.
func Workspace(h home.Home, project apc.Project) string {
	return h.Path("projects", project.ID, "workspace")
}

func (v Resolver) placeAfter(ctx context.Context, spec *run.Spec, req Request, latest session.Record) error {
	parent, err := v.Store.LastTurn(latest)
	if err != nil {
		return err
	}
	spec.Pool, spec.InheritsWorktree = parent.Pool, v.Store.WorksInCopy(parent)
	if req.Worktree != nil && *req.Worktree && !v.Store.WorksInCopy(parent) {
		return fault.Usage.Errorf("%s ran in your own files, and so does whatever goes on from it; for a worktree, start a new run", parent.Name())
	}
	journal, err := v.Store.JournalOf(parent)
	if err != nil {
		return err
	}
	spec.Project, err = apc.Recall(v.Store.Home, parent.ProjectID(), journal.Project, parent.Cwd)
	if err != nil {
		return err
	}
	spec.DirProject = journal.DirProject
	spec.Parent = parent.Path
	spec.Agent = parent.Agent
	spec.Dir = cmp.Or(parent.Cwd, spec.Project.Root)
	spec.Name = parent.Title
	spec.Labels = parent.Labels
	if !req.Caller.May(KeepLimits) {
		spec.Ceiling = run.Ceiling{Level: parent.Permission, Source: "that session"}.Lowest(spec.Ceiling)
	} else {
		spec.Inherited = parent.Permission
	}
	if err := v.chooseAgentAfter(ctx, parent, strings.ToLower(req.Agent), spec); err != nil {
		return err
	}
	spec.KeepsRuntime = spec.Runtime == ""
	spec.Runtime = cmp.Or(spec.Runtime, parent.Runtime)
	if parent.Format == 0 {
		return nil
	}
	spec.Options, err = adapter.OptionsOf(session.Dir(v.Store.Home, parent.ID))
	return err
}

// validate does not look for the folder of a worktree, which is made again if it is missing.
func (v Resolver) validate(spec run.Spec, isInWorktree bool) error {
	runtimes := run.SplitRuntimes(spec.Runtime)
	if len(runtimes) == 0 {
		return v.missingRuntime(spec.Project)
	}
	if len(runtimes) > 1 && len(spec.Args) > 0 {
		return fault.Usage.Errorf("--runtime-arg would go to every runtime of the list; set args for each in %s", home.Abbreviate(v.Store.Home.SettingsPath()))
	}
	if spec.Depth > maxDepth {
		return fault.Usage.Errorf("this run would be inside %d others, and the limit is %d deep; an agent may be calling itself", spec.Depth-1, maxDepth)
	}
	if info, err := os.Stat(spec.Dir); !isInWorktree && spec.Dir != Workspace(v.Store.Home, spec.Project) && (err != nil || !info.IsDir()) {
		return fault.Usage.Errorf("%s is not a folder, so nothing can run there", spec.Dir)
	}
	for _, text := range append([]string{spec.Dir, string(v.Store.Home), spec.Check, spec.Setup}, slices.Concat(spec.Args, spec.Origin.Copy)...) {
		if !utf8.ValidString(text) {
			return fault.Usage.Errorf("%q is not valid UTF-8, which plugins need; rename it", text)
		}
	}
	return nil
}

func (v Resolver) missingRuntime(project apc.Project) error {
	catalog, err := plugin.Load(v.Store.Home, v.Log, project.Root)
	if err != nil {
		return err
	}
	return fault.Usage.Errorf("no runtime is named; say which runtime with --runtime (runtimes: %s), or set default_runtime in %s",
		fault.Choices(catalog.RuntimeNames()), home.Abbreviate(v.Store.Home.SettingsPath()))
}
