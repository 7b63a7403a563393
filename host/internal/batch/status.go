package batch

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
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// Batch is one of a project's batches.
type Batch struct {
	Name string

	service service.Service
	folder  Folder
	// startedAt is the ledger's length when this process started the runner, if it did.
	startedAt *int
}

// TaskStatus is how one task of a batch stands.
type TaskStatus struct {
	Name string `json:"name"`
	// Subject is the start of its prompt.
	Subject string `json:"subject"`
	// Entrant is the runtime that it is for, in a comparison.
	Entrant string `json:"entrant,omitempty"`
	Standing
	// Changed tells that its line is no longer the one that it was run with.
	Changed bool `json:"changed"`
}

func statusOf(task Task, standing Standing) TaskStatus {
	return TaskStatus{Name: task.Name, Subject: task.Subject, Entrant: task.Entrant, Standing: standing, Changed: task.Changed}
}

// Summary is how a whole batch stands.
type Summary struct {
	Name string `json:"name"`
	// Repository is the id of the plain repository that it belongs to, and is empty for a project's own.
	Repository string    `json:"repository"`
	File       string    `json:"file"`
	Started    time.Time `json:"started"`
	// Active tells that it has a runner, which starts the queued tasks. Stopped is why the last one left some, if it said.
	Active  bool   `json:"active"`
	Stopped string `json:"stopped"`
	// Paused is the fault of the machine that its runner is waiting out, if any.
	Paused string `json:"paused,omitempty"`
	// Counts has how many tasks are in each state.
	Counts map[State]int `json:"counts"`
	// Outcomes has how many of those that have passed or failed have each.
	Outcomes map[session.Outcome]int `json:"outcomes"`
	Changed  int                     `json:"changed"`
	Spending
	MaxTotalCost float64 `json:"max_total_cost"`
	// Comparison is nil for an ordinary batch.
	Comparison *Comparison `json:"comparison,omitempty"`
}

// Spending is what some tasks have cost.
type Spending struct {
	// CostUSD leaves out the tasks that have run and reported none, which WithoutCost counts.
	CostUSD      *float64 `json:"cost_usd"`
	CostComputed bool     `json:"cost_computed"`
	WithoutCost  int      `json:"tasks_without_cost"`
}

func (s *Spending) add(task Standing) {
	if task.CostUSD != nil {
		s.CostUSD = session.AddCosts(s.CostUSD, task.CostUSD)
		s.CostComputed = s.CostComputed || task.CostComputed
	} else if task.Session != "" && task.State != Running {
		s.WithoutCost++
	}
}

// Status is a summary with its tasks, in the order of the file.
type Status struct {
	Summary
	Tasks []TaskStatus `json:"tasks"`
}

// Passed tells whether every task has, as the file has it now.
func (s Status) Passed() bool { return s.Counts[Passed] == len(s.Tasks) && s.Changed == 0 }

// foldersOf lists a project's batches. The default project also has those of every plain repository, after its own.
func foldersOf(s service.Service, projectID string) ([]Folder, error) {
	all, err := All(s.Home, projectID)
	if err != nil || projectID != apc.Default().ID {
		return all, err
	}
	repositories, err := s.Home.Repositories()
	for _, repository := range repositories {
		more, err := All(s.Home, repository.ID)
		if err != nil {
			return nil, err
		}
		all = append(all, more...)
	}
	return all, err
}

// Find finds one by its name.
func Find(s service.Service, projectID, name string) (Batch, error) {
	all, err := foldersOf(s, projectID)
	if err != nil {
		return Batch{}, err
	}
	var names []string
	for _, folder := range all {
		names = append(names, folder.Name())
	}
	all = slices.DeleteFunc(all, func(folder Folder) bool { return !strings.EqualFold(folder.Name(), name) })
	if len(all) > 1 && all[0].Repository() != "" {
		return Batch{}, fault.Usage.Errorf("several repositories have a batch %q; run this in the one that you mean", name)
	}
	if len(all) > 0 {
		return Batch{Name: all[0].Name(), service: s, folder: all[0]}, nil
	}
	// A user may well name it by its file.
	if stem := NameOf(name); stem != name && slices.Contains(names, strings.ToLower(stem)) {
		return Find(s, projectID, stem)
	}
	return Batch{}, fault.NotFound.Errorf("this project has no batch %q (batches: %s); `apx batch run FILE` starts one", name, plain.Line(fault.Choices(names), 1000))
}

