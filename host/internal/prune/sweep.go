package prune

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/scope"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
	"github.com/apx-runtimes/apx/internal/scratch"
	"github.com/apx-runtimes/apx/sdk"
)

// sweep deletes what belongs to no session: the leftovers of runs that died before they had a record, and of prunes that were stopped.
// It goes by the records' own names, because a run's journal can be lost while its record is there.
func (p *pruner) sweep(ctx context.Context) error {
	recorded, err := p.Store().PathsByID()
	if err != nil {
		return fmt.Errorf("leftover files are kept, because not all records can be listed: %w", err)
	}
	if err := p.sweepWorktrees(ctx, recorded); err != nil || p.DryRun {
		return err
	}
	unfinished, _ := fs.Glob(os.DirFS(p.Home.Path("worktrees")), ".*.tmp") // The pattern is valid.
	for _, name := range unfinished {
		if path := p.Home.Path("worktrees", name); p.isStale(path) {
			_ = os.Remove(path) // The next prune tries again.
		}
	}
	p.sweepBuildCaches()
	if err := errors.Join(p.sweepRunFolders(recorded), snapshot.Sweep(ctx, p.Home), p.sweepPulls()); err != nil {
		return err
	}
	if err := p.sweepThreads(recorded); err != nil || len(recorded) <= largeHome {
		return err
	}
	_ = files.Write(p.sweptFile(), nil, files.PrivateFile) // else the next prune sweeps too
	return nil
}

// sweepBuildCaches deletes those of the projects that have had no sandbox for a month, whatever is selected.
func (p *pruner) sweepBuildCaches() {
	const month = 30 * 24 * time.Hour
	for _, folder := range sdk.FindFiles(p.Home.Path("cache", "sandbox"), "*") {
		if info, err := os.Stat(folder); err == nil && time.Since(info.ModTime()) > month {
			_ = scratch.RemoveAll(folder) // The next prune tries again.
		}
	}
}

// largeHome is how many records make a sweep, which lists them all, too slow for every prune that has nothing to delete.
const largeHome = 10_000

func (p *pruner) sweptFile() string { return p.Home.Path("cache", "swept") }

func (p *pruner) isJustSwept() bool {
	info, err := os.Stat(p.sweptFile())
	return err == nil && time.Since(info.ModTime()).Abs() < time.Hour && !p.Refresh
}

// isStale tells that a file is old enough to prune, and too old to be that of a run that is just starting.
func (p *pruner) isStale(path string) bool {
	const startingUp = time.Hour
	info, err := os.Stat(path)
	return err == nil && info.ModTime().Before(p.Before) && time.Since(info.ModTime()) > startingUp
}

// idsIn lists the names in a folder of the home that are a run's id.
func (p *pruner) idsIn(folder string) ([]string, error) {
	names, err := files.Names(p.Home.Path(folder))
	return slices.DeleteFunc(names, func(name string) bool { return !session.IsID(name) }), err
}

func (p *pruner) sweepWorktrees(ctx context.Context, recorded map[string]string) error {
	names, err := worktree.Names(p.Home)
	if err != nil {
		return err
	}
	for _, name := range names {
		err := p.sweepWorktree(ctx, name, recorded)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			p.Warn(fmt.Sprintf("the worktree %s is kept: %v", name, err))
		}
	}
	return nil
}

func (p *pruner) sweepWorktree(ctx context.Context, name string, recorded map[string]string) error {
	if !p.DryRun {
		if removed, err := worktree.RemoveUnfinished(ctx, p.Home, name); err != nil || removed {
			return err
		}
	}
	w, err := worktree.Open(p.Home, name)
	if errors.Is(err, fs.ErrNotExist) || fault.KindOf(err) == fault.Conflict { // It is being made or removed.
		return nil
	}
	if err != nil {
		return err
	}
	if slices.ContainsFunc(w.Runs, func(id string) bool { return recorded[id] != "" }) || !p.selects(ctx, w) {
		return p.upgrade(ctx, w)
	}
	if starting, err := session.Dir(p.Home, name).Supervised(); err != nil || starting {
		return err
	}
	defer w.Release()
	if reason := p.whyKept(ctx, w); reason != "" {
		return fmt.Errorf("it has no session, but %s; it is in %s", reason, w.Path())
	}
	// A run may have got its record since they were listed.
	if used, err := p.usedByOthers(w, nil); err != nil || used {
		return err
	}
	if !p.DryRun {
		if err := w.Remove(ctx); err != nil {
			return err
		}
	}
	p.orphans = append(p.orphans, w.Path())
	return nil
}

// upgrade takes a worktree of an earlier apx out of the user's repository, where its branch holds their uncommitted work.
func (p *pruner) upgrade(ctx context.Context, w *worktree.Worktree) error {
	if w.Replaces == nil || p.DryRun {
		return nil
	}
	if err := p.ClaimIdle(ctx, w); err != nil {
		return err
	}
	defer w.Release()
	return w.Upgrade(ctx)
}

// selects tells whether the filter would have selected a worktree's sessions, whichever they were.
func (p *pruner) selects(ctx context.Context, w *worktree.Worktree) bool {
	if p.IsNarrow() || !w.Modified().Before(p.Before) {
		return false
	}
	if p.AllProjects {
		return true
	}
	project, err := scope.ProjectAt(ctx, p.Home, "", w.UserDir())
	return err == nil && project.ID == p.Project.ID
}

func (p *pruner) sweepRunFolders(recorded map[string]string) error {
	ids, err := p.idsIn("runs")
	if err != nil {
		return err
	}
	for _, id := range ids {
		dir := session.Dir(p.Home, id)
		if recorded[id] == "" && p.isStale(string(dir)) {
			removeUnlessHeld(dir.Lock(), func() { _ = os.RemoveAll(string(dir)) }) // the next prune tries again
		}
	}
	return nil
}

// sweepThreads deletes the threads that have no run left: those of the sessions just deleted, and stale ones.
func (p *pruner) sweepThreads(recorded map[string]string) error {
	names, err := p.idsIn("threads")
	if err != nil {
		return err
	}
	var unused []session.Thread
	for _, name := range names {
		thread := session.ThreadOf(p.Home, name)
		if recorded[name] == "" && (p.threads[name] || p.isStale(string(thread))) {
			unused = append(unused, thread)
		}
	}
	if len(unused) == 0 {
		return nil
	}
	used, err := p.threadsOf(recorded)
	if err != nil {
		return err
	}
	for _, thread := range unused {
		if !used[thread.Name()] {
			removeUnlessHeld(thread.Lock(), thread.Remove)
		}
	}
	return nil
}

// threadsOf returns the names of the threads that these runs are in.
func (p *pruner) threadsOf(recorded map[string]string) (map[string]bool, error) {
	threads := map[string]bool{}
	for id := range recorded {
		journal, err := session.Dir(p.Home, id).Journal()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		threads[journal.Thread] = true
	}
	return threads, nil
}

func removeUnlessHeld(lockPath string, remove func()) {
	lock, err := files.TryLock(lockPath)
	if err != nil {
		return
	}
	defer lock.Close()
	remove()
}
