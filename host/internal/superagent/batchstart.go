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

// batchArguments are those of run_batch. A task is only a prompt, because a line of a batch file can name commands and any folder.
type batchArguments struct {
	Name    string   `json:"name" jsonschema:"A new name, of letters, digits and -. To go on with a batch that has stopped, give its name and all its prompts again."`
	Prompts []string `json:"prompts" jsonschema:"One whole task each, 200 at most. A runtime sees only its own."`
	Jobs    int      `json:"jobs,omitempty" jsonschema:"How many are at work at once: 1 by default, and 16 at most. In a git repository each has a worktree."`
	placeArguments
	worktreeArguments
	checkArguments
	TimeoutSeconds float64 `json:"timeout_s,omitempty" jsonschema:"Seconds until a task is stopped: 3600 by default."`
	request.ModelChoice
	MaxTotalCost float64 `json:"max_total_cost,omitempty" jsonschema:"Start no more tasks once all of them together have cost this many dollars."`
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
	switch {
	case s.NoBatches:
		return nil, fault.Usage.Errorf("only the user's own message can start a batch; tell the user what is left to do")
	case in.Name == "":
		return nil, fault.Usage.Errorf("name is empty; give the batch one")
	case len(in.Prompts) == 0 || len(in.Prompts) > maxPrompts:
		return nil, fault.Usage.Errorf("prompts must have from 1 to %d tasks, and has %d", maxPrompts, len(in.Prompts))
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
		Prompt:            in.Prompts[0],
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
	case status.File == "" && len(status.Tasks) == len(in.Prompts):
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
	var lines []string
	for _, prompt := range b.arguments.Prompts {
		lines = append(lines, Encode(map[string]string{"prompt": prompt}))
	}
	// A batch would drop retries in silence where there is no check, and a model would take its tasks for checked.
	wantsCheck := shared.WantsCheck || shared.AsksForRetries()
	return batch.NewPlan(ctx, b.scope.Service, batch.Request{
		Setting:      batch.Setting{Caller: shared.Caller, Project: shared.Project, Dir: shared.Dir(), Defaults: defaults, Ceiling: shared.Ceiling, WantsCheck: wantsCheck},
		Name:         b.name,
		Text:         strings.Join(lines, "\n"),
		Source:       "prompts",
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
	q.prompts(b.arguments.Prompts)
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
	} else if started.Due == 0 {
		result["status"] = "not_started"
		result["note"] = "A batch of this name has been run before, and get_batch reads how it ended. For new work, choose another name."
	}
	if warnings := slices.Concat(plan.Warnings, started.Warnings); len(warnings) > 0 {
		result["warnings"] = warnings
	}
	return result, nil
}
