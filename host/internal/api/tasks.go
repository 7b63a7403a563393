package api

// What a client does with a session that has ended: retry it, apply its change, or delete it.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/prune"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
)

func (c *call) retry(r session.Record) (any, error) {
	var body attemptBody
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	if body.Copy != nil || body.Base != nil {
		return nil, fault.Usage.Errorf("copy and base are for a new worktree, and a retry stays in the one that it has; leave them out")
	}
	req := request.Request{From: &r, Again: true, Background: true}
	body.addTo(&req)
	return c.start(req)
}

// warningService returns a service whose warnings go into the list, and not to the daemon's log.
func (c *call) warningService(warnings *[]string) service.Service {
	*warnings = []string{}
	return c.service.WarningTo(func(warning string) { *warnings = append(*warnings, warning) })
}

type applyBody struct {
	Branch    *string
	Message   string
	Conflicts bool
	// State is raw, so that a null can be told from no key.
	State json.RawMessage
}

// reviewed returns "" for a body with no state. An empty or null one is a script's unset variable, and must not turn the guard off.
func (b applyBody) reviewed() (string, error) {
	if b.State == nil {
		return "", nil
	}
	var state string
	if err := json.Unmarshal(b.State, &state); err != nil || state == "" {
		return "", fault.Usage.Errorf("state must be the text that the list of files gave; pass that, or leave it out")
	}
	return state, nil
}

type applyReply struct {
	Checkout string          `json:"checkout"`
	Outcome  session.Outcome `json:"outcome"`
	Files    []git.Lines     `json:"files"`
	// Conflicts has the files that are left for the user to resolve.
	Conflicts []string `json:"conflicts"`
	Branch    string   `json:"branch"`
	Commit    string   `json:"commit"`
	Warnings  []string `json:"warnings"`
}

func (c *call) apply(r session.Record) (any, error) {
	var body applyBody
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	reviewed, err := body.reviewed()
	if err != nil {
		return nil, err
	}
	switch {
	case body.Branch == nil && body.Message != "":
		return nil, fault.Usage.Errorf("message is for branch, since nothing else makes a commit")
	case body.Branch == nil:
		return c.applyToCheckout(r, apply.Options{Conflicts: body.Conflicts, Reviewed: reviewed})
	case body.Conflicts:
		return nil, fault.Usage.Errorf("conflicts is for your files, and branch leaves them alone; leave one out")
	}
	return c.commitTo(r, apply.Branch{Name: *body.Branch, Message: body.Message, Reviewed: reviewed})
}

func (c *call) applyToCheckout(r session.Record, options apply.Options) (any, error) {
	applied := c.service.Apply(c.Context(), r, options)
	if applied.Err != nil {
		return c.conflictReply(applied.Err, applied.Notes)
	}
	return applyReply{Checkout: applied.Checkout, Outcome: applied.Outcome, Files: orEmpty(applied.Files), Conflicts: orEmpty(applied.Conflicted), Warnings: orEmpty(applied.Notes)}, nil
}

func (c *call) commitTo(r session.Record, branch apply.Branch) (any, error) {
	committed, outcome, err := c.service.CommitTo(c.Context(), r, branch)
	if err != nil {
		return c.conflictReply(err, committed.Notes)
	}
	return applyReply{Checkout: committed.Checkout, Outcome: outcome, Files: orEmpty(committed.Files), Conflicts: []string{}, Branch: branch.Name, Commit: committed.Commit, Warnings: orEmpty(committed.Notes)}, nil
}

// conflictReply lists the files of a conflict beside its message. It passes any other error on.
func (c *call) conflictReply(err error, notes []string) (any, error) {
	conflict, isConflict := errors.AsType[*apply.ConflictError](err)
	if !isConflict {
		return nil, err
	}
	c.status = http.StatusConflict
	return map[string]any{"error": err.Error(), "conflicts": conflict.Details, "in_the_way": conflict.InTheWay, "warnings": orEmpty(notes)}, nil
}

// orEmpty keeps a list from being null in JSON.
func orEmpty[Item any](list []Item) []Item { return append([]Item{}, list...) }

func (c *call) remove(r session.Record) (any, error) {
	// A force that was put in the body must not be ignored.
	if err := c.decode(&struct{}{}); err != nil {
		return nil, err
	}
	force, err := strconv.ParseBool(cmp.Or(c.URL.Query().Get("force"), "false"))
	if err != nil {
		return nil, fault.Usage.Errorf("force must be true or false")
	}
	var warnings []string
	removed, kept, err := prune.Remove(context.WithoutCancel(c.Context()), c.warningService(&warnings), []session.Record{r}, force)
	if err != nil {
		return nil, err
	}
	names := []string{}
	for _, attempt := range removed {
		names = append(names, attempt.Name())
	}
	reply := map[string]any{"deleted": names, "warnings": warnings}
	if kept {
		c.status = http.StatusConflict
		reply["error"] = strings.Join(warnings, "\n")
	}
	return reply, nil
}
