package api

import (
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// overview is all that the page shows of a run.
type overview struct {
	Current  wholeView     `json:"current"`
	First    turnView      `json:"first"`
	Turn     turnView      `json:"turn"`
	Attempts []attemptView `json:"attempts"`
	CanRetry bool          `json:"can_retry"`
	// RetryRefusal is empty unless the run has ended without success.
	RetryRefusal string `json:"retry_refusal"`
}

// turnView is what a person has asked for.
type turnView struct {
	Name   string `json:"name"`
	Prompt string `json:"prompt"`
}

type attemptView struct {
	view
	// OwnOutcome is how this attempt has ended, whatever came after it.
	OwnOutcome session.Outcome `json:"own_outcome"`
	Live       bool            `json:"live"`
	Apart      bool            `json:"apart"`
}

func (c *call) overview(r session.Record) (any, error) {
	asCaller := c.service
	asCaller.Caller = c.caller()
	whole, err := asCaller.Overview(c.Context(), r)
	if err != nil {
		return nil, err
	}
	projects := c.viewer()
	reply := overview{
		Current:  projects.whole(whole.Chain),
		First:    turnView{Name: whole.First.Name(), Prompt: whole.First.Prompt},
		Turn:     turnView{Name: whole.Turn.Name(), Prompt: whole.Turn.Prompt},
		CanRetry: whole.RetryRefusal == nil,
	}
	if reply.Current.Failed && !whole.Live && whole.RetryRefusal != nil {
		reply.RetryRefusal = whole.RetryRefusal.Error()
	}
	for _, attempt := range whole.Attempts {
		reply.Attempts = append(reply.Attempts, projects.attempt(attempt))
	}
	return reply, nil
}

func (projects viewer) attempt(a service.Attempt) attemptView {
	v := attemptView{view: projects.view(a.Record, a.Record), OwnOutcome: a.Outcome, Live: a.Live, Apart: a.Apart}
	if a.OutcomeOf != "" {
		v.OwnOutcome = a.OwnOutcome()
	}
	return v
}
