package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Chain is how a chain of attempts stands, with what a person should be told about it.
type Chain struct {
	// Record is the latest attempt.
	Record session.Record `json:"record"`
	// Earlier has the attempts that failed before it took over.
	Earlier []session.Record `json:"earlier"`
	// Live tells that its supervisor is still at work, as it can be after a close.
	Live bool `json:"live"`
	// CutShort tells that a failure is not the task's own, because one of its processes was killed or because of MachineFault.
	CutShort     bool   `json:"cut_short,omitempty"`
	MachineFault string `json:"machine_fault,omitempty"`
	// Hint is what to do about a failure.
	Hint     string   `json:"hint"`
	Warnings []string `json:"warnings"`
	// Typed tells that the reply was to fit a schema.
	Typed bool `json:"typed,omitempty"`
}

// NewChain returns the chain of one attempt.
func NewChain(r session.Record, journal session.Journal) Chain {
	return Chain{Record: r, Hint: journal.Hint, Warnings: journal.Warnings, Typed: journal.HasSchema, CutShort: journal.CutShort, MachineFault: journal.MachineFault}
}

// Whole returns the latest record, with the start of the first, and the time, usage, files and denied actions of them all.
func (c Chain) Whole() session.Record {
	whole := c.Record
	for _, r := range slices.Backward(c.Earlier) {
		whole.Started = r.Started
		whole.Files = slices.Compact(slices.Sorted(slices.Values(slices.Concat(whole.Files, r.Files))))
		whole.Denied = slices.Concat(slices.DeleteFunc(slices.Clone(r.Denied), func(action string) bool { return slices.Contains(whole.Denied, action) }), whole.Denied)
		whole.WorkSeconds += r.WorkSeconds
		whole.InputTokens = session.Sum(whole.InputTokens, r.InputTokens)
		whole.OutputTokens = session.Sum(whole.OutputTokens, r.OutputTokens)
		whole.CostUSD = session.AddCosts(whole.CostUSD, r.CostUSD)
		whole.CostComputed = whole.CostComputed || r.CostComputed
	}
	return whole
}

// Fault says in a few words why an attempt that has ended is no success.
func Fault(r session.Record) string {
	switch r.OwnOutcome() {
	case session.CheckFailed:
		return "the check failed"
	case session.NeedsReview:
		if r.Worktree == "" && r.CheckedTree == "" {
			return "the check passes, but these protected files have lost lines, or had tests switched off: " + plain.Line(strings.Join(r.ProtectedFiles, ", "), 500)
		}
		return "the check passes only with the run's own edits to " + plain.Line(strings.Join(r.ProtectedFiles, ", "), 500)
	case session.Blocked:
		return "it is blocked: " + r.Blocked
	}
	return r.Error
}

// Reason says the same of the whole run, for a record that has that one's outcome. It is empty for a success, and while the run goes on.
func Reason(r session.Record) string {
	switch {
	case r.Succeeded() || r.Outcome == session.Outcome(session.Running):
		return ""
	case r.Outcome == session.Unchecked:
		return "its files have changed since they were checked"
	case r.Outcome != r.OwnOutcome():
		return fmt.Sprintf("it has gone on as %s, whose outcome is %s", r.OutcomeOf, r.Outcome)
	}
	return Fault(r)
}

// Switches says why each earlier attempt gave way to the next.
func (c Chain) Switches() (reasons []string) {
	attempts := append(slices.Clone(c.Earlier), c.Record)
	for i, failed := range c.Earlier {
		next := attempts[i+1]
		if next.Relation == session.Retry {
			reasons = append(reasons, fmt.Sprintf("%s was asked again as %s, because %s", next.Runtime, next.ID, Fault(failed)))
			continue
		}
		kind := cmp.Or(string(failed.ErrorKind), string(failed.Status))
		reasons = append(reasons, fmt.Sprintf("%s failed (%s), so %s took over as %s: %s", failed.Runtime, kind, next.Runtime, next.ID, Fault(failed)))
	}
	return reasons
}
