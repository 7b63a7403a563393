package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// AppliedTask is what became of one task's change.
type AppliedTask struct {
	Name    string          `json:"name"`
	Session string          `json:"session"`
	Files   []worktree.File `json:"files"`
	// Conflicts has the files that kept all of it from being applied, and Error any other cause.
	Conflicts []string `json:"conflicts"`
	Error     string   `json:"error"`
}

// Apply brings in the change of each task that has passed in a worktree, in the order of the file. Each is all or nothing,
// and one that does not fit keeps no other out. Even with an error, it returns those that it got to.
func (b Batch) Apply(ctx context.Context) (applied []AppliedTask, status BatchStatus, err error) {
	status, err = b.Status(ctx)
	if err != nil {
		return nil, status, err
	}
	for _, task := range status.Tasks {
		if task.State != batch.Passed {
			continue
		}
		r, err := b.service.store().ByID(task.Session)
		if errors.Is(err, fs.ErrNotExist) {
			b.service.warn(fmt.Sprintf("the session of %s has been deleted, so it is left out", task.Name))
			continue
		}
		if err != nil {
			return applied, status, err
		}
		if r.Worktree == "" {
			continue
		}
		result := b.applyTask(ctx, task.Name, r)
		if ctx.Err() != nil && result.Error != "" {
			return applied, status, ctx.Err()
		}
		applied = append(applied, result)
	}
	return applied, status, nil
}

func (b Batch) applyTask(ctx context.Context, name string, r session.Record) AppliedTask {
	result := AppliedTask{Name: name, Session: r.ID, Files: []worktree.File{}, Conflicts: []string{}}
	applied, err := b.service.Apply(ctx, r, worktree.ApplyOptions{})
	for _, note := range applied.Notes {
		b.service.warn(name + ": " + note)
	}
	if conflict, ok := errors.AsType[*worktree.ConflictError](err); ok {
		result.Conflicts = conflict.Details
	} else if err != nil {
		result.Error = err.Error()
	} else {
		result.Files = applied.Files
	}
	return result
}
