package service

import (
	"context"

	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/eventlog"
	"github.com/apx-runtimes/apx/host/internal/run/recovery"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Get returns the whole record that a user names; see session.Store.Find.
func (s Service) Get(ctx context.Context, name, projectID string) (session.Record, error) {
	r, err := s.Store().Find(ctx, name, projectID)
	if err != nil {
		return session.Record{}, err
	}
	return s.withDetails(s.Recovered(ctx, r)), nil
}

// withDetails adds what is too long for a record's header.
func (s Service) withDetails(r session.Record) session.Record {
	if r.CheckPassed != nil || r.Missing != "" {
		r.CheckOutput = session.Dir(s.Home, r.ID).CheckOutput(s.RedactorFor(r))
	}
	return s.withOpenQuestions(r)
}

// Recovered asks for a record to be recovered, so that no caller is told that a run is going whose supervisor is known to be dead.
// If that fails, the record is as it was, with a warning.
func (s Service) Recovered(ctx context.Context, r session.Record) session.Record {
	r, err := s.inPassing().Recover(ctx, r)
	if err != nil && ctx.Err() == nil {
		s.warn(err.Error())
	}
	return r
}

func (s Service) inPassing() recovery.Recoverer {
	return recovery.Recoverer{Store: s.Store(), Log: s.Log, InPassing: true}
}

// Chain returns how the chain stands that goes on from a record, with the whole record of its latest attempt.
func (s Service) Chain(ctx context.Context, r session.Record) (run.Chain, error) {
	chain, err := s.ownChain(ctx, r)
	if err != nil {
		return chain, err
	}
	return s.withOutcome(ctx, chain)
}

// ownChain is Chain with no look at what has happened since it ended.
func (s Service) ownChain(ctx context.Context, r session.Record) (run.Chain, error) {
	chain, problem, err := s.readChain(ctx, r, s.inPassing())
	if problem != nil {
		chain.Warnings = append(chain.Warnings, problem.Error())
	}
	return chain, err
}

// readChain returns as problem why the latest attempt needs recovering and could not be.
func (s Service) readChain(ctx context.Context, first session.Record, recoverer recovery.Recoverer) (chain run.Chain, problem, err error) {
	var attempts []session.Record
	var live bool
	for header, err := range s.Store().Attempts(first) {
		if err != nil {
			return run.Chain{}, nil, err
		}
		// Asked before the record is read, so that one that is not live is final.
		live, err = s.Store().Supervised(header)
		if err != nil {
			return run.Chain{}, nil, err
		}
		r, err := session.Read(header.Path)
		if err != nil {
			return run.Chain{}, nil, err
		}
		r, problem = recoverer.Recover(ctx, r)
		attempts = append(attempts, r)
	}
	if ctx.Err() != nil {
		return run.Chain{}, nil, ctx.Err()
	}
	last := len(attempts) - 1
	journal, err := s.Store().JournalOf(attempts[last])
	if err != nil {
		return run.Chain{}, nil, err
	}
	chain = run.NewChain(s.withDetails(attempts[last]), journal)
	chain.Earlier = attempts[:last]
	chain.Live = live
	return chain, problem, nil
}

// Latest returns the header of the latest attempt in the chain that goes on from a record. As a rule that is the record itself.
func (s Service) Latest(ctx context.Context, r session.Record) (session.Record, error) {
	if r.OwnOutcome().IsSuccess() && r.CheckedTree == "" || r.Status == session.Running { // which spares a list most journals
		return r, nil
	}
	for attempt, err := range s.Store().Attempts(r) {
		if err != nil {
			return session.Record{}, err
		}
		r = attempt
	}
	return s.Recovered(ctx, r), nil
}

// Family returns the headers of all the runs that a record is linked to by parent, oldest first.
func (s Service) Family(ctx context.Context, r session.Record) ([]session.Record, error) {
	family, err := s.Store().Family(r)
	if err != nil {
		return nil, err
	}
	for i, relative := range family {
		family[i] = s.Recovered(ctx, relative)
	}
	return family, s.WithOutcomes(ctx, family)
}

// Events passes emit the events of a record and of the attempts after it. With follow it goes on until the last has ended.
func (s Service) Events(ctx context.Context, r session.Record, follow bool, emit func(run.Event)) error {
	if r.Format == 0 { // the Node APX keeps none
		return nil
	}
	check := s.supervisorCheck(ctx)
	for attempt, err := range s.Store().Attempts(r) {
		if err != nil {
			return err
		}
		dir := session.Dir(s.Home, attempt.ID)
		if follow {
			err = eventlog.Follow(ctx, dir, emit, func() { check(attempt) })
		} else {
			err = eventlog.Read(ctx, dir, emit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// StderrTail returns the end of what a run's CLI wrote to stderr.
func (s Service) StderrTail(r session.Record) string {
	return session.Dir(s.Home, r.ID).StderrTail(s.RedactorFor(r))
}
