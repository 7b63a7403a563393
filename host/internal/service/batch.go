package service

// Reading a batch.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// Batch is one of a project's batches.
type Batch struct {
	Name string

	service Service
	folder  batch.Folder
	// startedAt is the ledger's length when this process started the runner, if it did.
	startedAt *int
}

// TaskStatus is how one task of a batch stands.
type TaskStatus struct {
	Name string `json:"name"`
	// Subject is the start of its prompt.
	Subject string `json:"subject"`
	batch.Standing
	// Changed tells that its line is no longer the one that it was run with.
	Changed bool `json:"changed"`
}

func statusOf(task batch.Task, standing batch.Standing) TaskStatus {
	return TaskStatus{Name: task.Name, Subject: task.Subject, Standing: standing, Changed: task.Changed}
}

// BatchSummary is how a whole batch stands.
type BatchSummary struct {
	Name string `json:"name"`
	// Repository is the id of the plain repository that it belongs to, and is empty for a project's own.
	Repository string    `json:"repository"`
	File       string    `json:"file"`
	Started    time.Time `json:"started"`
	// Active tells that it has a runner, which starts the queued tasks. Stopped is why the last one left some, if it said.
	Active  bool   `json:"active"`
	Stopped string `json:"stopped"`
	// Counts has how many tasks are in each state.
	Counts  map[batch.State]int `json:"counts"`
	Changed int                 `json:"changed"`
	// CostUSD leaves out the tasks that have run and reported none, which WithoutCost counts.
	CostUSD      *float64 `json:"cost_usd"`
	WithoutCost  int      `json:"tasks_without_cost"`
	MaxTotalCost float64  `json:"max_total_cost"`
}

// BatchStatus is a summary with its tasks, in the order of the file.
type BatchStatus struct {
	BatchSummary
	Tasks []TaskStatus `json:"tasks"`
}

// Passed tells whether every task has, as the file has it now.
func (s BatchStatus) Passed() bool { return s.Counts[batch.Passed] == len(s.Tasks) && s.Changed == 0 }

// batchFolders lists a project's batches. The default project also has those of every plain repository, after its own.
func (s Service) batchFolders(projectID string) ([]batch.Folder, error) {
	all, err := batch.All(s.Home, projectID)
	if err != nil || projectID != apc.Default().ID {
		return all, err
	}
	repositories, err := s.Home.Repositories()
	for _, repository := range repositories {
		more, err := batch.All(s.Home, repository.ID)
		if err != nil {
			return nil, err
		}
		all = append(all, more...)
	}
	return all, err
}

// Batch finds one by its name.
func (s Service) Batch(projectID, name string) (Batch, error) {
	all, err := s.batchFolders(projectID)
	if err != nil {
		return Batch{}, err
	}
	var names []string
	for _, folder := range all {
		names = append(names, folder.Name())
	}
	all = slices.DeleteFunc(all, func(folder batch.Folder) bool { return !strings.EqualFold(folder.Name(), name) })
	if len(all) > 1 && all[0].Repository() != "" {
		return Batch{}, fault.Usage.Errorf("several repositories have a batch %q; run this in the one that you mean", name)
	}
	if len(all) > 0 {
		return Batch{Name: all[0].Name(), service: s, folder: all[0]}, nil
	}
	// A user may well name it by its file.
	if stem := batch.NameOf(name); stem != name && slices.Contains(names, strings.ToLower(stem)) {
		return s.Batch(projectID, stem)
	}
	return Batch{}, fault.NotFound.Errorf("this project has no batch %q (batches: %s); `apx batch run FILE` starts one", name, plain.Line(fault.Choices(names), 1000))
}

// Batches sums up a project's batches, the one that was run last first. One that cannot be read is a warning.
func (s Service) Batches(ctx context.Context, projectID string) ([]BatchSummary, error) {
	all, err := s.batchFolders(projectID)
	if err != nil {
		return nil, err
	}
	summaries := []BatchSummary{}
	for _, folder := range all {
		status, err := Batch{Name: folder.Name(), service: s, folder: folder}.Status(ctx)
		if err != nil {
			s.warn(err.Error())
			continue
		}
		summaries = append(summaries, status.BatchSummary)
	}
	slices.SortFunc(summaries, func(a, b BatchSummary) int { return b.Started.Compare(a.Started) })
	return summaries, ctx.Err()
}

// Status reads how every task stands.
func (b Batch) Status(ctx context.Context) (BatchStatus, error) {
	// Asked first, so that what is read of a batch that has no runner is final.
	active, err := files.Held(b.folder.Lock())
	if err != nil {
		return BatchStatus{}, err
	}
	manifest, err := b.folder.Manifest()
	if err != nil {
		return BatchStatus{}, err
	}
	ledger := b.folder.Ledger()
	if err := ledger.ReadOn(nil); err != nil {
		return BatchStatus{}, err
	}
	status := BatchStatus{BatchSummary: BatchSummary{
		Name: b.Name, Repository: b.folder.Repository(), File: manifest.File, Started: manifest.Started, Active: active, MaxTotalCost: manifest.MaxTotalCost,
		Counts: map[batch.State]int{batch.Queued: 0, batch.Running: 0, batch.Passed: 0, batch.Failed: 0, batch.Cancelled: 0},
	}}
	cancelled := b.folder.Cancelled()
	for _, task := range manifest.Tasks {
		standing, err := b.standingOf(ctx, task, ledger, active)
		if err != nil {
			return BatchStatus{}, err
		}
		if cancelled && standing.State == batch.Queued {
			standing.State = batch.Cancelled
		}
		status.add(statusOf(task, standing))
	}
	if status.Counts[batch.Queued] > 0 && !active {
		status.Stopped = b.folder.Stop()
	}
	return status, nil
}

