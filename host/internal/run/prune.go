package run

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/apx-runtimes/apx/host/internal/callback"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Pruning selects the sessions to delete.
type Pruning struct {
	Query session.Query
	// Before is the time by which they must have ended.
	Before time.Time
	DryRun bool
	// Force deletes worktrees whose changes have not been applied.
	Force bool
}

// Prune deletes old records with their raw files, and returns them. The CLIs' own transcripts stay.
// warn is told of each old session that is kept, and why.
func (l Launcher) Prune(p Pruning, warn func(...string)) ([]session.Record, error) {
	debts, err := callback.In(l.Home).Owed()
	if err != nil {
		return nil, err
	}
	owed := map[string]bool{}
	for _, r := range debts {
		for attempt := range l.attempts(r) {
			owed[attempt.Path] = true
		}
	}
	var pruned []session.Record
	kept := map[string]bool{} // threads
	store := l.Store(func(err error) { warn(err.Error()) })
	for r := range store.All(p.Query) {
		thread := session.ThreadOf(l.Home, l.journalOf(r).Thread)
		old := cmp.Or(r.Completed, &r.Started).Before(p.Before)
		var reason string
		if old {
			reason = cmp.Or(l.reasonToKeep(r, thread, owed), l.reasonToKeepWorktree(r, p.Force))
		}
		if !old || reason != "" {
			if kept[thread.Name()] = true; old {
				warn(r.Name() + " is kept: " + reason)
			}
			continue
		}
		if !p.DryRun {
			if err := l.remove(r); err != nil {
				return pruned, err
			}
		}
		pruned = append(pruned, r)
		// Newest first, so by a thread's first run all its later ones have been seen.
		if !p.DryRun && !kept[thread.Name()] && (r.Format == 0 || r.ID == thread.Name()) && !l.exists(thread.Latest()) {
			thread.Remove()
		}
	}
	if !p.DryRun {
		l.removeStrays(p.Before)
	}
	return pruned, nil
}

func (l Launcher) reasonToKeep(r session.Record, thread session.Thread, owed map[string]bool) string {
	switch {
	case r.Status == session.Running || l.supervised(r) || held(thread.Lock()):
		return "it is in use"
	case owed[r.Path]:
		return "a chat is waiting for its result"
	}
	return ""
}

func (l Launcher) reasonToKeepWorktree(r session.Record, force bool) string {
	w, claim, err := l.claimWorktree(r)
	if fault.KindOf(err) == fault.Conflict {
		return "its worktree is in use"
	} else if err != nil {
		return ""
	}
	defer claim.Close()
	if force {
		return ""
	}
	if unapplied, err := w.Unapplied(); err != nil {
		return "its worktree cannot be read, so it takes --force: " + err.Error()
	} else if unapplied {
		return "its worktree has changes that were never applied; apply them, or pass --force"
	}
	return ""
}

// remove deletes the record first: a folder without a record is a stray, whereas a record without its folder looks damaged.
func (l Launcher) remove(r session.Record) error {
	if err := os.Remove(r.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if r.Format == 0 {
		return nil
	}
	if w, claim, err := l.claimWorktree(r); err == nil {
		defer claim.Close()
		if !slices.ContainsFunc(w.Runs, l.exists) {
			if err := w.Remove(); err != nil {
				return err
			}
		}
	}
	return os.RemoveAll(string(session.Dir(l.Home, r.ID)))
}

func (l Launcher) exists(id string) bool {
	journal, err := session.Dir(l.Home, id).Journal()
	return err == nil && sizeOf(l.Home.Path(journal.Record)) > 0
}

// removeStrays deletes the folders of runs that died before they had a record, and threads that have no run left.
func (l Launcher) removeStrays(before time.Time) {
	const startingUp = time.Hour // a folder this young may be about to get its lock
	if limit := time.Now().Add(-startingUp); before.After(limit) {
		before = limit
	}
	stale := func(entry fs.DirEntry) bool {
		info, err := entry.Info()
		return err == nil && session.IsID(entry.Name()) && info.ModTime().Before(before)
	}
	runs, _ := os.ReadDir(l.Home.Path("runs"))
	for _, entry := range runs {
		if dir := session.Dir(l.Home, entry.Name()); stale(entry) && !dir.Supervised() && !l.exists(entry.Name()) {
			_ = os.RemoveAll(string(dir)) // the next prune tries again
		}
	}
	threads, _ := os.ReadDir(l.Home.Path("threads"))
	for _, entry := range threads {
		if t := session.ThreadOf(l.Home, entry.Name()); stale(entry) && !held(t.Lock()) && !l.exists(t.Name()) && !l.exists(t.Latest()) {
			t.Remove()
		}
	}
}

func held(path string) bool {
	held, err := files.Held(path)
	return held || err != nil
}
