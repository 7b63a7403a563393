package service

// The outcome of a whole run, as it is now. Every surface gets it from here.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/watch"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// WithOutcomes gives each record the outcome of its run: that of its last attempt or, for a task, of its last follow-up.
// A verdict counts only while the worktree holds the files that were checked.
func (s Service) WithOutcomes(ctx context.Context, records []session.Record) error {
	deciders := make([]*session.Record, len(records))
	// Runs that share a worktree share one look at it.
	byID := map[string]*session.Record{}
	var looking errgroup.Group
	looking.SetLimit(runtime.NumCPU())
	for i, r := range records {
		if deciders[i] = byID[r.Path]; deciders[i] != nil {
			continue
		}
		turns, err := s.turnsThatDecide(ctx, r)
		if err != nil {
			return errors.Join(err, looking.Wait())
		}
		last := turns[len(turns)-1]
		if byID[last.Path] == nil {
			byID[last.Path] = &last
			looking.Go(func() error { return s.doubt(ctx, &last) })
		}
		deciders[i] = byID[last.Path]
		for _, turn := range turns {
			if turn.IsTask() {
				byID[turn.Path] = deciders[i]
			}
		}
	}
	if err := looking.Wait(); err != nil {
		return err
	}
	for i, decider := range deciders {
		if records[i].Outcome = decider.Outcome; decider.Path != records[i].Path {
			records[i].OutcomeOf = decider.ID
		}
	}
	return nil
}

// WithOutcome is WithOutcomes for one.
func (s Service) WithOutcome(ctx context.Context, r session.Record) (session.Record, error) {
	records := []session.Record{r}
	err := s.WithOutcomes(ctx, records)
	return records[0], err
}

// turnsThatDecide returns the headers of some attempts of a record's run, the last of which decides its outcome.
func (s Service) turnsThatDecide(ctx context.Context, r session.Record) ([]session.Record, error) {
	last, err := s.Latest(ctx, r)
	if err != nil || !last.IsTask() {
		return []session.Record{last}, err
	}
	turns, err := s.Store().Turns(last)
	if err == nil && turns[len(turns)-1].ID != last.ID {
		turns[len(turns)-1] = s.Recovered(ctx, turns[len(turns)-1])
	}
	return turns, err
}

// doubt sets a record's own outcome, or unchecked if its worktree is not known to hold the files that were checked.
func (s Service) doubt(ctx context.Context, r *session.Record) error {
	if r.Outcome = r.OwnOutcome(); r.CheckedTree == "" || r.Worktree == "" || r.Status != session.Completed || r.Blocked != "" {
		return nil
	}
	w, err := worktree.Open(s.Home, r.Worktree)
	if errors.Is(err, fs.ErrNotExist) { // There are no files left to change.
		return nil
	}
	holds := false
	if err == nil {
		holds, err = w.Holds(ctx, r.CheckedTree)
	}
	if err != nil && ctx.Err() == nil {
		s.warn(fmt.Sprintf("whether the files of %s have changed since its check cannot be told: %v", r.ID, err))
	}
	if !holds {
		r.Outcome = session.Unchecked
	}
	return ctx.Err()
}

// withOutcome also has the chain's hint fit an outcome that is no longer its own.
func (s Service) withOutcome(ctx context.Context, chain run.Chain) (_ run.Chain, err error) {
	if chain.Record, err = s.WithOutcome(ctx, chain.Record); err != nil {
		return chain, err
	}
	r := chain.Record
	for i := range chain.Earlier {
		chain.Earlier[i].Outcome, chain.Earlier[i].OutcomeOf = r.Outcome, cmp.Or(r.OutcomeOf, r.ID)
	}
	switch {
	case r.Outcome == session.Unchecked:
		chain.Hint = "`apx check " + r.ID + "` checks them as they are now"
	case r.Outcome != r.OwnOutcome():
		chain.Hint = "`apx session get " + r.OutcomeOf + "` shows how it has gone on"
	}
	return chain, nil
}

// Task is Chain for all the work that goes on from a record. Its Record is the attempt that decides the outcome,
// and Earlier has every other, those of follow-ups too.
func (s Service) Task(ctx context.Context, first session.Record) (run.Chain, error) {
	chain, err := s.Turns(ctx, first)
	if err != nil {
		return chain, err
	}
	return chain, s.doubt(ctx, &chain.Record)
}

// Turns is Task with the outcome that the last turn has ended with. It does not read the worktree, which may have changed since.
func (s Service) Turns(ctx context.Context, first session.Record) (run.Chain, error) {
	turns, err := s.Store().Turns(first)
	if err != nil {
		return run.Chain{}, err
	}
	last := len(turns) - 1
	chain, err := s.ownChain(ctx, turns[last])
	if err != nil {
		return chain, err
	}
	chain.Earlier, chain.Record.Outcome = append(turns[:last], chain.Earlier...), chain.Record.OwnOutcome()
	return chain, nil
}

// selectsOutcome keeps one record of each run with one of these outcomes: the attempt that decides it.
func (s Service) selectsOutcome(ctx context.Context, r *session.Record, wanted []session.Outcome) (selects bool, err error) {
	*r, err = s.WithOutcome(ctx, *r)
	return slices.Contains(wanted, r.Outcome) && r.OutcomeOf == "", err
}

// Spent is what a chain has used of its limits, for a round that goes on from it with nobody asking.
func (s Service) Spent(chain run.Chain) run.Spent { return watch.SpentBy(s.Home, chain.Record) }
