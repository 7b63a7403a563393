package prune

// What pull requests mean for the sessions whose work they hold.

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// pullsBySession reads every record once.
func (p *pruner) pullsBySession() (map[string][]*pulls.Record, error) {
	records, err := pulls.Store{Home: p.Home}.List(apc.Default().ID, p.Warn)
	bySession := map[string][]*pulls.Record{}
	for _, r := range records {
		for _, part := range r.Parts {
			bySession[part.Session] = append(bySession[part.Session], r)
		}
	}
	return bySession, err
}

// onForge returns the address of a pull request that may still need a worktree, if any, and tells whether one has merged all of its change.
func (p *pruner) onForge(ctx context.Context, w *worktree.Worktree) (open string, isMerged bool, err error) {
	bySession, err := p.pulls()
	for _, r := range bySession[w.Name] {
		if r.Number != 0 && !r.Standing.IsOver() {
			open = r.URL
		}
		if r.Standing == pulls.Merged && !isMerged && err == nil {
			var change worktree.Change
			change, err = w.Change(ctx)
			isMerged = err == nil && change.To == r.PartOf(w.Name).To && len(change.Notes) == 0
		}
	}
	return open, isMerged, err
}

// sweepPulls forgets the pull requests that are over, once none of their sessions is left.
func (p *pruner) sweepPulls() error {
	store := pulls.Store{Home: p.Home}
	records, err := store.List(apc.Default().ID, func(string) {})
	for _, r := range records {
		hasSession := slices.ContainsFunc(r.Parts, func(part pulls.Part) bool {
			_, err := p.Store().ByID(part.Session)
			return !errors.Is(err, fs.ErrNotExist)
		})
		if r.Standing.IsOver() && !hasSession && !p.DryRun {
			err = errors.Join(err, store.Forget(r))
		}
	}
	return err
}