func (s *BatchStatus) add(task TaskStatus) {
	s.Tasks = append(s.Tasks, task)
	s.Counts[task.State]++
	if task.Changed {
		s.Changed++
	}
	if task.CostUSD != nil {
		s.CostUSD = session.RoundCost(new(*cmp.Or(s.CostUSD, new(0.0)) + *task.CostUSD))
	} else if task.Session != "" && task.State != batch.Running {
		s.WithoutCost++
	}
}

// standingOf goes by a task's records, which `session retry` or a recovery may have added to, for as long as it has any.
func (b Batch) standingOf(ctx context.Context, task batch.Task, ledger *batch.Ledger, active bool) (batch.Standing, error) {
	entry, begun := ledger.Entries[task.UUID]
	if !begun {
		return batch.Standing{State: batch.Queued}, nil
	}
	if entry.State == batch.Passed {
		return entry.Standing, nil
	}
	isStarting := entry.State == batch.Running && active
	first, err := b.service.store().ByID(session.IDOf(task.UUID))
	if errors.Is(err, fs.ErrNotExist) {
		return b.standingWithoutRecord(entry, active)
	}
	if err != nil {
		return batch.Standing{}, fmt.Errorf("how the task %s stands cannot be told: %w", task.Name, err)
	}
	outcome, err := b.service.Outcome(ctx, first)
	if err != nil {
		return batch.Standing{}, fmt.Errorf("how the task %s stands cannot be told: %w", task.Name, err)
	}
	standing := standingAfter(outcome)
	if entry.Refused && entry.Session == standing.Session {
		standing.Detail = entry.Detail
	}
	if isStarting && entry.Session == standing.Session { // its next attempt has no record yet
		standing.State = batch.Running
	}
	return standing, nil
}

// standingWithoutRecord is for a task that is being started, never was, or has been pruned.
func (b Batch) standingWithoutRecord(entry batch.Entry, active bool) (batch.Standing, error) {
	if entry.State != batch.Running || active {
		return entry.Standing, nil
	}
	// A supervisor goes on making a worktree after its runner has been killed.
	isStarting, err := session.Dir(b.service.Home, session.IDOf(entry.UUID)).Supervised()
	if err != nil {
		return batch.Standing{}, err
	}
	if isStarting {
		return batch.Standing{State: batch.Running}, nil
	}
	return batch.Standing{State: batch.Queued}, nil
}

func standingAfter(outcome run.Outcome) batch.Standing {
	r := outcome.Record
	standing := batch.Standing{
		State: batch.Failed, Session: r.ID, Attempts: len(outcome.Earlier) + 1, WaitingFor: r.WaitingFor, CostUSD: outcome.Whole().CostUSD,
		Detail: plain.Line(cmp.Or(run.Fault(r), r.Result, r.WaitingReason), 300),
	}
	switch {
	case outcome.Live || r.Status == session.Running:
		standing.State = batch.Running
	case r.Succeeded():
		standing.State = batch.Passed
	case r.Status == session.Cancelled:
		standing.State = batch.Cancelled
	case outcome.CutShort || r.ErrorKind == sdk.KindRateLimit:
		standing.State = batch.Queued
	}
	return standing
}

// settleBatchesOf has the ledgers note the ends that only these records tell of, so that deleting them repeats no task.
func (s Service) settleBatchesOf(ctx context.Context, records []session.Record) error {
	settled := map[batch.Folder]bool{}
	for _, r := range records {
		folder, err := batch.Named(s.Home, r.ProjectID(), r.Batch)
		if err != nil || settled[folder] { // as a rule it is in none
			continue
		}
		settled[folder] = true
		err = Batch{Name: r.Batch, service: s, folder: folder}.settle(ctx)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("nothing was deleted, since the batch %s might then repeat a task: %w", r.Batch, err)
		}
	}
	return nil
}

func (b Batch) settle(ctx context.Context) error {
	manifest, err := b.folder.Manifest()
	if err != nil {
		return err
	}
	ledger := b.folder.Ledger()
	if err := ledger.ReadOn(nil); err != nil {
		return err
	}
	for _, task := range slices.Concat(manifest.Tasks, manifest.Retired) {
		standing, err := b.standingOf(ctx, task, ledger, false)
		if err != nil {
			return err
		}
		hasEnded := standing.State == batch.Passed || standing.State == batch.Failed
		if !hasEnded || standing.State == ledger.Entries[task.UUID].State {
			continue
		}
		if err := b.folder.Note(task.UUID, standing); err != nil {
			return err
		}
	}
	return nil
}
