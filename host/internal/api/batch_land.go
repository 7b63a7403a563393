package api

// Bringing a batch's changes to a branch, or to the user's files.

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/service"
)

// checkBody is the part of a service.CheckChoice that a client may give.
type checkBody struct {
	Check   *string `json:"check"`
	Setup   *string `json:"setup"`
	Sandbox *bool   `json:"sandbox"`
}

func (b checkBody) choice() service.CheckChoice {
	return service.CheckChoice{Check: b.Check, Setup: b.Setup, Sandbox: b.Sandbox}
}

type landBody struct {
	checkBody
	Branch  string `json:"branch"`
	Retries *int   `json:"retries"`
}

func (c *call) landBatch() (any, error) {
	var body landBody
	b, err := c.findBatch(c.service, &body)
	if err != nil {
		return nil, err
	}
	landing := batch.Landing{Branch: body.Branch, Retries: body.Retries, CheckChoice: body.choice()}
	if err := b.Land(context.WithoutCancel(c.Context()), landing); err != nil {
		return nil, err
	}
	status, err := b.Status(c.Context())
	if err != nil {
		return nil, fmt.Errorf("the landing of %s has started, but the batch cannot be read: %w", b.Name, err)
	}
	c.status = http.StatusAccepted
	return replyFor(status, nil), nil
}

func (c *call) applyBatch() (any, error) {
	var body checkBody
	var warnings []string
	b, err := c.findBatch(c.warningService(&warnings), &body)
	if err != nil {
		return nil, err
	}
	applied, status, err := b.Apply(c.Context(), body.choice(), func(string) {})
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
