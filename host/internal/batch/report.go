package batch

// A batch as someone reads it in the morning.

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/describe"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Report is a status with what each task has said, and with those first that need a person.
type Report struct {
	Summary
	Passed bool           `json:"passed"`
	Tasks  []ReportedTask `json:"tasks"`
}

// ReportedTask is one task of a report. Its texts are cut to a few thousand characters.
type ReportedTask struct {
	TaskStatus
	// Version names the work that is reported, so that a decision can be for that alone.
	Version     string `json:"version"`
	NeedsPerson bool   `json:"needs_person"`
	Runtime     string `json:"runtime"`
	Reply       string `json:"reply"`
	// CheckOutput is the end of a check that it has not passed, alone or with the others.
	CheckOutput string   `json:"check_output"`
	Warnings    []string `json:"warnings"`
	// Prompt is the whole of what it was first asked. Only Task reads that, and only from a session that is still there.
	Prompt string `json:"prompt,omitempty"`
}

// NeedsPerson tells whether the batch can do no more for it, and nobody has decided on it.
func (t TaskStatus) NeedsPerson() bool {
	return t.LeftOut != "" || t.Decision == "" && (t.State == Failed || t.Changed)
}

// LacksRetry tells that it is left out, and that with a retry it would have gone back to its session.
func (t TaskStatus) LacksRetry() bool { return t.LeftOut != "" && t.landing.LacksRetry }

// urgency is lowest for the tasks that a person should look at first: those that one word from them settles, then the failures.
func (t TaskStatus) urgency() int {
	return slices.Index([]bool{
		t.NeedsPerson() && (t.Outcome == session.NeedsReview || t.Outcome == session.Blocked), t.NeedsPerson(), !t.State.HasEnded(), t.Decision == "", true,
	}, true)
}

// InReviewOrder returns its tasks with those first that need a person, and otherwise in the order of the file.
func (s Status) InReviewOrder() []TaskStatus {
	return slices.SortedStableFunc(slices.Values(s.Tasks), func(a, b TaskStatus) int { return a.urgency() - b.urgency() })
}

// Report reads every task's last record.
func (b Batch) Report(ctx context.Context) (Report, error) {
	status, err := b.Status(ctx)
	report := Report{Summary: status.Summary, Passed: status.Passed(), Tasks: []ReportedTask{}}
	for _, task := range status.InReviewOrder() {
		report.Tasks = append(report.Tasks, b.reported(ctx, task))
	}
	return report, cmp.Or(err, ctx.Err())
}

// Task reports one task as it is now.
func (b Batch) Task(ctx context.Context, name string) (ReportedTask, error) {
	v, err := b.view(ctx)
	if err != nil {
		return ReportedTask{}, err
	}
	task, err := v.named(ctx, name)
	v.addChange(ctx, &task)
	reported := b.reported(ctx, task)
	if task.record != nil {
		if first, err := b.service.Get(ctx, session.IDOf(task.uuid), ""); err == nil {
			reported.Prompt = first.Prompt
		}
	}
	return reported, err
}

func (b Batch) reported(ctx context.Context, task TaskStatus) ReportedTask {
	reported := ReportedTask{TaskStatus: task, Version: task.version(), NeedsPerson: task.NeedsPerson(), Warnings: []string{}}
	if task.record == nil {
		return reported
	}
	r, err := b.service.Get(ctx, task.Session, "")
	if err != nil {
		reported.Warnings = append(reported.Warnings, err.Error())
		return reported
	}
	reported.Runtime, reported.Reply, reported.Warnings = r.Runtime, describe.Start(describe.Reply(r)), append(reported.Warnings, r.Warnings...)
	if task.LeftOut != "" {
		if !task.landing.HasLog {
			return reported
		}
		r.CheckOutput = session.TailOf(b.folder.landingFile(task.Session, landingLog), describe.QuotedLength, b.service.Redactor())
	}
	if reported.NeedsPerson {
		reported.CheckOutput = strings.ToValidUTF8(strings.TrimSpace(r.CheckOutput[max(0, len(r.CheckOutput)-describe.QuotedLength):]), "")
	}
	return reported
}

// Describe returns the task's outcome or state, with what a person or a landing has done about it.
func (t TaskStatus) Describe() string {
	words := []string{t.Word()}
	if t.WaitingFor != "" {
		words[0] = "waiting for " + string(t.WaitingFor)
	}
	if t.Changed {
		words = append(words, "line changed")
	}
	if t.Decision != "" {
		words = append(words, string(t.Decision))
	}
	if t.Landed != "" {
		words = append(words, "landed")
	}
	if t.isIn && t.Landed == "" && t.Outcome != session.Unchanged {
		words = append(words, "nothing to land")
	}
	if t.LeftOut != "" {
		words = append(words, "left out")
	}
	return strings.Join(words, ", ")
}

// String is as in +12 -3, and is empty for none.
func (l Lines) String() string {
	if l == (Lines{}) {
		return ""
	}
	return fmt.Sprintf("+%d -%d", l.Added, l.Removed)
}
