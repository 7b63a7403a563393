package service

// Runs that a pool's worker starts for others.

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/sdk"
)

// Placement is all that a worker decides about a task.
type Placement struct {
	UUID string
	// Project has no folder, so that no pin or setting comes from the task's files.
	Project apc.Project
	// Runtimes are those of the task's that the worker has.
	Runtimes []string
	Ceiling  run.Ceiling
	Sandbox  bool
	// From is the worker's own session to go on with. Without one, the run gets a worktree of Source, with the files in Archive.
	From    *session.Record
	Source  snapshot.Snapshot
	Archive string
}

// StartTask is Start for a task from a pool. It goes through the same checks as any request.
func (s Service) StartTask(ctx context.Context, task pool.Task, at Placement) (*Run, error) {
	if err := checkTask(task, at.Ceiling); err != nil {
		return nil, err
	}
	request := requestOf(task, at)
	spec, err := s.resolveWithoutGit(ctx, &request)
	if err != nil {
		return nil, err
	}
	spec.Project = at.Project
	spec.SystemPrompt = task.SystemPrompt
	spec.Inherited = "" // the submitter has said which level to keep
	spec.Variables = task.Variables
	spec.Images = task.Images
	spec.AnswerCeiling = spec.AnswerCeiling.Lowest(task.AnswerCeiling)
	spec.Origin = worktree.Origin{Snapshot: &at.Source, Archive: at.Archive}
	if task.Start != task.Snapshot {
		spec.Origin.Earlier = task.Snapshot
	}
	return s.launch(ctx, spec)
}

// checkTask refuses what a submitter's own apx would not have sent, and a Request has no field for.
func checkTask(task pool.Task, ceiling run.Ceiling) error {
	if task.Version > pool.Version {
		return fault.Usage.Errorf("the task is from a newer apx than the worker's; upgrade the worker")
	}
	for _, level := range []sdk.Permission{task.Permission, task.Ceiling.Level, task.AnswerCeiling.Level} {
		if level != "" && !slices.Contains(pluginclient.Levels, level) {
			return fault.Usage.Errorf("%q is not a permission level", plain.Line(string(level), 100))
		}
	}
	if needs := task.Needs(); !ceiling.Allows(needs) {
		return fault.Usage.Errorf("the task needs the permission %s, which is wider than %s, the level of %s", needs, ceiling.Level, ceiling.Source)
	}
	for _, image := range task.Images {
		if !slices.Contains(imageTypes, image.MediaType) || image.MediaType != http.DetectContentType(image.Data) {
			return fault.Usage.Errorf("an attachment is not the image that it says it is")
		}
	}
	for name, value := range task.Variables {
		if sandbox.CheckVariable(name) != nil || strings.HasPrefix(name, "APX_") || strings.Contains(name, "*") || strings.ContainsRune(value, 0) {
			return fault.Usage.Errorf("a task cannot set the variable %q", plain.Line(name, 100))
		}
	}
	for name, server := range task.Options.MCP {
		if err := server.Check(name); err != nil {
			return fault.Usage.Errorf("the MCP server %q: %w", plain.Line(name, 100), err)
		}
	}
	return nil
}

// requestOf sets every option, so that none comes from the worker's session or from its own settings for projects.
func requestOf(task pool.Task, at Placement) Request {
	options := task.Options
	if task.Permission == sdk.ReadOnly && at.From != nil { // a session's commands lapse there, where new ones are refused
		options.MCP = nil
		options.Allow = nil
	}
	if options.MCP == nil {
		options.MCP = map[string]run.MCPServer{}
	}
	request := Request{
		UUID: at.UUID, Project: at.Project, Runtime: strings.Join(at.Runtimes, ","), Prompt: task.Prompt, Background: true,
		Permission: task.Permission, Ceiling: task.Ceiling, CallersLevel: at.Ceiling, Timeout: max(task.Timeout, 0), Args: task.Args,
		Task: Task{Check: &task.Check, Retries: &task.Retries},
		Options: Options{
			Model: &options.Model, MCP: options.MCP, Allow: append([]string{}, options.Allow...), MaxTurns: &options.Budget.Turns, MaxCost: &options.Budget.CostUSD,
			RawPrompt: &options.RawPrompt, Ask: &options.Ask, Schema: task.Schema,
		},
		Sandbox: SandboxArguments{Sandbox: new(at.Sandbox || *cmp.Or(options.Sandbox.On, new(false)))},
	}
	if at.From != nil {
		request.From = at.From
		request.Again = task.Follows.Again
		if request.Again {
			request.Task.Setup = &task.Setup
		}
		return request
	}
	request.Prompt = task.Brief + task.Prompt
	request.Dir = at.Source.Dir()
	request.OnlyOwnLock = true
	request.Worktree = true
	request.Task.Setup = &task.Setup
	return request
}
