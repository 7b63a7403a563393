package superagent

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/wire"
)

const (
	// maxOutput is how much of a reply one tool result has, in bytes.
	maxOutput  = 12_000
	maxTimeout = 7 * 24 * time.Hour
)

// Task is the arguments of call_runtime.
type Task struct {
	Runtime, Agent, Cwd, Permission string
	Project                         home.Loose
	Errand
}

// Errand is what a new run and a follow-up have in common.
type Errand struct {
	Prompt         string
	TimeoutSeconds float64 `json:"timeout_s"`
	Background     *bool
}

func (s Scope) callRuntime(ctx context.Context, task Task) (any, error) {
	started, err := s.Delegate(ctx, task)
	return s.describe(started, task.Errand), err
}

// Delegate runs a task within the scope and the configured permission.
func (s Scope) Delegate(ctx context.Context, task Task) (Started, error) {
	project, err := s.ProjectNamed(string(task.Project))
	if err != nil {
		return Started{}, err
	}
	request := service.Request{Project: project, Agent: task.Agent, Runtime: task.Runtime}
	if request.Dir, err = confine(cmp.Or(project.Root, s.Dir), task.Cwd); err != nil {
		return Started{}, err
	}
	// As a ceiling, a level can only narrow the runtime's configured one.
	if request.Ceiling, err = ceilingOf(task.Permission, "this call"); err != nil {
		return Started{}, err
	}
	return s.start(ctx, request, task.Errand)
}

func (s Scope) sendToSession(ctx context.Context, in struct {
	Session, Runtime string
	Errand
}) (any, error) {
	r, err := s.Find(ctx, in.Session)
	if err != nil {
		return nil, err
	}
	dir, err := s.Service.UserDir(r)
	if err != nil {
		return nil, err
	}
	projects, err := s.projects()
	if err != nil {
		return nil, err
	}
	// The user may have run it anywhere, with --cwd.
	if !slices.ContainsFunc(projects, func(p apc.Project) bool {
		_, err := confine(cmp.Or(p.Root, s.Dir), dir)
		return err == nil
	}) {
		return nil, fault.Usage.Errorf("%s ran in %s, which is not inside a registered project", r.Name(), dir)
	}
	started, err := s.start(ctx, service.Request{From: &r, Runtime: in.Runtime}, in.Errand)
	return s.describe(started, in.Errand), err
}

func ceilingOf(level, source string) (run.Ceiling, error) {
	var parsed home.Permission
	if level == "" {
		return run.Ceiling{}, nil
	} else if err := parsed.UnmarshalText([]byte(level)); err != nil {
		return run.Ceiling{}, fault.Usage.Errorf("%s: %w", source, err)
	}
	return run.Ceiling{Level: parsed.Level, Source: source}, nil
}

func (s Scope) start(ctx context.Context, request service.Request, errand Errand) (Started, error) {
	services, err := s.Service.Home.Services()
	if err != nil {
		return Started{}, err
	}
	configured, err := ceilingOf(services.SuperAgent.Permission, "super_agent.permission")
	if err != nil {
		return Started{}, err
	}
	if errand.TimeoutSeconds != 0 && errand.TimeoutSeconds < 1 || errand.TimeoutSeconds > maxTimeout.Seconds() {
		return Started{}, fault.Usage.Errorf("timeout_s must be between 1 and %.0f", maxTimeout.Seconds())
	}
	request.Prompt = errand.Prompt
	request.Delegated = true
	request.Ceiling = request.Ceiling.Lowest(configured)
	request.Timeout = time.Duration(errand.TimeoutSeconds * float64(time.Second))
	request.Background = s.HasChat && *cmp.Or(errand.Background, new(true))
	return s.Start(ctx, request)
}

func (s Scope) describe(started Started, errand Errand) map[string]any {
	r := started.Record
	if started.Later {
		return map[string]any{
			"status": "launched", "background": true, "apc_session": r.ID, "runtime": r.Runtime, "agent": r.Agent, "cwd": r.Cwd, "permission": r.Permission,
			"note": "The result will come to this chat by itself. Tell the user that it has started, and end your turn.",
		}
	}
	result := resultOf(started.Outcome)
	if !s.HasChat && *cmp.Or(errand.Background, new(false)) {
		result["note"] = "There is no chat to deliver a later result to, so this call waited for the run."
	}
	return result
}

func resultOf(outcome run.Outcome) map[string]any {
	r := outcome.Record
	result := map[string]any{
		"status": r.Status, "background": false, "apc_session": r.Name(), "runtime": r.Runtime, "agent": r.Agent, "cwd": r.Cwd, "permission": r.Permission,
		"exit_code": r.ExitCode, "result": wire.Clip(r.Result, maxOutput), "output": wire.Clip(r.Output, maxOutput), "truncated": len(r.Output) > maxOutput,
		"session_id": r.SessionID, "external_session_path": r.TranscriptPath,
	}
	if failures := outcome.Switches(); len(failures) > 0 {
		result["fell_back"] = failures
	}
	if len(outcome.Warnings) > 0 {
		result["warnings"] = outcome.Warnings
	}
	if len(r.Denied) > 0 {
		result["denied"] = r.Denied[:min(len(r.Denied), 10)]
	}
	if r.Status != session.Completed && r.Status != session.Running {
		result["error"] = cmp.Or(r.Error, string(r.Status))
		result["error_kind"] = r.ErrorKind
		if r.ResetsAt != nil {
			result["resets_at"] = r.ResetsAt
		}
		result["next_step"] = "Tell the user what happened, and do not switch runtime unasked. " + outcome.Hint
	}
	return result
}
