package api

// The pull requests of a batch and of its tasks.

import (
	"context"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
)

// storedPulls returns them as they were last seen, and does not ask the forge.
func (c *call) storedPulls(b batch.Batch, tasks []batch.ReviewedTask, warn func(string)) ([]pulls.Summary, error) {
	isOurs := map[pulls.Subject]bool{{Project: b.ProjectID(), Batch: b.Name}: true}
	for _, task := range tasks {
		isOurs[pulls.Subject{Project: b.ProjectID(), Session: task.Worktree}] = task.Worktree != ""
	}
	records, err := pulls.Store{Home: c.service.Home}.List(b.ProjectID(), warn)
	found := []pulls.Summary{}
	for _, r := range records {
		if isOurs[r.Subject] {
			found = append(found, r.Summary)
		}
	}
	return found, err
}

func (c *call) openPull(b batch.Batch) (any, error) {
	opening := pulls.Opening{Subject: pulls.Subject{Project: b.ProjectID(), Batch: b.Name}}
	// A client that leaves must not leave a branch pushed with no pull request.
	reply, err := pulls.Call{Open: &opening}.Run(context.WithoutCancel(c.Context()), c.asCaller(c.service), nil)
	return map[string]any{"pulls": orEmpty(reply.Pulls)}, err
}
