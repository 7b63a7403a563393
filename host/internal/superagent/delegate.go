package superagent

// The tools that start or stop a run.

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Task is the arguments of call_runtime.
type Task struct {
	Prompt string `json:"prompt" jsonschema:"The whole task. The runtime sees nothing of this conversation."`
	placeArguments
	worktreeArguments
	checkArguments
	timing
	optionArguments
}

// optionArguments are the run options, which a model takes as they are.
type optionArguments struct {
	request.ModelChoice
	request.Options
	request.Naming
}

// addTo reads no file outside root.
func (a optionArguments) addTo(req *request.Request, root string) error {
	req.ModelChoice, req.Options, req.Naming = a.ModelChoice, a.Options, a.Naming
	return req.Load(func(path string) (io.ReadCloser, error) {
		inside, err := confine(root, path)
		if err != nil {
			return nil, fault.Usage.Errorf("%s is not a file inside %s", path, root)
		}
		return files.Open(inside)
	})
}

// placeArguments say who works where, and how freely.
type placeArguments struct {
	Runtime string `json:"runtime,omitempty" jsonschema:"The runtime's id, from list_runtimes; by default the agent's or the user's. With several, as a,b, the next takes over if one is missing, logged out or out of quota."`
	projectArgument
	Agent      string `json:"agent,omitempty" jsonschema:"One of the project's agents, whose instructions the runtime gets."`
	Cwd        string `json:"cwd,omitempty" jsonschema:"A folder inside the project. By default, its root."`
	Permission string `json:"permission,omitempty" jsonschema:"read-only or edit, to allow less than the configuration does."`
	Sandbox    bool   `json:"sandbox,omitempty" jsonschema:"True hides the user's other files and the network from it. Use it for code or text from strangers."`
}

// sequel is the arguments of send_to_session.
type sequel struct {
	sessionArgument
	Prompt  string `json:"prompt" jsonschema:"What to do next."`
	Runtime string `json:"runtime,omitempty" jsonschema:"Another runtime to hand the session to, which gets a brief of it."`
	Agent   string `json:"agent,omitempty" jsonschema:"Another of the project's agents to hand the work to, which gets a brief too."`
	request.IfBusy
	checkArguments
	timing
	optionArguments
}

// retryArguments are those of retry_session.
type retryArguments struct {
	sessionArgument
	Runtime string `json:"runtime,omitempty" jsonschema:"Another runtime to go on with it, which gets a brief of what was done."`
	Retries *int   `json:"retries,omitempty" jsonschema:"How often to try again after this, if its check still fails. By default, as before."`
	quotaArgument
	timing
}

type timing struct {
	TimeoutSeconds float64 `json:"timeout_s,omitempty" jsonschema:"Seconds until it is stopped: 300 by default, or 3600 in the background."`
	Background     *bool   `json:"background,omitempty" jsonschema:"False waits for the result. True returns at once, in a chat that can be sent the result later, where it is the default."`
}

// runStart is the action of starting a run, within the scope and the configured permission.
type runStart struct {
	scope              Scope
	req                request.Request
	askedForBackground bool
}

// Delegate runs a task for the user, as call_runtime would.
func (s Scope) Delegate(ctx context.Context, task Task) (Started, error) {
	e, err := s.newRun(ctx, task)
	if err != nil {
		return Started{}, err
	}
	return e.start(ctx)
}

// Continue sends the user's follow-up, as send_to_session would with queue.
func (s Scope) Continue(ctx context.Context, name, prompt string) (Started, error) {
	e, err := s.followUp(ctx, sequel{sessionArgument: sessionArgument{Session: name}, Prompt: prompt, IfBusy: request.IfBusy{Queue: true}})
	if err != nil {
		return Started{}, err
	}
	return e.start(ctx)
}

