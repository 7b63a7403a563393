package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/service"
)

type batchBody struct {
	Name string
	// Tasks are prompts, or objects that are lines of a batch file.
	Tasks        []json.RawMessage
	Defaults     files.Object
	Jobs         int
	MaxTotalCost float64 `json:"max_total_cost"`
	RetryFailed  bool    `json:"retry_failed"`
}

// lines returns the tasks as a batch file, so that a line's number in a message is a task's place in the list.
func (b batchBody) lines() (string, error) {
	var text bytes.Buffer
	for i, task := range b.Tasks {
		if bytes.HasPrefix(task, []byte(`"`)) {
			task = oneLine(files.Object{"prompt": task})
		}
		if !bytes.HasPrefix(task, []byte("{")) {
			return "", fault.Usage.Errorf("tasks:%d: a task is a prompt, or an object that has one", i+1)
		}
		if err := json.Compact(&text, task); err != nil {
			return "", err
		}
		text.WriteByte('\n')
	}
	return text.String(), nil
}

type batchReply struct {
	batch.Status
	Passed   bool     `json:"passed"`
	Warnings []string `json:"warnings"`
}

func replyFor(status batch.Status, warnings []string) batchReply {
	return batchReply{Status: status, Passed: status.Passed(), Warnings: orEmpty(warnings)}
}

func (c *call) batchRequest(project apc.Project) (batch.Request, error) {
	var body batchBody
	if err := c.decode(&body); err != nil {
		return batch.Request{}, err
	}
	switch {
	case project.Root == "": // a relative path would start at the daemon's own folder
		return batch.Request{}, fault.Usage.Errorf("this project has no folder for a batch to run in; use one of GET /api/projects")
	case body.Name == "":
		return batch.Request{}, fault.Usage.Errorf("name is missing; give the batch one")
	case len(body.Tasks) == 0:
		return batch.Request{}, fault.Usage.Errorf("tasks is missing or empty; list the prompts")
	}
	text, err := body.lines()
	if err != nil {
		return batch.Request{}, err
	}
	return batch.Request{
		Setting:      batch.Setting{Project: project, Dir: project.Root, Defaults: oneLine(body.Defaults), Caller: c.caller()},
		Name:         body.Name,
		Text:         text,
		Source:       "tasks",
		Jobs:         body.Jobs,
		MaxTotalCost: body.MaxTotalCost,
		RetryFailed:  body.RetryFailed,
	}, nil
}

func (c *call) startBatch(project apc.Project) (any, error) {
	req, err := c.batchRequest(project)
	if err != nil {
		return nil, err
	}
	plan, err := batch.NewPlan(c.Context(), c.service, req)
	if err != nil {
		return nil, err
	}
	started, err := plan.Start(context.WithoutCancel(c.Context()))
	if err != nil {
		return nil, err
	}
	if started.Busy {
		return nil, fault.Conflict.Errorf("%s is at work already, with the tasks that it was started with; to change them, cancel it first", plan.Batch.Name)
	}
	status, err := plan.Batch.Status(c.Context())
	if err != nil {
		return nil, fmt.Errorf("the batch %s has started, but cannot be read: %w", plan.Batch.Name, err)
	}
	c.status = http.StatusAccepted
	return struct {
		batchReply
		Due int `json:"due"`
	}{replyFor(status, slices.Concat(plan.Warnings, started.Warnings)), started.Due}, nil
}

func (c *call) batches(project apc.Project) (any, error) {
	var warnings []string
	summaries, err := batch.Summaries(c.Context(), c.warningService(&warnings), project.ID)
	if err != nil {
		return nil, err
	}
	return map[string]any{"data": summaries, "warnings": warnings}, nil
}

// findBatch compares names, so a name never becomes a path.
func (c *call) findBatch(in service.Service) (batch.Batch, error) {
	project, err := c.project()
	if err != nil {
		return batch.Batch{}, err
	}
	// These routes have no keys, and must not seem to honour one such as branch.
	if err := c.decode(&struct{}{}); err != nil {
		return batch.Batch{}, err
	}
	if repository := c.URL.Query().Get("repository"); project.ID == apc.Default().ID && home.IsRepositoryID(repository) {
		project.ID = repository
	}
	return batch.Find(in, project.ID, c.PathValue("name"))
}

func (c *call) namedBatch() (batch.Batch, error) { return c.findBatch(c.service) }

func (c *call) batch(b batch.Batch) (any, error) {
	status, err := b.Status(c.Context())
	return replyFor(status, nil), err
}

func (c *call) cancelBatch(b batch.Batch) (any, error) {
	// A client that leaves must not leave the batch with its runner stopped and its tasks at work.
	status, err := b.Cancel(context.WithoutCancel(c.Context()))
	return replyFor(status, nil), err
}

func (c *call) applyBatch() (any, error) {
	var warnings []string
	b, err := c.findBatch(c.warningService(&warnings))
	if err != nil {
		return nil, err
	}
	applied, status, err := b.Apply(c.Context(), service.CheckChoice{}, func(string) {})
	if err != nil && len(applied) == 0 {
		return nil, err
	}
	reply := map[string]any{"applied": orEmpty(applied), "not_passed": status.NotPassed(), "warnings": warnings}
	isLeftOut := func(task batch.AppliedTask) bool { return len(task.Conflicts) > 0 || task.Error != "" }
	if err == nil && slices.ContainsFunc(applied, isLeftOut) {
		err = fault.Conflict.Errorf("not every change could be applied; applied says which, and why")
	}
	// The client has to learn what is in its files now, whatever went wrong afterwards.
	if err != nil {
		c.status = statusOf(err)
		reply["error"] = err.Error()
	}
	return reply, nil
}
