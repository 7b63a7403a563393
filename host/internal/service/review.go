package service

import (
	"context"

	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
)

// Review is a worktree's change without its lines, which can be any number.
type Review struct {
	Files []git.Lines `json:"files"`
	// State lets an apply insist on the files that were reviewed.
	State string `json:"state"`
	apply.Progress
	// Warnings name work that the change cannot carry.
	Warnings []string `json:"warnings"`
}

// Review lists the files that have been changed in a session's worktree, and tells which of them have reached the user.
func (s Service) Review(ctx context.Context, r session.Record) (Review, error) {
	w, err := s.WorktreeOf(r)
	if err != nil {
		return Review{}, err
	}
	change, err := w.Change(ctx)
	if err != nil {
		return Review{}, err
	}
	changed, err := change.SkippingHuge().Lines(ctx)
	if err != nil {
		return Review{}, err
	}
	judge := apply.Judge{Home: s.Home}
	defer judge.Close()
	progress, err := judge.Progress(ctx, w, change)
	if err != nil {
		return Review{}, err
	}
	return Review{Files: changed, State: change.State(), Progress: progress, Warnings: append([]string{}, change.Notes...)}, nil
}
