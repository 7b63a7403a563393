package batch

// What a person has decided about a task.

import (
	"context"
	"fmt"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Decision is a person's word on a task's change.
type Decision string

const (
	// Accepted lets a task that needs review land. On one that has passed, it only says that someone has looked.
	Accepted Decision = "accepted"
	// Rejected keeps a task from landing, and its session as it is.
	Rejected Decision = "rejected"
)

// decided is a line of the log of decisions.
type decided struct {
	UUID     string   `json:"uuid"`
	Decision Decision `json:"decision"`
	// Session and Tree are the attempt and the files that it was about.
	Session string `json:"session"`
	Tree    string `json:"tree,omitempty"`
}

func (f Folder) decisions() string { return f.path("decisions.jsonl") }

// on returns the decision if it still holds. None outlasts a follow-up, and an accept is only for the files that were checked.
func (d decided) on(task Standing) Decision {
	isSameWork := task.record == nil || task.record.CheckedTree == d.Tree && task.Outcome != session.Unchecked
	if d.Session != task.Session || d.Decision == Accepted && !isSameWork {
		return ""
	}
	return d.Decision
}

// isRejected reads a task's records only if the log has ever rejected it.
func (v *view) isRejected(ctx context.Context, task Task) bool {
	_ = v.readOn() // A landing that cannot read the log takes nothing.
	v.mu.Lock()
	last := v.decisions[task.UUID]
	v.mu.Unlock()
	if last.Decision != Rejected {
		return false
	}
	status, _ := v.status(ctx, task, facts{}) // Starting the task reports the error.
	return status.Decision == Rejected
}

// version names a task's work as it is now: its attempt, the files that were checked, and whether it still has those.
func (s Standing) version() string {
	switch {
	case s.record == nil:
		return s.Session
	case s.Outcome == session.Unchecked:
		return s.Session + ":" + string(session.Unchecked)
	}
	return s.Session + ":" + s.record.CheckedTree
}

// Decide notes a decision on each of some tasks or, if one is refused, on none. It returns how they then stand.
// seen has the version that the person has looked at, or only its session, for the tasks for which that is known.
func (b Batch) Decide(ctx context.Context, decision Decision, names []string, seen map[string]string) ([]TaskStatus, error) {
	if !b.service.Caller.May(request.Answer) {
		return nil, fault.Usage.Errorf("only the user can accept or reject a task, and not from inside a run")
	}
	v, err := b.view(ctx)
	if err != nil {
		return nil, err
	}
	var tasks []TaskStatus
	for _, name := range names {
		task, err := v.named(ctx, name)
		if err == nil {
			err = refuseDecision(decision, task, seen[name])
		}
		if err != nil {
			return nil, fmt.Errorf("nothing was %s: %w", decision, err)
		}
		tasks = append(tasks, task)
	}
	for i, task := range tasks {
		entry := decided{UUID: task.uuid, Decision: decision, Session: task.Session}
		if task.record != nil {
			entry.Tree = task.record.CheckedTree
		}
		if err := files.AppendJSON(b.folder.decisions(), entry); err != nil {
			return nil, err
		}
		tasks[i].Decision = decision
	}
	return tasks, nil
}

func refuseDecision(decision Decision, task TaskStatus, seen string) error {
	switch {
	case seen != "" && seen != task.Session && seen != task.version():
		return fault.Conflict.Errorf("%s has gone on since you looked at it; look again", task.Name)
	case task.State == Running:
		return fault.Conflict.Errorf("%s is at work; wait for it, or cancel it", task.Name)
	case decision == Rejected && task.Landed != "":
		return fault.Conflict.Errorf("%s has landed, as %.12s; `git revert` on the branch takes it back", task.Name, task.Landed)
	case decision == Accepted && task.State != Passed && task.Outcome != session.NeedsReview:
		return fault.Conflict.Errorf("only a task that has passed or needs review can be accepted, and %s is %s; `apx session send` gives it feedback", task.Name, task.Word())
	}
	return nil
}
