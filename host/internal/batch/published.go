package batch

// What a pull request needs to know of a batch's branch.

import (
	"context"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/service"
)

// LandedTask is a task that has had a commit on its batch's branch.
type LandedTask struct {
	Name, Subject string
	// Session is the attempt that has landed last. It may have been deleted, or have had a follow-up.
	Session string
	// Checkout is the folder of its repository.
	Checkout string
	Check    service.StoredCheck
}

// Landed returns the branch and the tasks that have ever landed on it, also those that have since left the file.
func (b Batch) Landed(ctx context.Context) (branch string, tasks []LandedTask, err error) {
	v, err := b.view(ctx)
	if err != nil {
		return "", nil, err
	}
	for _, task := range slices.Concat(v.manifest.Tasks, v.manifest.Retired) {
		if line := v.landingOf(task.UUID); line.Last.Session != "" && line.Branch == v.manifest.Branch {
			tasks = append(tasks, LandedTask{Name: task.Name, Subject: task.Subject, Session: line.Last.Session, Checkout: line.Last.Checkout, Check: line.Last.Check})
		}
	}
	return v.manifest.Branch, tasks, nil
}

// Between keeps the tasks whose commit a tip has, and another commit lacks.
func Between(ctx context.Context, user git.Repo, tasks []LandedTask, since, tip string) ([]LandedTask, error) {
	commits, err := landedOn(ctx, user, []string{tip}, since)
	return slices.DeleteFunc(slices.Clone(tasks), func(task LandedTask) bool { return commits[task.Session] == "" }), err
}

// DecisionOn returns what a person has decided of the task whose outcome an attempt decides, if anything.
func (b Batch) DecisionOn(ctx context.Context, attempt string) (Decision, error) {
	v, err := b.view(ctx)
	if err != nil {
		return "", err
	}
	for _, task := range slices.Concat(v.manifest.Tasks, v.manifest.Retired) {
		if v.decisions[task.UUID].Session == attempt {
			status, err := v.status(ctx, task, facts{})
			return status.Decision, err
		}
	}
	return "", nil
}

// IsActive tells whether it is known to have a runner.
func (b Batch) IsActive() bool {
	isHeld, _ := files.Held(b.folder.Lock())
	return isHeld
}

// WasCancelled tells whether its last run was.
func (b Batch) WasCancelled() bool { return b.folder.Cancelled() }

// TaskNames returns those of the file as it was last run.
func (b Batch) TaskNames() (names []string, err error) {
	manifest, err := b.folder.Manifest()
	for _, task := range manifest.Tasks {
		names = append(names, task.Name)
	}
	return names, err
}

// ProjectID is that of the project or the plain repository that has the batch.
func (b Batch) ProjectID() string { return b.folder.store() }
