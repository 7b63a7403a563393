// Package prune deletes sessions, and sweeps up what crashes have left.
package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/delivery"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
	"github.com/apx-runtimes/apx/host/internal/index"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
	"github.com/apx-runtimes/apx/internal/scratch"
)

// Selection selects the sessions to delete.
type Selection struct {
	service.Filter
	// Before is the time by which they must have ended.
	Before time.Time
	DryRun bool
	// Force deletes worktrees whose changes have not been applied.
	Force bool
}

// Result is what a prune has deleted or, in a dry run, would.
type Result struct {
	// Records has the newest first.
	Records []session.Record
	// Worktrees has the folders of those that had no session any more.
	Worktrees []string
}

// Old deletes old records with their raw files and worktrees. The CLIs' own transcripts stay.
// Each old session that is kept gives a warning that says why. Wherever it is stopped, the next prune finishes its work.
// Even with an error, it returns what it has deleted.
func Old(ctx context.Context, s service.Service, selection Selection) (Result, error) {
	p := newPruner(s, selection)
	defer p.judge.Close()
	if !p.DryRun {
		for _, parent := range []string{os.TempDir(), "/tmp", s.Home.Scratch()} {
			scratch.Sweep(parent)
		}
	}
	old, err := p.candidates(ctx)
	if err != nil {
		return Result{}, err
	}
	_ = s.WithOutcomes(ctx, old) // A damaged record must not keep the others from being deleted.
	err = p.deleteAll(ctx, old)
	if err == nil && (len(old) > 0 || !p.isJustSwept()) {
		err = p.sweep(ctx)
	}
	old = slices.DeleteFunc(old, func(r session.Record) bool { return !p.deleted[r.Path] })
	return Result{Records: old, Worktrees: p.orphans}, errors.Join(append(p.failures, err)...)
}

// Remove deletes the chains that these records are in, as Old would whatever their age. kept tells that some of them stay.
func Remove(ctx context.Context, s service.Service, records []session.Record, force bool) (removed []session.Record, kept bool, err error) {
	attempts, err := chainsOf(ctx, s, records)
	if err != nil {
		return nil, false, err
	}
	p := newPruner(s, Selection{Force: force})
	defer p.judge.Close()
	owed, err := p.owedRecords()
	if err != nil {
		return nil, false, err
	}
	free := slices.DeleteFunc(slices.Clone(attempts), func(r session.Record) bool { return !p.isFree(r, owed) })
	_ = s.WithOutcomes(ctx, free) // A damaged record must not keep the others from being deleted.
	err = p.deleteAll(ctx, free)
	removed = slices.DeleteFunc(free, func(r session.Record) bool { return !p.deleted[r.Path] })
	if err != nil {
		return removed, true, err
	}
	recorded, err := p.Store().PathsByID()
	if err == nil {
		err = p.sweepThreads(recorded)
	}
	return removed, len(removed) < len(attempts), errors.Join(append(p.failures, err)...)
}

// chainsOf returns each attempt once.
func chainsOf(ctx context.Context, s service.Service, records []session.Record) ([]session.Record, error) {
	var attempts []session.Record
	seen := map[string]bool{}
	for _, r := range records {
		first, err := s.Store().FirstAttempt(r)
		if errors.Is(err, fs.ErrNotExist) {
			first = r
		} else if err != nil {
			return nil, err
		}
		for attempt, err := range s.Store().Attempts(first) {
			if err != nil {
				return nil, err
			}
			if !seen[attempt.Path] {
				seen[attempt.Path] = true
				attempts = append(attempts, s.Recovered(ctx, attempt))
			}
		}
	}
	return attempts, nil
}

func newPruner(s service.Service, selection Selection) *pruner {
	p := &pruner{Service: s, Selection: selection, judge: &apply.Judge{Home: s.Home}, deleted: map[string]bool{}, threads: map[string]bool{}}
	p.pulls = sync.OnceValues(p.pullsBySession)
	return p
}

// pruner is one prune under way.
type pruner struct {
	service.Service
	Selection
	// deleted has the paths of the records that are gone or, in a dry run, would be. threads has the names of their threads.
	deleted map[string]bool
	threads map[string]bool
	// orphans has the same for the folders of worktrees that had no session.
	orphans []string
	judge   *apply.Judge
	pulls   func() (map[string][]*pulls.Record, error)
	// failures are of one worktree each, and keep nothing else from being deleted.
	failures []error
}

func (p *pruner) keep(reason string, records ...session.Record) {
	for _, r := range records {
		p.Warn(r.Name() + " is kept: " + reason)
	}
}

// candidates returns the old sessions that nothing is using or waiting for.
func (p *pruner) candidates(ctx context.Context) ([]session.Record, error) {
	owed, err := p.owedRecords()
	if err != nil {
		return nil, err
	}
	var old []session.Record
	filter := p.Filter
	filter.Until = p.Before // what started later has not ended earlier
	for r, err := range p.All(ctx, filter) {
		if err != nil {
			return nil, err
		}
		if cmp.Or(r.Completed, &r.Started).Before(p.Before) && p.isFree(r, owed) {
			old = append(old, r)
		}
	}
	return old, nil
}

// isFree warns of a session that something is using or waiting for.
func (p *pruner) isFree(r session.Record, owed map[string]bool) bool {
	busy, err := p.inUse(r)
	switch {
	case err != nil:
		p.keep("whether it is in use cannot be told: "+err.Error(), r)
	case busy:
		p.keep("it is in use", r)
	case owed[r.Path]:
		p.keep("a chat is waiting for its result", r)
	default:
		return true
	}
	return false
}

