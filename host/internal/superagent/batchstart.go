package superagent

// The tool that starts a batch.

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/request"
)

// A model gets lower limits than the user has, since one call of it spends so much.
const (
	maxPrompts = 200
	maxJobs    = 16
)

// batchTask has only these of a line's keys, because the others can name commands and any folder.
type batchTask struct {
	Name   string   `json:"name,omitempty" jsonschema:"A short name, for after."`
	Prompt string   `json:"prompt" jsonschema:"The whole task."`
	After  []string `json:"after,omitempty" jsonschema:"The names of the tasks that must pass first. It starts from their changes."`
}

// batchArguments are those of run_batch. It has two lists, since not every provider takes a schema with a choice of types.
type batchArguments struct {
	Name    string      `json:"name" jsonschema:"A new name, of letters, digits and -. To go on with a batch that has stopped, give its name and all its tasks again."`
	Prompts []string    `json:"prompts,omitempty" jsonschema:"One whole task each, 200 at most. A runtime sees only its own. Give this or tasks."`
	Tasks   []batchTask `json:"tasks,omitempty" jsonschema:"In place of prompts, when tasks have names or need one another."`
	Jobs    int         `json:"jobs,omitempty" jsonschema:"How many are at work at once: 1 by default, and 16 at most. In a git repository each has a worktree."`
	placeArguments
	worktreeArguments
	checkArguments
	TimeoutSeconds float64 `json:"timeout_s,omitempty" jsonschema:"Seconds until a task is stopped: 3600 by default."`
	request.ModelChoice
	MaxTotalCost float64 `json:"max_total_cost,omitempty" jsonschema:"Start no more tasks once all of them together have cost this many dollars."`
}

// list returns the tasks, whichever argument has them.
func (in batchArguments) list() (tasks []batchTask) {
	if len(in.Tasks) > 0 {
		return in.Tasks
	}
	for _, prompt := range in.Prompts {
		tasks = append(tasks, batchTask{Prompt: prompt})
	}
	return tasks
}

// batchStart is the action of run_batch.
type batchStart struct {
	scope     Scope
	arguments batchArguments
	// first is the first task as a run of its own. It has what all of them share, confined and capped as any run is.
	first *runStart
	name  string
}

func (s Scope) newBatch(ctx context.Context, in batchArguments) (*batchStart, error) {
	tasks := in.list()
	switch {
	case s.NoBatches:
		return nil, fault.Usage.Errorf("only the user's own message can start a batch; tell the user what is left to do")
	case in.Name == "":
		return nil, fault.Usage.Errorf("name is empty; give the batch one")
	case len(in.Prompts) > 0 && len(in.Tasks) > 0:
		return nil, fault.Usage.Errorf("give prompts or tasks, and not both")
	case len(tasks) == 0 || len(tasks) > maxPrompts:
		return nil, fault.Usage.Errorf("prompts or tasks must have from 1 to %d tasks, and has %d", maxPrompts, len(tasks))
	case in.Jobs < 0 || in.Jobs > maxJobs:
		return nil, fault.Usage.Errorf("jobs must be from 1 to %d, and is %d", maxJobs, in.Jobs)
	}
	earlier, err := s.TaggedBatch()
	if err != nil {
		return nil, err
	}
	if earlier != "" {
		return nil, fault.Conflict.Errorf("this call was not run: one message can start one batch, and this one has started %s; get_batch reads it", earlier)
	}
	first, err := s.newRun(ctx, Task{
		Prompt:            tasks[0].Prompt,
		placeArguments:    in.placeArguments,
		worktreeArguments: in.worktreeArguments,
		checkArguments:    in.checkArguments,
		timing:            timing{TimeoutSeconds: in.TimeoutSeconds},
		optionArguments:   optionArguments{ModelChoice: in.ModelChoice},
	})
	if err != nil {
		return nil, err
	}
	first.req.Background = true
	first.req.Worktree = new(first.req.WantsWorktree() || git.RootOf(first.req.Dir()) != "")
	name, err := s.batchName(ctx, first.req.Project.ID, in)
	if err != nil {
		return nil, err
	}
	return &batchStart{scope: s, arguments: in, first: first, name: name}, nil
}