func (s Scope) newRun(_ context.Context, task Task) (*runStart, error) {
	project, err := s.ProjectNamed(string(task.Project))
	if err != nil {
		return nil, err
	}
	dir, err := confine(cmp.Or(project.Root, s.Dir), task.Cwd)
	if err != nil {
		return nil, err
	}
	// As a ceiling, a level can only narrow the runtime's configured one.
	ceiling, err := request.Level(task.Permission).Ceiling("this call")
	if err != nil {
		return nil, err
	}
	req := request.Request{Project: project, Prompt: task.Prompt, Ceiling: ceiling}
	req.Agent, req.Cwd, req.Runtime = task.Agent, dir, task.Runtime
	if task.Sandbox { // false leaves it to the user's settings
		req.Sandbox = new(true)
	}
	if err := task.optionArguments.addTo(&req, cmp.Or(project.Root, s.Dir)); err != nil {
		return nil, err
	}
	task.worktreeArguments.addTo(&req)
	if err := task.checkArguments.addTo(&req); err != nil {
		return nil, err
	}
	return s.runStart(req, task.timing)
}

func (s Scope) followUp(ctx context.Context, in sequel) (*runStart, error) {
	r, err := s.findToGoOn(ctx, in.Session)
	if err != nil {
		return nil, err
	}
	req := request.Request{From: &r, Prompt: in.Prompt, IfBusy: in.IfBusy}
	req.Agent, req.Runtime = in.Agent, in.Runtime
	if err := cmp.Or(in.optionArguments.addTo(&req, r.Cwd), in.checkArguments.addTo(&req)); err != nil {
		return nil, err
	}
	return s.runStart(req, in.timing)
}

func (s Scope) retry(ctx context.Context, in retryArguments) (*runStart, error) {
	r, err := s.findToGoOn(ctx, in.Session)
	if err != nil {
		return nil, err
	}
	req := request.Request{From: &r, Again: true}
	req.Runtime = in.Runtime
	check := checkArguments{Retries: in.Retries, quotaArgument: in.quotaArgument}
	if err := check.addTo(&req); err != nil {
		return nil, err
	}
	return s.runStart(req, in.timing)
}

// findToGoOn is Find for a session whose folder must be in scope too. The user may have run it anywhere, with --cwd.
func (s Scope) findToGoOn(ctx context.Context, name string) (session.Record, error) {
	r, err := s.Find(ctx, name)
	if err != nil {
		return session.Record{}, err
	}
	dir, err := s.Service.UserDir(r)
	if err != nil {
		return session.Record{}, err
	}
	projects, err := s.projects()
	if err != nil {
		return session.Record{}, err
	}
	holdsDir := func(p apc.Project) bool {
		_, err := confine(cmp.Or(p.Root, s.Dir), dir)
		return err == nil
	}
	if !slices.ContainsFunc(projects, holdsDir) {
		return session.Record{}, fault.Usage.Errorf("%s ran in %s, which is not inside a registered project", r.Name(), dir)
	}
	return r, nil
}

func (s Scope) runStart(req request.Request, when timing) (*runStart, error) {
	services, err := s.Service.Home.Services()
	if err != nil {
		return nil, err
	}
	configured, err := request.Level(services.SuperAgent.Permission).Ceiling("super_agent.permission")
	if err != nil {
		return nil, err
	}
	req.Timeout, err = durationOf("timeout_s", when.TimeoutSeconds)
	if err != nil {
		return nil, err
	}
	req.Caller = s.Service.Caller.As(request.Model, configured)
	req.Background = s.NeverWaits || s.HasChat && *cmp.Or(when.Background, new(true))
	return &runStart{scope: s, req: req, askedForBackground: *cmp.Or(when.Background, new(false))}, nil
}

func (e *runStart) start(ctx context.Context) (Started, error) {
	return e.scope.Start(ctx, e.req, func(started run.Chain) {
		if e.scope.OnRun != nil {
			e.scope.OnRun(started)
		}
	})
}

func (e *runStart) do(ctx context.Context) (any, error) {
	started, err := e.start(ctx)
	if err != nil {
		return nil, err
	}
	return e.scope.resultOfStart(ctx, started, e.askedForBackground), nil
}

// cancellation is the action of stopping a run.
type cancellation struct {
	service service.Service
	record  session.Record
}

func (s Scope) cancellation(ctx context.Context, in sessionArgument) (cancellation, error) {
	r, err := s.Find(ctx, in.Session)
	return cancellation{service: s.Service, record: r}, err
}

func (c cancellation) do(ctx context.Context) (any, error) {
	chain, _, err := c.service.Cancel(ctx, c.record)
	result := map[string]any{"apc_session": c.record.Name(), "status": chain.Record.Status}
	addTaskFacts(result, chain.Record)
	return result, err
}