// owedRecords returns the paths of every attempt whose result a chat is still waiting for.
func (p *pruner) owedRecords() (map[string]bool, error) {
	firsts, err := delivery.In(p.Home).Owed()
	if err != nil {
		return nil, err
	}
	owed := map[string]bool{}
	for _, first := range firsts {
		for attempt, err := range p.Store().Attempts(first) {
			if err != nil {
				return nil, err
			}
			owed[attempt.Path] = true
		}
	}
	return owed, nil
}

// inUse also counts an attempt whose chain goes on, because its id is the one that users have.
func (p *pruner) inUse(r session.Record) (bool, error) {
	if r.Status == session.Running {
		return true, nil
	}
	_, live, err := p.Store().LiveAttempt(r)
	if err != nil || live {
		return live, err
	}
	journal, err := p.Store().JournalOf(r)
	if err != nil {
		return false, err
	}
	return files.Held(session.ThreadOf(p.Home, journal.Thread).Lock())
}

func (p *pruner) eraseFromIndex(ctx context.Context) {
	if len(p.deleted) > 0 {
		index.EraseDeleted(ctx, p.Store())
	}
}

// deleteAll looks at each worktree once, however many sessions share it.
func (p *pruner) deleteAll(ctx context.Context, old []session.Record) error {
	if !p.DryRun && len(old) > 0 {
		_ = os.Remove(p.sweptFile()) // so that the next prune finishes this one's work; if it stays, that is only later
		defer p.eraseFromIndex(ctx)
		if err := batch.Settle(ctx, p.Service, old); err != nil {
			return err
		}
	}
	sharing := map[string][]session.Record{}
	for _, r := range old {
		sharing[r.Worktree] = append(sharing[r.Worktree], r)
	}
	for _, r := range old {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		var err error
		switch {
		case r.Worktree == "":
			err = p.deleteRecords(r)
		case r.Path == sharing[r.Worktree][0].Path:
			err = p.deleteWithWorktree(ctx, sharing[r.Worktree])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// deleteWithWorktree deletes sessions that share a worktree, and that too if no other has it.
// It holds the claim from the look for unapplied work to the end.
func (p *pruner) deleteWithWorktree(ctx context.Context, records []session.Record) error {
	w, err := worktree.Open(p.Home, records[0].Worktree)
	if errors.Is(err, fs.ErrNotExist) {
		return p.deleteRecords(records...)
	}
	if err != nil && p.Force && !files.Exhausted(err) {
		p.Warn(fmt.Sprintf("%v; delete its folder by hand", err))
		return p.deleteRecords(records...)
	}
	if err != nil {
		p.keep(unreadable(err), records...)
		return nil
	}
	reason := p.whyKept(ctx, w)
	defer w.Release()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if reason != "" {
		p.keep(reason, records...)
		return nil
	}
	shared, err := p.usedByOthers(w, records)
	if err != nil {
		return err
	}
	// The worktree goes first, so that one that cannot be deleted still has a session to be found by.
	if !shared && !p.DryRun {
		if err := w.Remove(ctx); err != nil {
			p.failures = append(p.failures, fmt.Errorf("%s is kept, because its worktree cannot be deleted: %w", records[0].Name(), err))
			return ctx.Err()
		}
	}
	return p.deleteRecords(records...)
}

// whyKept claims a worktree, and says why it may not be deleted, if so. The caller must release it.
func (p *pruner) whyKept(ctx context.Context, w *worktree.Worktree) string {
	switch err := p.ClaimIdle(ctx, w); {
	case fault.KindOf(err) == fault.Conflict:
		return "its worktree is in use"
	case err != nil:
		return "whether its worktree is in use cannot be told: " + err.Error()
	case p.Force:
		return ""
	}
	open, isMerged, err := p.onForge(ctx, w)
	switch {
	case err != nil:
		return unreadable(err)
	case open != "":
		return open + " was open when `apx pr list` last asked, and following it needs the session; --force deletes it anyway"
	case isMerged:
		return ""
	}
	unapplied, err := p.judge.Unapplied(ctx, w)
	if err != nil {
		return unreadable(err)
	}
	if unapplied {
		return "its worktree has changes that were never applied; apply them, or pass --force"
	}
	return ""
}

func unreadable(cause error) string {
	return fmt.Sprintf("whether its worktree has unapplied changes cannot be told (%v); mend that and prune again, since --force would delete them unseen", cause)
}

// usedByOthers tells whether a worktree has a session besides these. A damaged record counts as one.
func (p *pruner) usedByOthers(w *worktree.Worktree, these []session.Record) (bool, error) {
	going := map[string]bool{}
	for _, r := range these {
		going[r.ID] = true
	}
	for _, id := range w.Runs {
		if going[id] {
			continue
		}
		_, err := p.Store().ByID(id)
		if files.Exhausted(err) {
			return false, err
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return true, nil
		}
	}
	return false, nil
}

// deleteRecords deletes each record before its folder: a folder without a record is swept, whereas a record without its folder looks damaged.
func (p *pruner) deleteRecords(records ...session.Record) error {
	for _, r := range records {
		if p.DryRun {
			p.deleted[r.Path] = true
			continue
		}
		journal, err := p.Store().JournalOf(r)
		if err != nil {
			return err
		}
		if err := r.Remove(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		p.deleted[r.Path] = true
		p.threads[journal.Thread] = true
		if r.Format == 0 {
			continue
		}
		if err := os.RemoveAll(string(session.Dir(p.Home, r.ID))); err != nil {
			p.failures = append(p.failures, fmt.Errorf("the raw files of %s cannot be deleted: %w", r.ID, err))
		}
	}
	return nil
}
