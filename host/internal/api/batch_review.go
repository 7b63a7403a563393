package api

// A batch's report, and a person's decisions on its tasks.

import (
	"cmp"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
)

type decisionBody struct {
	Tasks []string `json:"tasks"`
	// Seen has the version that the person has looked at, or only its session, by the task's name.
	Seen map[string]string `json:"seen"`
}

// validate refuses an entry of Seen that would guard nothing, as a misspelt name or an unset variable would.
func (b decisionBody) validate() error {
	if len(b.Tasks) == 0 {
		return fault.Usage.Errorf("tasks is missing or empty; list the tasks' names")
	}
	for name, id := range b.Seen {
		if !slices.Contains(b.Tasks, name) {
			return fault.Usage.Errorf("seen has %q, which is not in tasks; correct it or leave it out", name)
		}
		if id == "" {
			return fault.Usage.Errorf("seen has no session for %q; pass the one that the task had, or leave it out", name)
		}
	}
	return nil
}

func deciding(decision batch.Decision) handler {
	return func(c *call) (any, error) {
		var body decisionBody
		b, err := c.findBatch(c.service, &body)
		if err := cmp.Or(err, body.validate()); err != nil {
			return nil, err
		}
		tasks, err := b.Decide(c.Context(), decision, body.Tasks, body.Seen)
		return map[string]any{"tasks": tasks}, err
	}
}

type reviewReply struct {
	batch.Review
	Pulls    []pulls.Summary `json:"pulls"`
	Warnings []string        `json:"warnings"`
}

func (c *call) reviewBatch(b batch.Batch) (any, error) {
	review, err := b.Review(c.Context())
	if err != nil {
		return nil, err
	}
	reply := reviewReply{Review: review, Warnings: []string{}}
	reply.Pulls, err = c.storedPulls(b, review.Tasks, func(warning string) { reply.Warnings = append(reply.Warnings, warning) })
	return reply, err
}

func (c *call) batchTask(b batch.Batch) (any, error) { return b.Task(c.Context(), c.PathValue("task")) }

func (c *call) exportBatch(b batch.Batch) (any, error) {
	format := cmp.Or(c.URL.Query().Get("format"), "json")
	if format != "json" && format != "markdown" {
		return nil, fault.Usage.Errorf("format must be json or markdown")
	}
	report, err := b.Report(c.Context())
	if err != nil || format == "json" {
		return report, err
	}
	// A model has written some of it, so a browser must show it as it is.
	c.stream("text/plain; charset=utf-8")("%s", report.Markdown())
	return nil, nil
}
