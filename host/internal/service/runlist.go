package service

// A list with one entry for each run, however many attempts it has, and for each task, however many follow-ups.

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// ListedRun has the headers of a run's two ends. First is the earliest attempt that is left, and Last is the one that decides its outcome.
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
	var runs []ListedRun
	finder := runFinder{Service: s, seen: map[string]bool{}, plain: map[string]bool{}}
	for r, err := range s.candidates(ctx, wide, f.Refresh) {
		if err != nil {
			return nil, err
		}
		if r = s.Recovered(ctx, r); r.CopyOf != "" || !wide.Selects(r) {
			continue
		}
		listed, isNew, err := finder.runOf(ctx, r)
		selects := isNew && q.SelectsOutcome(listed.Last)
		if selects && len(q.Outcomes) > 0 {
			err = s.doubt(ctx, &listed.Last)
			selects = slices.Contains(q.Outcomes, listed.Last.Outcome)
		}
		if err != nil {
			return nil, err
		}
		if selects {
			runs = append(runs, listed)
		}
		if selects && len(runs) == limit {
			break
		}
	}
	var looking errgroup.Group
	looking.SetLimit(runtime.NumCPU())
	for i := range runs {
		looking.Go(func() (err error) {
			if runs[i].Attempts == 0 {
				runs[i], err = s.runEndingWith(runs[i].Last)
			}
			if err != nil || len(q.Outcomes) > 0 { // It has its outcome.
				return err
			}
			return s.doubt(ctx, &runs[i].Last)
		})
	}
	return runs, looking.Wait()
}

// runFinder gives each run once, and reads the turns of each conversation once.
type runFinder struct {
	Service
	// seen has the paths of the attempts whose run it has given, and plain those of the turns that are known to be of no task.
	seen, plain map[string]bool
}

// runOf leaves all but Last empty for a run that is no task.
func (f runFinder) runOf(ctx context.Context, r session.Record) (listed ListedRun, isNew bool, err error) {
	if f.seen[r.Path] {
		return listed, false, nil
	}
	last, err := f.Latest(ctx, r)
	if err != nil || f.seen[last.Path] {
		return listed, false, err
	}
	turns, err := f.taskOf(last)
	if err != nil {
		return listed, false, err
	}
	if len(turns) == 0 {
		f.seen[last.Path] = true
		return ListedRun{Last: last}, true, nil
	}
	isNew = !f.seen[turns[0].Path] // A message that never had its turn is not among them.
	for _, turn := range turns {
		f.seen[turn.Path] = true
	}
	return ListedRun{First: slices.MinFunc(turns, byStart), Last: f.decider(ctx, turns), Attempts: len(turns)}, isNew, nil
}

// taskOf returns the turns of the task that a run's last attempt is part of, if any. Plain runs that came before the task are not.
func (f runFinder) taskOf(last session.Record) ([]session.Record, error) {
	if !last.MayBeOfTask() || f.plain[last.Path] {
		return nil, nil
	}
	turns, err := f.Store().Turns(last)
	if err != nil {
		return nil, err
	}
	var start *session.Record
	for i, turn := range turns {
		if turn.IsTask() && (start == nil || turn.Started.Before(start.Started)) {
			start = &turns[i]
		}
	}
	if start != nil {
		begun, err := f.runEndingWith(*start)
		if err != nil {
			return nil, err
		}
		start = &begun.First
	}
	var task []session.Record
	for _, turn := range turns {
		if start == nil || turn.Started.Before(start.Started) {
			f.plain[turn.Path] = true
		} else {
			task = append(task, turn)
		}
	}
	if f.plain[last.Path] {
		return nil, nil
	}
	return task, nil
}

func byStart(a, b session.Record) int { return a.Started.Compare(b.Started) }

// decider returns the turn that is at work, and not a message that waits for it, or else the last to have ended.
func (s Service) decider(ctx context.Context, turns []session.Record) (turn session.Record) {
	for _, turn = range turns {
		if turn.Status != session.Running {
			continue
		}
		if turn = s.Recovered(ctx, turn); turn.Status == session.Running {
			return turn
		}
	}
	return s.Recovered(ctx, turn)
}

// forAnyAttempt lets in the attempts that a later one may have taken over from, if the query asks for what only they may have.
func forAnyAttempt(q session.Query) session.Query {
	if len(q.Outcomes) > 0 && (cmp.Or(q.Text, q.File, q.Runtime, q.Agent) != "" || q.Status != "" || len(q.Labels) > 0 || !q.Until.IsZero()) {
		q.Outcomes, q.OrTasks = slices.Concat(q.Outcomes, retriable), true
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
