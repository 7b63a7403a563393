package service

// Finding records through the index, or else by reading them all. Both give the same.

import (
	"context"
	"iter"

	"github.com/apx-runtimes/apx/host/internal/index"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// matching recovers each record before it is tested.
func (s Service) matching(ctx context.Context, q session.Query, refresh bool) iter.Seq2[session.Record, error] {
	return func(yield func(session.Record, error) bool) {
		for r, err := range s.candidates(ctx, q, refresh) {
			if err != nil {
				yield(session.Record{}, err)
				return
			}
			r = s.Recovered(ctx, r)
			selects := q.Selects(r)
			if selects && len(q.Outcomes) > 0 {
				selects, err = s.selectsOutcome(ctx, &r, q.Outcomes)
			}
			if (selects || err != nil) && !yield(r, err) || err != nil {
				return
			}
		}
	}
}

func fullEffort(refresh bool) index.Effort {
	if refresh {
		return index.Refresh
	}
	return index.Build
}

// openIndex returns nil if there is none to be had.
func (s Service) openIndex(ctx context.Context, q session.Query, effort index.Effort) *index.Index {
	x, err := index.Open(ctx, s.Store(), q, effort)
	if err != nil {
		s.Log.Debug("the index is not used", "error", err)
	}
	return x
}

// candidates is session.Store.All. The newest few of all records are quick to find without an index, so that builds none.
func (s Service) candidates(ctx context.Context, q session.Query, refresh bool) iter.Seq2[session.Record, error] {
	return func(yield func(session.Record, error) bool) {
		effort := index.CatchUp
		if q.IsFiltered() || refresh {
			effort = fullEffort(refresh)
		}
		var last *session.Record
		if x := s.openIndex(ctx, q, effort); x != nil {
			defer x.Close()
			var isOver bool
			last, isOver = s.yieldIndexed(ctx, x, q, yield)
			if isOver {
				return
			}
		}
		for r, err := range s.Store().All(ctx, q) {
			if (err != nil || last == nil || session.NewestFirst(*last, r) < 0) && !yield(r, err) {
				return
			}
		}
	}
}

// yieldIndexed is not over if the index has failed. It then returns the last record that it has given, if any.
func (s Service) yieldIndexed(ctx context.Context, x *index.Index, q session.Query, yield func(session.Record, error) bool) (last *session.Record, isOver bool) {
	for paths, err := range x.Select() {
		if err != nil {
			s.Log.Debug("the index has failed", "error", err)
			x.Discard(ctx, err)
			return last, false
		}
		records, err := s.Store().ReadSome(ctx, q, paths)
		if err != nil {
			yield(session.Record{}, err)
			return last, true
		}
		for _, r := range records {
			last = &r
			if !yield(r, nil) {
				return last, true
			}
		}
	}
	return last, true
}

// Usage adds up the sessions that match, but for a worker's copies. The ledger can be grouped by label only with byLabel, which may take longer.
func (s Service) Usage(ctx context.Context, f Filter, byLabel bool) (session.Ledger, error) {
	q, err := s.query(ctx, f)
	if err != nil {
		return nil, err
	}
	if q.Text == "" && q.File == "" && len(q.Outcomes) == 0 {
		if ledger, isSummed, err := s.summedUsage(ctx, q, f.Refresh, byLabel); isSummed {
			return ledger, err
		}
	}
	ledger := session.Ledger{}
	for r, err := range s.matching(ctx, q, f.Refresh) {
		if err != nil {
			return nil, err
		}
		if r.CopyOf == "" {
			ledger.Add(r)
		}
	}
	return ledger, nil
}

// summedUsage takes the index's own sums, and reads only the records that those leave out.
func (s Service) summedUsage(ctx context.Context, q session.Query, refresh, byLabel bool) (ledger session.Ledger, isSummed bool, err error) {
	x := s.openIndex(ctx, q, fullEffort(refresh))
	if x == nil {
		return nil, false, nil
	}
	defer x.Close()
	ledger, paths, err := x.Usage(byLabel)
	if err != nil {
		x.Discard(ctx, err)
		return nil, false, nil
	}
	records, err := s.Store().ReadSome(ctx, q, paths)
	for _, r := range records {
		if r = s.Recovered(ctx, r); r.CopyOf == "" && q.Selects(r) {
			ledger.Add(r)
		}
	}
	return ledger, true, err
}
