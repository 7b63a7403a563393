package batch

// Bringing a batch up to its file, and handing it to a runner.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/install"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree/snapshot"
)

// Started is what Start did.
type Started struct {
	// Busy tells that the batch had a runner already, which goes on as it was told.
	Busy bool
	// Due is how many tasks the new runner has to see to.
	Due      int
	Warnings []string
}

// Start hands the tasks that are not finished to a runner, which outlives this process.
func (p *Plan) Start(ctx context.Context) (Started, error) {
	folder := p.Batch.folder
	lock, err := files.TryLock(folder.Lock())
	if errors.Is(err, files.ErrLocked) {
		_, err = p.earlierManifest()
		return Started{Busy: true}, err
	}
	if err != nil {
		return Started{}, err
	}
	defer lock.Close()
	wasCancelled, err := folder.ForgetCancel()
	if err != nil {
		return Started{}, fmt.Errorf("the batch was not started: %w", err)
	}
	started, err := p.startAlone(ctx, lock)
	if err != nil && wasCancelled {
		_ = folder.Cancel() // without it, its tasks only show as queued
	}
	return started, err
}

func (p *Plan) startAlone(ctx context.Context, lock *os.File) (Started, error) {
	folder := p.Batch.folder
	manifest, err := p.earlierManifest()
	if err != nil {
		return Started{}, err
	}
	due, warnings, err := p.orderAfter(ctx, &manifest)
	if err != nil {
		return Started{}, err
	}
	manifest.File = p.req.File
	manifest.Repository = cmp.Or(p.repository.ID, manifest.Repository)
	manifest.MaxTotalCost = p.req.MaxTotalCost
	manifest.Comparison = p.req.Comparison
	manifest.Started = session.Now()
	if err := folder.Begin(manifest); err != nil {
		return Started{}, fmt.Errorf("the batch was not started: %w", err)
	}
	if len(due.Tasks) > 0 {
		err = startRunner(folder, due, lock)
	}
	return Started{Due: len(due.Tasks), Warnings: warnings}, err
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
func (p *Plan) orderAfter(ctx context.Context, manifest *Manifest) (order, []string, error) {
	standings, ledger, err := p.Batch.read(ctx, slices.Concat(manifest.Tasks, manifest.Retired), facts{})
	if err != nil {
		return order{}, nil, err
	}
	p.Batch.startedAt = new(ledger.Length())
	due := order{
		Version: orderVersion, Home: p.Batch.service.Home, Name: p.Batch.Name, Setting: p.req.Setting,
		Jobs: p.req.Jobs, PoolsAtOnce: p.allAtOnce, MaxTotalCost: p.req.MaxTotalCost, Spent: manifest.ReplacedCost,
	}
	for _, standing := range standings {
		due.Spent += standing.cost()
	}
	retiredBefore := map[string]bool{}
	for _, task := range manifest.Retired {
		retiredBefore[task.UUID] = true
	}
	manifest.Tasks, manifest.Retired = manifest.Match(p.lines, func(t Task) bool { return standings[t.UUID].Session != "" })

	var changed, retired []string
	for i, line := range p.lines {
		task := &manifest.Tasks[i]
		if task.Changed && (p.req.RetryFailed || p.req.Comparison != nil) && standings[task.UUID].State != Running {
			manifest.ReplacedCost += standings[task.UUID].cost()
			task.Renew(line)
		}
		if task.Changed {
			changed = append(changed, fmt.Sprintf("%s (line %d)", task.Name, line.Number))
			line.Fields = nil
		} else {
			task.Subject = p.subjects[i]
		}
		if standing := standings[task.UUID]; isDue(standing, task.Changed, p.req.RetryFailed) {
			due.add(*task, line.Fields, standing, ledger)
		}
	}
	for _, task := range manifest.Retired {
		if standings[task.UUID].State == Running {
			due.add(task, nil, standings[task.UUID], ledger)
		}
		if !retiredBefore[task.UUID] {
			retired = append(retired, fmt.Sprintf("%s (session %s)", task.Name, standings[task.UUID].Session))
		}
	}
	slices.SortStableFunc(due.Tasks, byUrgency)
	due.Snapshots, err = p.takeSnapshots(ctx, due.Tasks)
	return due, warningsOn(changed, retired), err
}

func (o *order) add(task Task, fields json.RawMessage, standing Standing, ledger *Ledger) {
	task.Subject = "" // which a runner has no use for
	ordered := orderedTask{Task: task, Fields: fields, Counted: standing.cost(), Live: standing.State == Running}
	if entry := ledger.Entries[task.UUID]; entry.State == Running {
		ordered.place = entry.Place
	}
	o.Tasks = append(o.Tasks, ordered)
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
func (p *Plan) takeSnapshots(ctx context.Context, due []orderedTask) (map[string]snapshot.Snapshot, error) {
	snapshots := map[string]snapshot.Snapshot{}
	if len(due) == 0 {
		return snapshots, nil
	}
	taken := map[string]snapshot.Snapshot{}
	for key, source := range p.sources {
		origin := source.place.Checkout.Dir + "\n" + source.spec.Origin.Base
		shared, isTaken := taken[origin]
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

// startRunner passes the lock on, so that it is never free between this process and the runner.
func startRunner(folder Folder, due order, lock *os.File) error {
	encoded, err := json.Marshal(due)
	if err != nil {
		return err
	}
	stdin, err := files.Nameless(string(folder), encoded)
	if err != nil {
		return err
	}
	defer stdin.Close()
	// It keeps the variables of a run that it may be inside, and so that run's limits, but outlives it.
	_, err = install.Start(executor.Command{Args: []string{RunnerCommand}, Env: append(os.Environ(), process.Spare), Stdin: stdin, Log: folder.Log(), ExtraFiles: []*os.File{lock}})
	if err != nil {
		return fmt.Errorf("the batch's runner did not start: %w", err)
	}
	return nil
}