// Summaries sums up a project's batches, the one that was run last first. One that cannot be read is a warning.
func Summaries(ctx context.Context, s service.Service, projectID string) ([]Summary, error) {
	all, err := foldersOf(s, projectID)
	if err != nil {
		return nil, err
	}
	summaries := []Summary{}
	for _, folder := range all {
		status, err := Batch{Name: folder.Name(), service: s, folder: folder}.Status(ctx)
		if err != nil {
			s.Warn(err.Error())
			continue
		}
		summaries = append(summaries, status.Summary)
	}
	slices.SortFunc(summaries, func(a, b Summary) int { return b.Started.Compare(a.Started) })
	return summaries, ctx.Err()
}

// read returns how each of some tasks stands, by UUID. It also ends what is left of those whose supervisor has died.
func (b Batch) read(ctx context.Context, tasks []Task, known facts) (standings map[string]Standing, ledger *Ledger, err error) {
	standings, ledger = map[string]Standing{}, b.folder.Ledger()
	err = ledger.ReadOn(nil)
	for i := 0; err == nil && i < len(tasks); i++ {
		standings[tasks[i].UUID], err = b.standingOf(ctx, tasks[i], ledger, known)
	}
	return standings, ledger, err
}

// Status reads how every task stands.
func (b Batch) Status(ctx context.Context) (Status, error) {
	// Asked first, so that what is read of a batch that has no runner is final.
	active, err := files.Held(b.folder.Lock())
	if err != nil {
		return Status{}, err
	}
	manifest, err := b.folder.Manifest()
	if err != nil {
		return Status{}, err
	}
	standings, _, err := b.read(ctx, manifest.Tasks, facts{hasRunner: active, isCancelled: b.folder.Cancelled()})
	if err != nil {
		return Status{}, err
	}
	status := Status{Summary: Summary{
		Name: b.Name, Repository: b.folder.Repository(), File: manifest.File, Started: manifest.Started, Active: active, MaxTotalCost: manifest.MaxTotalCost,
		Comparison: manifest.Comparison,
		Counts:     map[State]int{Queued: 0, Running: 0, Passed: 0, Failed: 0, Cancelled: 0}, Outcomes: map[session.Outcome]int{},
	}}
	for _, task := range manifest.Tasks {
		status.add(statusOf(task, standings[task.UUID]))
	}
	status.Paused = b.Paused()
	if status.Counts[Queued] > 0 && !active {
		status.Stopped = b.folder.Stop()
	}
	return status, nil
}

func (s *Status) add(task TaskStatus) {
	s.Tasks = append(s.Tasks, task)
	s.Counts[task.State]++
	if task.State.HasEnded() {
		s.Outcomes[task.Outcome]++
	}
	if task.Changed {
		s.Changed++
	}
	s.Spending.add(task.Standing)
}

// standingOf reads what is known of a task.
func (b Batch) standingOf(ctx context.Context, task Task, ledger *Ledger, known facts) (Standing, error) {
	if known.entry = ledger.Entries[task.UUID].Standing; known.entry.State == "" {
		return known.standing(), nil
	}
	id := session.IDOf(task.UUID)
	first, err := firstRunOf(b.service.Store(), task.UUID)
	if err == nil {
		known.chain, err = b.service.Task(ctx, first)
	} else if errors.Is(err, fs.ErrNotExist) {
		known.isStarting, err = session.Dir(b.service.Home, id).Supervised()
	}
	if err != nil {
		return Standing{}, fmt.Errorf("how the task %s stands cannot be told: %w", task.Name, err)
	}
	return known.standing(), nil
}

// firstRunOf returns a task's first record or, if that has been deleted, the first that is left of those in its worktree.
func firstRunOf(store session.Store, uuid string) (session.Record, error) {
	first, err := store.ByID(session.IDOf(uuid))
	if !errors.Is(err, fs.ErrNotExist) {
		return first, err
	}
	if w, openErr := worktree.Open(store.Home, session.IDOf(uuid)); openErr == nil {
		for _, id := range w.Runs {
			if later, err := store.ByID(id); err == nil {
				return later, nil
			}
		}
	}
	return first, err
}

// Settle has the ledgers note the ends that only these records tell of, so that deleting them repeats no task.
func Settle(ctx context.Context, s service.Service, records []session.Record) error {
	settled := map[Folder]bool{}
	for _, r := range records {
		folder, err := Named(s.Home, r.ProjectID(), r.Batch)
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
	standings, ledger, err := b.read(ctx, slices.Concat(manifest.Tasks, manifest.Retired), facts{})
	if err != nil {
		return err
	}
	for uuid, standing := range standings {
		if noted := ledger.Entries[uuid]; standing.State.HasEnded() && (standing.State != noted.State || standing.Outcome != noted.Outcome) {
			err = cmp.Or(err, b.folder.Note(uuid, standing))
		}
	}
	return err
}
