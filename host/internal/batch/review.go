package batch

// A batch as someone goes through it, with what they can do next.

import (
	"context"
	"path/filepath"

	"github.com/apx-runtimes/apx/host/internal/session"
)

// Review is cheap enough to be read again and again, since it has no task's texts or change. Task has those.
type Review struct {
	Summary
	AtWork bool `json:"at_work"`
	// NeedPerson counts the tasks that do, and ToLand those that are good and that no landing has seen.
	NeedPerson int `json:"need_person"`
	ToLand     int `json:"to_land"`
	// LackRetry counts the tasks that are left out, and that a landing with one more retry would send back.
	LackRetry int `json:"lack_retry"`
	// CanLand tells that it has changes which a landing could take, once it is not at work.
	CanLand bool `json:"can_land"`
	// Activity is what its landing is doing now, and Notes are what that has had to tell the user.
	Activity string         `json:"activity"`
	Notes    []string       `json:"notes"`
	Tasks    []ReviewedTask `json:"tasks"`
}

// ReviewedTask is one task of a review.
type ReviewedTask struct {
	Name    string   `json:"name"`
	Subject string   `json:"subject"`
	After   []string `json:"after"`
	Standing
	// Version changes whenever its work does.
	Version string `json:"version"`
	// Word is the one that it counts under in the tally.
	Word     string   `json:"word"`
	Changed  bool     `json:"changed"`
	Decision Decision `json:"decision"`
	Landed   string   `json:"landed"`
	LeftOut  string   `json:"left_out"`
	// Worktree is the name of the one that has its change, if any.
	Worktree    string `json:"worktree"`
	NeedsPerson bool   `json:"needs_person"`
	CanAccept   bool   `json:"can_accept"`
	CanReject   bool   `json:"can_reject"`
	// Hint says how it goes on, if all that it lacks is a runner.
	Hint string `json:"hint"`
}

// Review has the tasks in the order of a report.
func (b Batch) Review(ctx context.Context) (Review, error) {
	status, _, err := b.statusWithoutChanges(ctx)
	review := Review{Summary: status.Summary, AtWork: status.IsAtWork(), Activity: status.Activity, Notes: append([]string{}, status.Notes...), Tasks: []ReviewedTask{}}
	for _, task := range status.InReviewOrder() {
		shown := reviewed(task)
		if !status.Active && task.awaitsRunner() {
			shown.Hint = "the batch is not running; the same `apx batch run` goes on with it"
		}
		if task.LacksRetry() {
			review.LackRetry++
		}
		review.Tasks = append(review.Tasks, shown)
		review.CanLand = review.CanLand || shown.Worktree != "" && status.Comparison == nil
		if shown.NeedsPerson {
			review.NeedPerson++
		}
		if shown.Worktree != "" && task.AwaitsLanding() && task.Outcome != session.Unchanged {
			review.ToLand++
		}
	}
	return review, err
}

// awaitsRunner tells that it has not finished, and has no other reason to wait. Until it has begun, such a reason is its detail.
func (t TaskStatus) awaitsRunner() bool {
	return (t.State == Queued || t.State == Cancelled) && t.Decision == "" && (t.Session != "" || t.Detail == "")
}

func reviewed(task TaskStatus) ReviewedTask {
	can := func(decision Decision) bool {
		return task.Decision != decision && refuseDecision(decision, task, "") == nil
	}
	shown := ReviewedTask{
		Name: task.Name, Subject: task.Subject, After: task.After, Standing: task.Standing, Version: task.version(), Word: task.Word(), Changed: task.Changed, Decision: task.Decision,
		Landed: task.Landed, LeftOut: task.LeftOut, NeedsPerson: task.NeedsPerson(), CanAccept: can(Accepted), CanReject: can(Rejected),
	}
	if task.IsWaiting() {
		shown.Word = waitingWord
	}
	if task.record != nil && task.record.Worktree != "" {
		shown.Worktree = filepath.Base(task.record.Worktree)
	}
	return shown
}
