package service

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// Bringing the records up to date for a request, which resolving it does not do.

// Resolve returns the spec of a request that is in order. It leaves a worktree's base as it was typed.
func (s Service) Resolve(ctx context.Context, req request.Request) (run.Spec, error) {
	past, err := s.recoverPast(ctx, req.From)
	if err == nil && req.Again && past.Record.IsTask() { // A retry is for the turn that decides its outcome.
		past, err = s.Task(ctx, past.Record)
	}
	if err != nil {
		return run.Spec{}, err
	}
	spec, err := s.resolver().Resolve(ctx, req, past)
	if err == nil && spec.Dir == request.Workspace(s.Home, spec.Project) {
		err = os.MkdirAll(spec.Dir, files.PrivateDir)
	}
	if err != nil {
		return run.Spec{}, err
	}
	return spec, s.Backend(spec.Pool).Check(ctx, spec)
}

// Outlook tells what the user's settings would add to a new run.
func (s Service) Outlook(ctx context.Context, req request.Request) (request.Outlook, error) {
	return s.resolver().Outlook(ctx, req)
}

func (s Service) resolver() request.Resolver {
	return request.Resolver{Planner: s.planner(), Warn: s.warn}
}

// recoverPast returns how the chain of a record stands, which may be nil, once nothing is left of the runs before it that have died.
func (s Service) recoverPast(ctx context.Context, from *session.Record) (run.Chain, error) {
	if from == nil {
		return run.Chain{}, nil
	}
	past, err := s.ownChain(ctx, *from)
	if err != nil {
		return past, err
	}
	last, err := s.Store().LastTurn(past.Record)
	if err != nil || last.Pool != "" { // None of a pool's processes is on this machine.
		return past, err
	}
	return past, s.recoverRelatives(ctx, last)
}

// recoverRelatives recovers the runs that share a record's native session or worktree, whose CLI may have outlived its supervisor.
func (s Service) recoverRelatives(ctx context.Context, r session.Record) error {
	journal, err := s.Store().JournalOf(r)
	if err != nil {
		return err
	}
	latest, err := session.ThreadOf(s.Home, journal.Thread).Latest()
	if err != nil {
		return err
	}
	if err := s.recoverRuns(ctx, latest); err != nil || r.Worktree == "" {
		return err
	}
	w, err := worktree.Open(s.Home, r.Worktree)
	if errors.Is(err, fs.ErrNotExist) { // Resolving or planning says what to do about that.
		return nil
	}
	if err != nil {
		return err
	}
	return s.recoverRuns(ctx, w.Runs...)
}

// recoverRuns recovers those of the runs that still have a record.
func (s Service) recoverRuns(ctx context.Context, ids ...string) error {
	for _, id := range ids {
		r, err := s.Store().ByID(id)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		if _, err := s.recoverer().Recover(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// projectOf returns the project that a record belongs to, or just its id if that cannot be found any more.
func (s Service) projectOf(r session.Record) (apc.Project, error) {
	journal, err := s.Store().JournalOf(r)
	if err != nil {
		return apc.Project{}, err
	}
	return apc.Recall(s.Home, r.ProjectID(), journal.Project, r.Cwd)
}
