package batch

// Bringing a batch up to its file, and handing it to a runner.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/batch/taskfile"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
)

// Started is what Start did.
type Started struct {
	// Busy tells that the batch had a runner already, which goes on as it was told.
	Busy bool
	// Due is how many tasks the new runner has to see to.
	Due int
	// IsIdle tells that there was nothing to do, and WasReported that someone has been told already how the batch has ended.
	IsIdle, WasReported bool
	// Earlier is the name that the batch before this one now has, if a fresh start has kept it.
	Earlier  string
	Warnings []string
}

// Start hands the tasks that are not finished to a runner, which outlives this process.
func (p *Plan) Start(ctx context.Context) (Started, error) {
	started, err := p.Batch.folder.alone(func(lock *os.File) (Started, error) { return p.startAlone(ctx, lock) })
	if started.Busy {
		_, err = p.earlierManifest()
	}
	return started, err
}

// alone calls start with the batch's lock, unless it has a runner.
func (f Folder) alone(start func(lock *os.File) (Started, error)) (Started, error) {
	lock, err := files.TryLock(f.Lock())
	if errors.Is(err, files.ErrLocked) {
		return Started{Busy: true}, nil
	}
	if err != nil {
		return Started{}, err
	}
	defer lock.Close()
	wasCancelled, err := f.ForgetCancel()
	if err != nil {
		return Started{}, fmt.Errorf("the batch was not started: %w", err)
	}
	started, err := start(lock)
	if err != nil && wasCancelled {
		_ = f.Cancel() // without it, its tasks only show as queued
	}
	return started, err
}

func (p *Plan) startAlone(ctx context.Context, lock *os.File) (started Started, err error) {
	folder := p.Batch.folder
	manifest, err := p.earlierManifest()
	if err == nil && p.req.Fresh {
		manifest, err = p.Batch.startAfresh(ctx, manifest, &started)
	}
	if err != nil {
		return Started{}, err
	}
	// Each run for issues has a newer base, so its tasks would not fit the branch that earlier ones have landed on.
	if p.req.Land != "" && (p.req.Land != manifest.Branch || p.req.Issues != nil) {
		if manifest.Branch, manifest.StartsFromBranch = p.req.Land, p.hasBranch; p.hasBranch && p.req.Issues == nil {
			started.Warnings = append(started.Warnings, "the branch "+p.req.Land+" exists, so the tasks start from that, and not from your files")
		}
	}
	due, err := p.orderAfter(ctx, &manifest, &started)
	if err != nil {
		return Started{}, err
	}
	manifest.File = p.req.File
	manifest.Repository = cmp.Or(p.repository.ID, manifest.Repository)
	manifest.MaxTotalCost, manifest.Jobs = p.req.MaxTotalCost, p.req.Jobs
	manifest.Comparison = p.req.Comparison
	if started.Due = len(due.Tasks); started.IsIdle { // The last run's end still stands.
		started.WasReported = files.IsThere(folder.path(reportedFile))
		return started, folder.save(manifest)
	}
	manifest.Started = session.Now()
	manifest.IsToLand, manifest.LandsAsItGoes = p.req.Land != "", p.req.Land != ""
	if err := folder.Begin(manifest); err != nil {
		return Started{}, fmt.Errorf("the batch was not started: %w", err)
	}
	return started, startRunner(folder, due, lock)
}

// earlierManifest refuses to mix two files that happen to have one stem, or the work of two checkouts.
func (p *Plan) earlierManifest() (Manifest, error) {
	manifest, err := p.Batch.folder.Manifest()
	if errors.Is(err, fs.ErrNotExist) {
		return manifest, nil
	}
	if err == nil && (manifest.Comparison == nil) != (p.req.Comparison == nil) {
		return manifest, fault.Conflict.Errorf("a batch and a comparison cannot share the name %s; pass --name with another", p.Batch.Name)
	}
	if err == nil && p.req.Name == "" && manifest.File != p.req.File {
		return manifest, fault.Conflict.Errorf("the batch %s is that of %s; pass --name %[1]s to go on with it from this file, or another name for a new batch",
			p.Batch.Name, home.Abbreviate(cmp.Or(manifest.File, "another source")))
	}
	if err != nil || p.repository.ID == "" || manifest.Repository == p.repository.ID {
		return manifest, err
	}
	// Clones of a project share its store, and so do the repositories that --cwd names.
	if other, err := p.Batch.service.Home.Repository(manifest.Repository); err == nil {
		return manifest, fault.Conflict.Errorf("the batch %s has run in another checkout, %s, and its results are for that one; pass --name with another name to run it here",
			p.Batch.Name, home.Abbreviate(other.Dir))
	}
	return manifest, nil
}

