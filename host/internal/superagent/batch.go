package superagent

// The tools that read and stop a batch.

import (
	"context"
	"fmt"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/batch"
)

const (
	// tasksShown is how many of a batch's tasks one tool result has, and filesShown how many files of each.
	tasksShown = 40
	filesShown = 10
)

type shownTask struct {
	batch.TaskStatus
	// MoreFiles counts those that Files leaves out.
	MoreFiles int `json:"more_files,omitempty"`
}

func showTasks(tasks []batch.TaskStatus) []shownTask {
	shown := []shownTask{}
	for _, task := range tasks {
		more := max(0, len(task.Files)-filesShown)
		task.Files = task.Files[:len(task.Files)-more]
		shown = append(shown, shownTask{TaskStatus: task, MoreFiles: more})
	}
	return shown
}

type batchArgument struct {
	Name string `json:"name" jsonschema:"The batch's name, as run_batch gave it in batch."`
	projectArgument
}

type batchPage struct {
	batchArgument
	Offset int `json:"offset,omitempty" jsonschema:"How many of its tasks to pass over."`
}

func (s Scope) findBatch(in batchArgument) (apc.Project, batch.Batch, error) {
	project, err := s.ProjectNamed(string(in.Project))
	if err != nil {
		return apc.Project{}, batch.Batch{}, err
	}
	found, err := batch.Find(s.Service, project.ID, in.Name)
	return project, found, err
}

func (s Scope) getBatch(ctx context.Context, in batchPage) (any, error) {
	project, found, err := s.findBatch(in.batchArgument)
	if err != nil {
		return nil, err
	}
	status, err := found.Status(ctx)
	if err != nil {
		return nil, err
	}
	start := min(max(in.Offset, 0), len(status.Tasks))
	end := min(start+tasksShown, len(status.Tasks))
	result := resultOfBatch(status)
	result["tasks"] = showTasks(status.Tasks[start:end])
	if advice := adviceOn(project, status); advice != "" {
		result["for_the_user"] = advice
	}
	if end < len(status.Tasks) {
		result["next_step"] = fmt.Sprintf("get_batch with offset %d has more of the tasks", end)
	}
	return result, nil
}

func resultOfBatch(status batch.Status) map[string]any {
	result := map[string]any{"batch": status.Name, "word": status.Word, "active": status.Active, "passed": status.Passed(), "counts": status.Counts, "outcomes": status.Outcomes, "cost_usd": status.CostUSD}
	if status.Branch != "" {
		result["branch"], result["landed"], result["left_out"] = status.Branch, status.Landed, status.LeftOut
	}
	if status.Paused != "" {
		result["paused"] = status.Paused
	}
	if status.Stopped != "" {
		result["stopped"] = status.Stopped
	}
	if !status.Active && status.Counts[batch.Queued] > 0 {
		result["note"] = "Nothing will start the queued tasks until the batch is run again, with the same name and tasks."
	}
	return result
}

// batchCancellation is the action of cancel_batch.
type batchCancellation struct {
	project apc.Project
	batch   batch.Batch
}

func (s Scope) batchCancellation(_ context.Context, in batchArgument) (batchCancellation, error) {
	project, found, err := s.findBatch(in)
	return batchCancellation{project: project, batch: found}, err
}

func (c batchCancellation) question(ctx context.Context) (string, error) {
	status, err := c.batch.Status(ctx)
	if err != nil {
		return "", err
	}
	q := newQuestion("stop the batch " + c.batch.Name)
	q.fact("Project", c.project.Label())
	q.fact("Tasks", fmt.Sprintf("%d running and %d queued, of %d", status.Counts[batch.Running], status.Counts[batch.Queued], len(status.Tasks)))
	return q.String(), nil
}

func (c batchCancellation) do(ctx context.Context) (any, error) {
	// A caller that gives up must not leave the batch with its runner stopped and its tasks at work.
	status, err := c.batch.Cancel(context.WithoutCancel(ctx))
	if err != nil {
		return nil, err
	}
	return resultOfBatch(status), nil
}