// TaggedBatch describes the batch whose name ends with BatchTag. It returns "" if there is none.
func (s Scope) TaggedBatch() (string, error) {
	if s.BatchTag == "" {
		return "", nil
	}
	projects, err := s.projects()
	if err != nil {
		return "", err
	}
	for _, project := range projects {
		folders, err := batch.All(s.Service.Home, project.ID)
		if err != nil {
			return "", err
		}
		for _, folder := range folders {
			if strings.HasSuffix(folder.Name(), "-"+s.BatchTag) {
				return fmt.Sprintf("the batch %s of the project %s", folder.Name(), project.Label()), nil
			}
		}
	}
	return "", nil
}

// batchName keeps a model from replacing the tasks of another batch, as a run under that one's name would.
func (s Scope) batchName(ctx context.Context, projectID string, in batchArguments) (string, error) {
	newName := in.Name
	if s.BatchTag != "" {
		newName += "-" + s.BatchTag
	}
	existing, err := batch.Find(s.Service, projectID, in.Name)
	if fault.KindOf(err) == fault.NotFound {
		return newName, nil
	}
	if err != nil {
		return "", err
	}
	status, err := existing.Status(ctx)
	if err != nil {
		return "", err
	}
	switch {
	case status.File == "" && len(status.Tasks) == len(in.list()):
		return existing.Name, nil
	case s.BatchTag != "":
		return newName, nil
	}
	return "", fault.Conflict.Errorf("the project has a batch %s already, with other tasks; choose another name", existing.Name)
}

func (b *batchStart) plan(ctx context.Context) (*batch.Plan, error) {
	shared := b.first.req
	defaults, err := batch.DefaultsOf(shared.Args)
	if err != nil {
		return nil, err
	}
	key := "prompts"
	if len(b.arguments.Tasks) > 0 {
		key = "tasks"
	}
	var lines []string
	for _, task := range b.arguments.list() {
		lines = append(lines, Encode(task))
	}
	// A batch would drop retries in silence where there is no check, and a model would take its tasks for checked.
	wantsCheck := shared.WantsCheck || shared.AsksForRetries()
	return batch.NewPlan(ctx, b.scope.Service, batch.Request{
		Setting:      batch.Setting{Caller: shared.Caller, Project: shared.Project, Dir: shared.Dir(), Defaults: defaults, Ceiling: shared.Ceiling, WantsCheck: wantsCheck},
		Name:         b.name,
		Text:         strings.Join(lines, "\n"),
		Source:       key,
		Jobs:         b.arguments.Jobs,
		MaxTotalCost: b.arguments.MaxTotalCost,
	})
}

func (b *batchStart) question(ctx context.Context) (string, error) {
	plan, err := b.plan(ctx)
	if err != nil {
		return "", err
	}
	preview, err := b.first.preview(ctx)
	if err != nil {
		return "", err
	}
	q := newQuestion("run the batch " + plan.Batch.Name)
	q.fact("Tasks", strconv.Itoa(plan.Tasks))
	q.fact("At once", strconv.Itoa(cmp.Or(b.arguments.Jobs, 1)))
	if b.arguments.MaxTotalCost > 0 {
		q.fact("No more tasks after", fmt.Sprintf("$%g", b.arguments.MaxTotalCost))
	}
	q.run(preview, b.first.req)
	q.warnings(plan.Warnings)
	q.tasks(b.arguments.list())
	return q.String(), nil
}

func (b *batchStart) do(ctx context.Context) (any, error) {
	plan, err := b.plan(ctx)
	if err != nil {
		return nil, err
	}
	started, err := plan.Start(context.WithoutCancel(ctx))
	if err != nil {
		return nil, err
	}
	result := map[string]any{
		"status": "launched", "batch": plan.Batch.Name, "tasks": plan.Tasks, "tasks_to_run": started.Due,
		"note": "It goes on in the background, and no message comes when it ends. Tell the user its name, and end your turn. " +
			"get_batch reads how it stands, and cancel_batch stops it.",
	}
	if started.Busy {
		result["status"] = "not_started"
		result["note"] = "A batch of this name is at work already, as it was told then. get_batch reads how it stands."
	} else if started.IsIdle {
		result["status"] = "not_started"
		result["error"] = "nothing was run, since " + plan.Batch.Name + " had ended before"
		result["note"] = "A batch of this name has been run before, and get_batch reads how it ended. For new work, choose another name."
	} else if b.first.req.WantsWorktree() {
		result["for_the_user"] = onlyTheUser + "When it has ended, " + waysToTake(commandName(b.first.req.Project, plan.Batch.Name), "")
	}
	if warnings := slices.Concat(plan.Warnings, started.Warnings); len(warnings) > 0 {
		result["warnings"] = warnings
	}
	return result, nil
}