// orderAfter brings the manifest up to the file.
func (p *Plan) orderAfter(ctx context.Context, manifest *Manifest, started *Started) (order, error) {
	due, known, err := p.Batch.newOrder(ctx, *manifest, p.req.Setting)
	if err != nil {
		return order{}, err
	}
	due.Jobs, due.PoolsAtOnce, due.MaxTotalCost, due.RetryFailed = p.req.Jobs, p.allAtOnce, p.req.MaxTotalCost, p.req.RetryFailed
	retiredBefore := map[string]bool{}
	for _, task := range manifest.Retired {
		retiredBefore[task.UUID] = true
	}
	manifest.Tasks, manifest.Retired = manifest.Match(p.lines, func(t Task) bool { return known[t.UUID].Session != "" })

	var changed, retired []string
	hasUnlanded := false
	for i, line := range p.lines {
		task := &manifest.Tasks[i]
		task.Changed = task.Changed && !p.req.Delivered[task.Name]
		if p.startsAnew(*task, known[task.UUID]) {
			manifest.ReplacedCost += known[task.UUID].cost()
			task.Renew(line)
		}
		if task.After = afterOf(line); task.Changed {
			changed = append(changed, p.labelOf(*task, line))
			line.Fields = nil
		} else {
			task.Subject, task.Retries = p.details[i].subject, p.details[i].retries
		}
		status := known[task.UUID]
		status.Changed = task.Changed
		if isDue(status, p.req.RetryFailed) {
			due.add(*task, line.Fields, status)
		}
		hasUnlanded = hasUnlanded || status.IsGood() && !status.isIn
	}
	for _, task := range manifest.Retired {
		if known[task.UUID].State == Running {
			due.add(task, nil, known[task.UUID])
		}
		if !retiredBefore[task.UUID] && p.req.Comparison == nil && p.req.Issues == nil {
			retired = append(retired, fmt.Sprintf("%s (session %s)", task.Name, known[task.UUID].Session))
		}
	}
	if p.req.Land != "" {
		due.Landing = &Landing{Branch: p.req.Land, CheckChoice: service.CheckChoice{Secret: p.secretCommands}}
	}
	started.IsIdle = len(due.Tasks) == 0 && (due.Landing == nil || !hasUnlanded)
	started.Warnings = append(started.Warnings, warningsOn(changed, retired)...)
	slices.SortStableFunc(due.Tasks, byUrgency)
	due.Snapshots, err = p.takeSnapshots(ctx, due.Tasks, known)
	return due, err
}

// labelOf names a task with its line, unless it is from no file.
func (p *Plan) labelOf(task Task, line taskfile.Line) string {
	if p.req.Issues != nil {
		return task.Name
	}
	return fmt.Sprintf("%s (line %d)", task.Name, line.Number)
}

// startsAnew tells whether a task that has begun gets a new first run. In a comparison, no score may rest on an earlier line or on a runtime that was not at hand.
func (p *Plan) startsAnew(task Task, status TaskStatus) bool {
	if p.req.Comparison != nil && status.State == Failed && status.record != nil && run.CallsForFallback(status.record.ErrorKind) {
		return true
	}
	return task.Changed && (p.req.RetryFailed || p.req.Comparison != nil) && status.State != Running
}

func warningsOn(changed, retired []string) (warnings []string) {
	if len(changed) > 0 {
		warnings = append(warnings, "these tasks have changed since they were started, and are not run again: "+
			plain.Line(strings.Join(changed, ", "), 1000)+"; --retry-failed starts them anew")
	}
	if len(retired) > 0 {
		warnings = append(warnings, "these tasks have left the file, so the batch leaves them out; their sessions stay: "+plain.Line(strings.Join(retired, ", "), 1000))
	}
	return warnings
}

// takeSnapshots returns the one for each sourceKey. It reads each repository once. They last for as long as the batch's lock is held.
func (p *Plan) takeSnapshots(ctx context.Context, due []orderedTask, known map[string]TaskStatus) (map[string]snapshot.Snapshot, error) {
	snapshots := map[string]snapshot.Snapshot{}
	if len(due) == 0 {
		return snapshots, nil
	}
	taken := map[string]snapshot.Snapshot{}
	for key, source := range p.sources {
		origin := source.place.Checkout.Dir + "\n" + source.spec.Origin.Base
		shared, isTaken := taken[origin]
		if !isTaken && p.req.Comparison != nil {
			shared, isTaken = p.Batch.firstSnapshot(ctx, source, known)
			taken[origin] = shared
		}
		if !isTaken {
			var err error
			if shared, err = p.Batch.service.Snapshot(ctx, source.spec, p.Batch.folder.Lock()); err != nil {
				return nil, err
			}
			taken[origin] = shared
		}
		shared.Prefix = source.place.Prefix
		snapshots[key] = shared
	}
	return snapshots, nil
}

// firstSnapshot returns the one that earlier tasks of a source have started from, if that is still there. It keeps a comparison fair.
func (b Batch) firstSnapshot(ctx context.Context, source worktreeSource, known map[string]TaskStatus) (snapshot.Snapshot, bool) {
	for _, task := range known {
		if task.record == nil || task.record.Worktree == "" {
			continue
		}
		w, err := worktree.Open(b.service.Home, task.record.Worktree)
		if base := source.spec.Origin.Base; err != nil || w.Checkout().Dir != source.place.Checkout.Dir || w.HasBase != (base != "") || w.HasBase && w.Snapshot.Commit != base {
			continue
		}
		if w.Snapshot.Hold(ctx, b.folder.Lock()) == nil {
			return w.Snapshot, true
		}
	}
	return snapshot.Snapshot{}, false
}
