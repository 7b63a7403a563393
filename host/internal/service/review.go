package service

import (
	"context"

	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// Review is a worktree's change without its lines, which can be any number.
type Review struct {
	Files []worktree.File `json:"files"`
	// State lets an apply insist on the files that were reviewed.
	State string `json:"state"`
	worktree.Progress
	// Warnings name work that the change cannot carry.
	Warnings []string `json:"warnings"`
}

// Review lists the files that have been changed in a session's worktree, and tells which of them have reached the user.
func (s Service) Review(ctx context.Context, r session.Record) (Review, error) {
	w, err := s.worktreeOf(r)
	if err != nil {
		return Review{}, err
	}
	change, err := w.Change(ctx)
	if err != nil {
		return Review{}, err
	}
	changed, err := change.SkippingHuge().Files(ctx)
	if err != nil {
		return Review{}, err
	}
	progress, err := w.Progress(ctx, change)
	if err != nil {
		return Review{}, err
	}
	return Review{Files: changed, State: change.State(), Progress: progress, Warnings: append([]string{}, change.Notes...)}, nil
}
