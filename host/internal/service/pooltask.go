package service

// Runs that a pool's worker starts for others.

import (
	"cmp"
	"context"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
)

// Placement is all that a worker decides about a task.
type Placement struct {
	UUID string
	// Task is the task's id, which is that of the submitter's record.
	Task string
	// Project has no folder, so that no pin or setting comes from the task's files.
	Project apc.Project
	// Runtimes are those of the task's that the worker has.
	Runtimes []string
	Ceiling  run.Ceiling
	Sandbox  bool
	// Spent is what the task has used on other workers.
	Spent run.Spent
	// From is the worker's own session to go on with. Without one, the run gets a worktree of Source, with the files in Archive.
	From    *session.Record
	Source  snapshot.Snapshot
	Archive string
}

// StartTask is Start for a task from a pool. It goes through the same checks as any request.
func (s Service) StartTask(ctx context.Context, task pool.Task, at Placement) (*Run, error) {
	if task.Version > pool.Version {
		return nil, fault.Usage.Errorf("the task is from a newer apx than the worker's; upgrade the worker")
	}
	if needs := task.Needs(); !at.Ceiling.Allows(needs) {
		return nil, fault.Usage.Errorf("the task needs the permission %s, which is wider than %s, the level of %s", needs, at.Ceiling.Level, at.Ceiling.Source)
	}
	task.Options.Sandbox.On = new(at.Sandbox || *cmp.Or(task.Options.Sandbox.On, new(false)))
	req := request.Request{
		Caller: s.Caller.As(request.Pool, at.Ceiling), Sent: &task.Job, Prompt: task.Prompt, UUID: at.UUID, Project: at.Project, Background: true,
		From: at.From, Again: at.From != nil && task.Follows.Again,
	}
	req.Runtime = strings.Join(at.Runtimes, ",")
	if at.From == nil {
		req.Prompt, req.Folder, req.Worktree = task.Brief+task.Prompt, at.Source.Dir(), new(true)
	}
	spec, err := s.Resolve(ctx, req)
	if err != nil {
		return nil, err
	}
	spec.Spent = at.Spent
	if sent, err := s.Store().ByID(at.Task); err == nil && sent.Pool != "" {
		spec.CopyOf = sent.ID
	}
	spec.Project, spec.Origin = at.Project, worktree.Origin{Snapshot: &at.Source, Archive: at.Archive}
	if began := cmp.Or(task.Ground, task.Snapshot); task.Start != began {
		spec.Origin.Earlier = began
	}
	return s.Launch(ctx, spec)
}
