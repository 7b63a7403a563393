package superagent

// The tool that starts a batch.

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/service"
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
	Model          *string `json:"model,omitempty" jsonschema:"The runtime's own name for a model. Leave it out unless the user names one."`
	MaxTotalCost   float64 `json:"max_total_cost,omitempty" jsonschema:"Start no more tasks once all of them together have cost this many dollars."`
}

// batchStart is the action of run_batch.
type batchStart struct {
	scope     Scope
	arguments batchArguments
	// first is the first task as a run of its own. It has what all of them share, confined and capped as any run is.
	first *errand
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
		OptionArguments:   service.OptionArguments{Model: in.Model},
	})
	if err != nil {
		return nil, err
	}
	first.request.Background = true
	first.request.Worktree = first.request.Worktree || git.RootOf(first.request.Dir) != ""
	name, err := s.batchName(ctx, first.request.Project.ID, in)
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
	existing, err := s.Service.Batch(projectID, in.Name)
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

// defaults gives what the tasks share as the keys of a line.
func (b *batchStart) defaults() (files.Object, error) {
	shared := b.first.request
	keys := map[string]any{
		"runtime":  shared.Runtime,
		"agent":    shared.Agent,
		"cwd":      shared.Dir,
		"worktree": shared.Worktree,
		"base":     shared.Task.Base,
		"retries":  shared.Task.Retries,
		"model":    shared.Options.Model,
		"sandbox":  shared.Sandbox.Sandbox,
	}
	if shared.Timeout > 0 {
		keys["timeout"] = shared.Timeout.String()
	}
	if shared.Task.WaitForQuota > 0 {
		keys["wait_for_quota"] = shared.Task.WaitForQuota.String()
	}
	var defaults files.Object
	err := json.Unmarshal([]byte(Encode(keys)), &defaults)
	return defaults, err
}

func (b *batchStart) plan(ctx context.Context) (*service.BatchPlan, error) {
	defaults, err := b.defaults()
	if err != nil {
		return nil, err
	}
	var lines []string
	for _, prompt := range b.arguments.Prompts {
		lines = append(lines, Encode(map[string]string{"prompt": prompt}))
	}
	shared := b.first.request
	// A batch would drop retries in silence where there is no check, and a model would take its tasks for checked.
	asksForRetries := shared.Task.Retries != nil && *shared.Task.Retries > 0
	return b.scope.Service.PlanBatch(ctx, service.BatchRequest{
		BatchSetting: service.BatchSetting{
			Project:       shared.Project,
			Dir:           shared.Dir,
			Defaults:      defaults,
			Ceiling:       shared.Ceiling,
			CallersLevel:  shared.CallersLevel,
			Delegated:     true,
			ProjectsCheck: shared.Task.ProjectsCheck || asksForRetries,
		},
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
	q.run(preview, b.first.request)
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
