package service

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Filter selects sessions, in the words of a user. An empty field selects all.
type Filter struct {
	// Project is where names are looked up, also with AllProjects.
	Project     apc.Project
	AllProjects bool
	Agent       string
	// Runtime may be an alias.
	Runtime string
	Status  string
	Since   time.Time
}

// query resolves a filter's names, and refuses one that can only be a mistake.
func (s Service) query(ctx context.Context, f Filter) (session.Query, error) {
	status, err := session.ParseStatus(f.Status)
	if err != nil {
		return session.Query{}, err
	}
	q := session.Query{Agent: strings.ToLower(f.Agent), Runtime: s.runtimeName(ctx, f), Status: status, Since: f.Since}
	if !f.AllProjects {
		q.Project = f.Project.ID
	}
	return q, s.checkAgent(f, q)
}

func (s Service) runtimeName(ctx context.Context, f Filter) string {
	typed := strings.ToLower(f.Runtime)
	if typed == "" {
		return ""
	}
	catalog, err := s.Catalog(f.Project.Root)
	if err != nil {
		s.warn(err.Error())
		return typed
	}
	runtime, err := catalog.Resolve(ctx, typed)
	if err != nil { // it may have been removed since its sessions ran
		s.warn(err.Error())
		return typed
	}
	return runtime.Name
}

// checkAgent takes an agent that has sessions, which one that has been deleted keeps, or that the project defines.
func (s Service) checkAgent(f Filter, q session.Query) error {
	if q.Agent == "" || f.AllProjects && f.Project.Root == "" { // there is no list of agents to go by
		return nil
	}
	count, err := s.store().Count(session.Query{Project: q.Project, Agent: q.Agent})
	if err != nil || count > 0 {
		return err
	}
	if _, err := f.Project.Agent(s.Home, q.Agent); fault.KindOf(err) == fault.NotFound {
		return err
	}
	return nil
}

// All yields the headers of the sessions that match, newest first. An error is the last thing that it yields.
func (s Service) All(ctx context.Context, f Filter) iter.Seq2[session.Record, error] {
	q, err := s.query(ctx, f)
	if err != nil {
		return func(yield func(session.Record, error) bool) { yield(session.Record{}, err) }
	}
	return s.matching(ctx, q)
}

func (s Service) matching(ctx context.Context, q session.Query) iter.Seq2[session.Record, error] {
	return func(yield func(session.Record, error) bool) {
		for r, err := range s.store().All(ctx, q) {
			if err != nil {
				yield(session.Record{}, err)
				return
			}
			r = s.recovered(ctx, r)
			if q.HasStatus(r) && !yield(r, nil) {
				return
			}
		}
	}
}

// List returns the first of All. A limit of 0 gives them all.
func (s Service) List(ctx context.Context, f Filter, limit int) ([]session.Record, error) {
	records := []session.Record{}
	for r, err := range s.All(ctx, f) {
		if err != nil {
			return nil, err
		}
		records = append(records, r)
		if len(records) == limit {
			break
		}
	}
	return records, nil
}

// Count returns how many sessions match, or -1 if that cannot be told without reading them all.
func (s Service) Count(ctx context.Context, f Filter) (int, error) {
	if f.Runtime != "" { // which spares resolving it
		return -1, nil
	}
	q, err := s.query(ctx, f)
	if err != nil {
		return 0, err
	}
	return s.store().Count(q)
}

// Usage adds up the sessions that match.
func (s Service) Usage(ctx context.Context, f Filter) (session.Ledger, error) {
	ledger := session.Ledger{}
	for r, err := range s.All(ctx, f) {
		if err != nil {
			return nil, err
		}
		ledger.Add(r)
	}
	return ledger, nil
}
