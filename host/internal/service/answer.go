package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/question"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run/adapter"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Reply is a person's answer.
type Reply struct {
	// Question is its id. It can be left out while only one is open.
	Question string
	// Answer is allow or deny, in any letter case.
	Answer string
	// By says who gives it, and where.
	By string
}

// Answer answers a question of the chain that goes on from a record, and returns that question. Only the first answer counts.
// No tool of a model's may lead here.
func (s Service) Answer(ctx context.Context, r session.Record, reply Reply) (session.Question, error) {
	answer := session.Answer(strings.ToLower(reply.Answer))
	if answer != session.Allow && answer != session.Deny {
		return session.Question{}, fault.Usage.Errorf("%q is no answer; say allow or deny", plain.Line(reply.Answer, 100))
	}
	if !s.Caller.May(request.Answer) {
		return session.Question{}, fault.Usage.Errorf("only a person can answer, and this command is inside the run %s; use a terminal of your own", s.Caller.Inside)
	}
	chain, err := s.ownChain(ctx, r)
	if err != nil {
		return session.Question{}, err
	}
	latest := chain.Record
	folder := question.In(session.Dir(s.Home, latest.ID))
	q, err := chooseQuestion(latest.Name(), folder.All(), strings.ToLower(reply.Question))
	if err != nil {
		return session.Question{}, err
	}
	if q.IsOpen() && !chain.Live {
		return session.Question{}, fault.Conflict.Errorf("%s has ended, so nothing waits for an answer", latest.Name())
	}
	err = folder.Answer(q.ID, answer, plain.Line(reply.By, 200))
	q = folder.WithAnswer(q)
	if errors.Is(err, question.ErrAnswered) {
		return q, fault.Conflict.Errorf("the question %s was %s already, and that stands", q.ID, q.Standing())
	}
	if err != nil {
		return session.Question{}, fmt.Errorf("the answer cannot be stored, so the question is still open: %w", err)
	}
	if err := s.Backend(latest.Pool).PassAnswer(ctx, latest); err != nil {
		s.warn("the answer is stored, and is sent once this is mended: " + err.Error())
	}
	return q, nil
}

func chooseQuestion(name string, all []session.Question, id string) (session.Question, error) {
	var open []string
	for _, q := range all {
		if q.IsOpen() {
			open = append(open, q.ID)
		}
	}
	switch {
	case id != "":
	case len(open) == 1:
		id = open[0]
	case len(open) > 1:
		return session.Question{}, fault.Usage.Errorf("%s has %d open questions (%s); name one with --question, and see them with `apx session get %[1]s`", name, len(open), fault.Choices(open))
	case len(all) > 0:
		return session.Question{}, fault.Conflict.Errorf("%s has no open question; its last was %s", name, all[len(all)-1].Standing())
	default:
		return session.Question{}, fault.Conflict.Errorf("%s has no open question; `apx session list --status running` shows which run waits for an answer", name)
	}
	i := slices.IndexFunc(all, func(q session.Question) bool { return q.ID == id })
	if i < 0 {
		return session.Question{}, fault.NotFound.Errorf("%s is not asking a question %q; `apx session get %[1]s` shows what it asks", name, plain.Line(id, 100))
	}
	return all[i], nil
}

// withOpenQuestions puts them in whole, since nobody should allow what they have seen only a part of.
func (s Service) withOpenQuestions(r session.Record) session.Record {
	if len(r.Questions) == 0 {
		return r
	}
	folder := question.In(session.Dir(s.Home, r.ID))
	var shown []session.Question
	open := folder.Open()
	for _, q := range r.Questions {
		isOpen := slices.ContainsFunc(open, func(other session.Question) bool { return other.ID == q.ID })
		if !isOpen {
			shown = append(shown, folder.WithAnswer(q)) // which the supervisor may not have noted yet
		}
	}
	r.Questions = append(shown, open...)
	return r
}

// WatchQuestions calls show with the attempt under way and its open questions, again and again until the chain has ended or ctx is done.
// For a run that did not ask for questions it returns at once.
func (s Service) WatchQuestions(ctx context.Context, r session.Record, show func(attempt session.Record, open []session.Question)) error {
	if r.Format == 0 {
		return nil
	}
	options, err := adapter.OptionsOf(session.Dir(s.Home, r.ID))
	if err != nil || !options.Ask {
		return err
	}
	return s.awaitSupervisor(ctx, r, func(live session.Record) error {
		show(live, question.In(session.Dir(s.Home, live.ID)).Open())
		return nil
	})
}
