package service

import (
	"context"
	"fmt"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// Overview is a run as a person thinks of it: one piece of work, whatever attempts and follow-ups it has taken.
type Overview struct {
	// Chain has as its Record the attempt that is at work or, if none is, the one that has had the last word.
	run.Chain
	// First began the run, and Turn began the Chain. They differ after a follow-up. Both are whole records.
	First, Turn session.Record
	// Attempts are oldest first.
	Attempts []Attempt
	// RetryRefusal is why a retry would be refused, or nil.
	RetryRefusal error
}

// Attempt is the header of one record of a run's family.
type Attempt struct {
	session.Record
	// Live tells that it has a supervisor.
	Live bool
	// Apart tells that a hand-off lies between it and the run, so that the two work side by side.
	Apart bool
}

// Overview is the same for every attempt of a run.
func (s Service) Overview(ctx context.Context, r session.Record) (o Overview, err error) {
	if o.Attempts, err = s.attemptsOf(ctx, r); err != nil {
		return o, err
	}
	turns, err := s.Store().Turns(r)
	if err != nil {
		return o, err
	}
	line, err := s.turnsOf(r)
	if err != nil {
		return o, err
	}
	current := turns[len(turns)-1]
	if len(line.working) > 0 { // The last turn may be a message that waits for this one.
		current = line.working[0]
	}
	if o.Chain, err = s.Chain(ctx, current); err != nil {
		return o, err
	}
	first := o.Attempts[slices.IndexFunc(o.Attempts, func(a Attempt) bool { return !a.Apart })]
	if o.First, err = session.Read(first.Path); err != nil {
		return o, err
	}
	turn, err := s.Store().FirstAttempt(o.Record)
	if err != nil { // It has been deleted.
		turn = o.First
	}
	if o.Turn, err = session.Read(turn.Path); err != nil {
		return o, err
	}
	o.RetryRefusal = s.retryRefusal(ctx, o.Chain)
	return o, nil
}

func (s Service) attemptsOf(ctx context.Context, r session.Record) ([]Attempt, error) {
	// A record that is made between these two readings is in neither, or only in the second, and so is never taken to be apart.
	family, err := s.Family(ctx, r)
	if err != nil {
		return nil, err
	}
	own, err := s.Store().Conversation(r)
	if err != nil {
		return nil, err
	}
	attempts := make([]Attempt, len(family))
	for i, relative := range family {
		live, err := s.Store().Supervised(relative)
		if err != nil {
			return nil, err
		}
		isOwn := slices.ContainsFunc(own, func(turn session.Record) bool { return turn.Path == relative.Path })
		attempts[i] = Attempt{Record: relative, Live: live, Apart: !isOwn}
	}
	return attempts, nil
}

// retryRefusal resolves a retry as a start would, which changes nothing.
func (s Service) retryRefusal(ctx context.Context, chain run.Chain) error {
	req := request.Request{Caller: s.Caller, From: &chain.Record, Folder: chain.Record.Cwd, Again: true, Background: true}
	spec, err := s.WarningTo(func(string) {}).resolver().Resolve(ctx, req, chain)
	if err != nil || chain.Record.ErrorKind != sdk.KindNotInstalled {
		return err
	}
	return s.wrongBinary(ctx, spec)
}

// wrongBinary tells only of a binary that the settings name. A plugin would have to be started to learn its default.
func (s Service) wrongBinary(ctx context.Context, spec run.Spec) error {
	names := run.SplitRuntimes(spec.Runtime)
	if len(names) != 1 || spec.Pool != "" { // Another runtime, or a worker, may do.
		return nil
	}
	runtime, err := s.planner().Runtime(ctx, spec, names[0])
	if err != nil {
		return err
	}
	if setting, found := runtime.Context(); !found && runtime.Settings.Binary != "" {
		return fmt.Errorf("%s is still not an executable that apx can find; %s", setting.Binary, runtime.BinaryHint())
	}
	return nil
}
