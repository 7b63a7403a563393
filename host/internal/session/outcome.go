package session

// The one word for how a run has ended.

import (
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
)

// Outcome is that word. For a run that has not completed, it is the Status.
type Outcome string

// The outcomes of a run that has completed. docs/checks.md explains each.
const (
	Passed      Outcome = "passed"
	Done        Outcome = "done"
	Unchanged   Outcome = "unchanged"
	NeedsReview Outcome = "needs_review"
	Unchecked   Outcome = "unchecked"
	CheckFailed Outcome = "check_failed"
	Blocked     Outcome = "blocked"
)

// Outcomes lists them all, the successes first.
var Outcomes = []Outcome{
	Passed, Done, Unchanged, NeedsReview, Unchecked, CheckFailed, Blocked,
	Outcome(Failed), Outcome(TimedOut), Outcome(Interrupted), Outcome(Cancelled), Outcome(Running),
}

// ParseOutcomes reads those that a user has typed, with commas between. Empty text gives none.
func ParseOutcomes(typed string) (outcomes []Outcome, err error) {
	if typed == "" {
		return nil, nil
	}
	for word := range strings.SplitSeq(typed, ",") {
		outcome := Outcome(asKeyword(strings.TrimSpace(word)))
		if !slices.Contains(Outcomes, outcome) {
			return nil, fault.Usage.Errorf("%q is not an outcome; use one of %s", word, fault.Choices(Outcomes))
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

// IsSuccess tells whether the work may be taken without a person's look.
func (o Outcome) IsSuccess() bool { return o == Passed || o == Done || o == Unchanged }

// Words is the outcome as a sentence has it.
func (o Outcome) Words() string { return strings.ReplaceAll(string(o), "_", " ") }

// Verdict is a check's result for one tree. It is void for any other.
type Verdict struct {
	// CheckPassed is nil if no check gave a verdict.
	CheckPassed *bool `yaml:"check_passed" json:"check_passed"`
	// CheckedTree is git's name for the files that were checked. It is empty in the user's own files.
	CheckedTree string `yaml:"checked_tree,omitempty" json:"checked_tree"`
	// IsUnchanged tells that a run which could write has left those files as it found them.
	IsUnchanged bool `yaml:"unchanged,omitempty" json:"unchanged"`
	// ProtectedFiles are set if the check passes only with the run's own edits to them.
	ProtectedFiles []string `yaml:"protected_files,omitempty" json:"protected_files"`
	// Missing is the program or the folder without which the check, or the setup before it, cannot be run.
	Missing string `yaml:"missing,omitempty" json:"missing"`
}

// FailedCheck tells whether a check has found fault with the work. The status stays completed.
func (v Verdict) FailedCheck() bool { return v.CheckPassed != nil && !*v.CheckPassed }

// Word is the outcome of completed work with this verdict.
func (v Verdict) Word() Outcome {
	switch {
	case v.CheckPassed == nil:
		return Done
	case len(v.ProtectedFiles) > 0:
		return NeedsReview
	case !*v.CheckPassed:
		return CheckFailed
	case v.IsUnchanged:
		return Unchanged
	}
	return Passed
}

// OwnOutcome is that of this attempt alone, as it was when it ended.
func (r Record) OwnOutcome() Outcome {
	switch {
	case r.Status != Completed:
		return Outcome(r.Status)
	case r.Blocked != "":
		return Blocked
	}
	return r.Word()
}

// Succeeded goes by the record's Outcome.
func (r Record) Succeeded() bool { return r.Outcome.IsSuccess() }

// IsTask tells that whatever follows the run up decides its outcome too, since they work towards one result.
func (r Record) IsTask() bool {
	return r.Worktree != "" || r.Batch != "" || r.CheckPassed != nil || r.Blocked != ""
}

// MayBeOfTask is also true for whatever goes on from another record, which may be a task.
func (r Record) MayBeOfTask() bool { return r.IsTask() || r.Parent != "" }

// WorksInCopy tells whether a session works on a copy of the user's files. In a pool it does before it has a worktree here.
// One in their own files has a worktree too, if its sandbox has left edits that could not arrive.
func (s Store) WorksInCopy(r Record) bool {
	if r.Worktree == "" || !r.Sandbox {
		return r.Worktree != "" || r.Pool != ""
	}
	journal, _ := s.JournalOf(r) // Without one, the record tells.
	return journal.DirectCopy == ""
}
