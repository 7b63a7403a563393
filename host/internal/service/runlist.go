package service

// A list with one entry for each run, however many attempts it has.

import (
	"context"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// ListedRun has the headers of a run's two ends. First is the earliest attempt that is left, and Last has the run's outcome.
type ListedRun struct {
	First, Last session.Record
	Attempts    int
}

// Runs is List for the runs of which any attempt matches, in the order of the newest that does. It leaves out a worker's copies.
func (s Service) Runs(ctx context.Context, f Filter, limit int) ([]ListedRun, error) {
	q, err := s.query(ctx, f)
	if err != nil {
		return nil, err
	}
	wide := forAnyAttempt(q)
	var lasts []session.Record
	seen := map[string]bool{}
	for r, err := range s.candidates(ctx, wide, f.Refresh) {
		if err != nil {
			return nil, err
		}
		if r = s.Recovered(ctx, r); r.CopyOf != "" || !wide.Selects(r) {
			continue
		}
		last, err := s.Latest(ctx, r)
		selects := err == nil && !seen[last.Path] && q.SelectsOutcome(last)
		seen[last.Path] = true
		if selects && len(q.Outcomes) > 0 {
			selects, err = s.selectsOutcome(ctx, &last, q.Outcomes)
		}
		if err != nil {
			return nil, err
		}
		if selects {
			lasts = append(lasts, last)
		}
		if selects && len(lasts) == limit {
			break
		}
	}
	if len(q.Outcomes) == 0 { // Otherwise they have them.
		if err := s.WithOutcomes(ctx, lasts); err != nil {
			return nil, err
		}
	}
	runs := make([]ListedRun, len(lasts))
	for i, last := range lasts {
		if runs[i], err = s.runEndingWith(last); err != nil {
			return nil, err
		}
	}
	return runs, nil
}

// forAnyAttempt lets in the attempts that a later one may have taken over from, if the query asks for what only they may have.
func forAnyAttempt(q session.Query) session.Query {
	if len(q.Outcomes) > 0 && (q.Text != "" || q.File != "" || q.Runtime != "" || q.Status != "" || !q.Until.IsZero()) {
		q.Outcomes = slices.Concat(q.Outcomes, retriable)
	}
	return q
}

// retriable are the outcomes that an attempt with a successor has of its own.
var retriable = slices.DeleteFunc(slices.Clone(session.Outcomes), func(o session.Outcome) bool { return o.IsSuccess() || o == session.Unchecked })

func (s Service) runEndingWith(last session.Record) (ListedRun, error) {
	listed := ListedRun{First: last, Last: last}
	seen := map[string]bool{last.ID: true}
	for listed.First.IsLaterAttempt() && !seen[listed.First.Parent] {
		earlier, err := s.Store().ByID(listed.First.Parent)
		if files.Exhausted(err) {
			return listed, err
		}
		if err != nil { // It is pruned or damaged.
			break
		}
		listed.First, seen[earlier.ID] = earlier, true
	}
	listed.Attempts = len(seen)
	return listed, nil
}
