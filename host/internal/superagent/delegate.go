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
	"github.com/apx-runtimes/apx/host/internal/home"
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
	service.OptionArguments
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
	Prompt    string `json:"prompt" jsonschema:"What to do next."`
	Runtime   string `json:"runtime,omitempty" jsonschema:"Another runtime to hand the session to, which gets a brief of it."`
	Agent     string `json:"agent,omitempty" jsonschema:"Another of the project's agents to hand the work to, which gets a brief too."`
	Queue     bool   `json:"queue,omitempty" jsonschema:"If the session is running, send this once that turn has ended."`
	Interrupt bool   `json:"interrupt,omitempty" jsonschema:"If the session is running, stop that turn and send this."`
	checkArguments
	timing
	service.OptionArguments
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

// errand is the action of starting a run, within the scope and the configured permission.
type errand struct {
	scope              Scope
	request            service.Request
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
	e, err := s.followUp(ctx, sequel{sessionArgument: sessionArgument{Session: name}, Prompt: prompt, Queue: true})
	if err != nil {
		return Started{}, err
	}
	return e.start(ctx)
}

func (s Scope) newRun(_ context.Context, task Task) (*errand, error) {
	project, err := s.ProjectNamed(string(task.Project))
	if err != nil {
		return nil, err
	}
	dir, err := confine(cmp.Or(project.Root, s.Dir), task.Cwd)
	if err != nil {
		return nil, err
	}
	// As a ceiling, a level can only narrow the runtime's configured one.
	ceiling, err := ceilingOf(task.Permission, "this call")
	if err != nil {
		return nil, err
	}
	request := service.Request{Project: project, Agent: task.Agent, Dir: dir, Runtime: task.Runtime, Prompt: task.Prompt, Ceiling: ceiling}
	if task.Sandbox { // false leaves it to the user's settings
		request.Sandbox.Sandbox = new(true)
	}
	request.Options, err = task.Options(openerWithin(cmp.Or(project.Root, s.Dir)))
	if err != nil {
		return nil, err
	}
	task.worktreeArguments.addTo(&request)
	if err := task.checkArguments.addTo(&request.Task); err != nil {
		return nil, err
	}
	return s.errand(request, task.timing)
}

func (s Scope) followUp(ctx context.Context, in sequel) (*errand, error) {
	r, err := s.findToGoOn(ctx, in.Session)
	if err != nil {
		return nil, err
	}
	request := service.Request{From: &r, Agent: in.Agent, Runtime: in.Runtime, Prompt: in.Prompt}
	request.Options, err = in.Options(openerWithin(r.Cwd))
	if err != nil {
		return nil, err
	}
	request.IfBusy, err = service.IfBusyOf(in.Queue, in.Interrupt)
	if err != nil {
		return nil, err
	}
	if err := in.addTo(&request.Task); err != nil {
		return nil, err
	}
	return s.errand(request, in.timing)
}

func (s Scope) retry(ctx context.Context, in retryArguments) (*errand, error) {
	r, err := s.findToGoOn(ctx, in.Session)
	if err != nil {
		return nil, err
	}
	request := service.Request{From: &r, Again: true, Runtime: in.Runtime}
	check := checkArguments{Retries: in.Retries, quotaArgument: in.quotaArgument}
	if err := check.addTo(&request.Task); err != nil {
		return nil, err
	}
	return s.errand(request, in.timing)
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

// openerWithin keeps a model from having apx read a file outside root.
func openerWithin(root string) service.Opener {
	return func(path string) (io.ReadCloser, error) {
		inside, err := confine(root, path)
		if err != nil {
			return nil, fault.Usage.Errorf("%s is not a file inside %s", path, root)
		}
		return files.Open(inside)
	}
}

func ceilingOf(level, source string) (run.Ceiling, error) {
	if level == "" {
		return run.Ceiling{}, nil
	}
	var parsed home.Permission
	if err := parsed.UnmarshalText([]byte(level)); err != nil {
		return run.Ceiling{}, fault.Usage.Errorf("%s: %w", source, err)
	}
	return run.Ceiling{Level: parsed.Level, Source: source}, nil
}

func (s Scope) errand(request service.Request, when timing) (*errand, error) {
	services, err := s.Service.Home.Services()
	if err != nil {
		return nil, err
	}
	configured, err := ceilingOf(services.SuperAgent.Permission, "super_agent.permission")
	if err != nil {
		return nil, err
	}
	request.Timeout, err = durationOf("timeout_s", when.TimeoutSeconds)
	if err != nil {
		return nil, err
	}
	request.Delegated = true
	request.CallersLevel = configured
	request.Background = s.NeverWaits || s.HasChat && *cmp.Or(when.Background, new(true))
	return &errand{scope: s, request: request, askedForBackground: *cmp.Or(when.Background, new(false))}, nil
}

func (e *errand) start(ctx context.Context) (Started, error) {
	return e.scope.Start(ctx, e.request, func(started run.Outcome) {
		if e.scope.OnRun != nil {
			e.scope.OnRun(started)
		}
	})
}

func (e *errand) do(ctx context.Context) (any, error) {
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
	outcome, _, err := c.service.Cancel(ctx, c.record)
	result := map[string]any{"apc_session": c.record.Name(), "status": outcome.Record.Status}
	addTaskFacts(result, outcome.Record)
	return result, err
}
