package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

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
	// Land is a pointer, so that an empty one, which is a script's unset variable, can be refused.
	Land  *string
	Fresh bool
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
	case body.Land != nil && *body.Land == "":
		return batch.Request{}, fault.Usage.Errorf("land is empty; name a branch, or leave it out")
	}
	for key := range body.Defaults {
		if strings.EqualFold(key, "after") {
			return batch.Request{}, fault.Usage.Errorf("defaults cannot have after, since no task can come after itself; give it to each task that needs it")
		}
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
		Land:         *cmp.Or(body.Land, new("")),
		Fresh:        body.Fresh,
	}, nil
}

type startReply struct {
	batchReply
	Due int `json:"due"`
	// Idle tells that there was nothing to do, so the rest is about an earlier run.
	Idle bool `json:"idle"`
	// Earlier is the name under which a fresh start has kept the batch before this one, if it has.
	Earlier string `json:"earlier"`
}

func (c *call) startBatch(project apc.Project) (any, error) {
	req, err := c.batchRequest(project)
	if err != nil {
		return nil, err
	}
	plan, err := batch.NewPlan(c.Context(), c.asCaller(c.service), req)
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
	return startReply{batchReply: replyFor(status, slices.Concat(plan.Warnings, started.Warnings)), Due: started.Due, Idle: started.IsIdle, Earlier: started.Earlier}, nil
}

func (c *call) batches(project apc.Project) (any, error) {
	var warnings []string
	summaries, err := batch.Summaries(c.Context(), c.warningService(&warnings), project.ID)
	if err != nil {
		return nil, err
	}
	return map[string]any{"data": summaries, "warnings": warnings}, nil
}

// asCaller gives a service the rights of this request, in place of the daemon's.
func (c *call) asCaller(s service.Service) service.Service {
	s.Caller = c.caller()
	return s
}

// findBatch compares names, so a name never becomes a path. It also reads the request's body into body.
func (c *call) findBatch(in service.Service, body any) (batch.Batch, error) {
	project, err := c.project()
	if err != nil {
		return batch.Batch{}, err
	}
	if err := c.decode(body); err != nil {
		return batch.Batch{}, err
	}
	if repository := c.URL.Query().Get("repository"); project.ID == apc.Default().ID && home.IsRepositoryID(repository) {
		project.ID = repository
	}
	return batch.Find(c.asCaller(in), project.ID, c.PathValue("name"))
}

// projectOfBatch returns the id of the one project that has a batch of this name, or "" if none has.
func (c *call) projectOfBatch(name string) (projectID string, err error) {
	for id := range c.viewer() {
		_, err := batch.Find(c.service, id, name)
		switch {
		case fault.KindOf(err) == fault.NotFound:
			continue
		case err != nil:
			return "", err
		case projectID != "":
			return "", fault.Usage.Errorf("several projects have a batch %q; use the task's session, from GET /api/projects/N/batches/NAME", name)
		}
		projectID = id
	}
	return projectID, nil
}

// namedBatch is for the routes that have no keys, and must not seem to honour one such as branch.
func (c *call) namedBatch() (batch.Batch, error) { return c.findBatch(c.service, &struct{}{}) }

func (c *call) batch(b batch.Batch) (any, error) {
	status, err := b.Status(c.Context())
	return replyFor(status, nil), err
}

func (c *call) cancelBatch(b batch.Batch) (any, error) {
	// A client that leaves must not leave the batch with its runner stopped and its tasks at work.
	status, err := b.Cancel(context.WithoutCancel(c.Context()))
	return replyFor(status, nil), err
}
