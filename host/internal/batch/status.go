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

// Summary is how a whole batch stands.
type Summary struct {
	Name string `json:"name"`
	// Repository is the id of the plain repository that it belongs to, and is empty for a project's own.
	Repository string `json:"repository"`
	// RepositoryName is that of its folder.
	RepositoryName string    `json:"repository_name"`
	File           string    `json:"file"`
	Started        time.Time `json:"started"`
	// Word is how it stands, and Tally how its tasks do.
	Word  string  `json:"word"`
	Tally []Count `json:"tally"`
	// Active tells that it has a runner, which starts the queued tasks. Stopped is why the last one left some, if it said.
	Active  bool   `json:"active"`
	Stopped string `json:"stopped"`
	// Paused is the fault of the machine that its runner is waiting out, if any.
	Paused string `json:"paused,omitempty"`
	// Counts has how many tasks are in each state.
	Counts map[State]int `json:"counts"`
	// Waiting counts the running tasks that do no work.
	Waiting int `json:"waiting"`
	// Outcomes has how many of those that have passed or failed have each.
	Outcomes map[session.Outcome]int `json:"outcomes"`
	Changed  int                     `json:"changed"`
	Spending
	MaxTotalCost float64 `json:"max_total_cost"`
	// Branch is the one that it was last to land on, if any. Landed counts the tasks with a commit there, and LeftOut those that it could not take.
	Branch  string `json:"branch"`
	Landed  int    `json:"landed"`
	LeftOut int    `json:"left_out"`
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
	// IsToLand tells that its last runner was to land it.
	IsToLand bool `json:"-"`
	// Activity is what its landing is doing now, and Notes are what that has had to tell the user.
	Activity string   `json:"-"`
	Notes    []string `json:"-"`
}

// Passed tells whether every task has passed or been accepted, as the file has it now. In a batch that is to land, each must also
// be on the branch, unless it was rejected, and one must have a commit there.
func (s Status) Passed() bool {
	return (s.Landed > 0 || !s.IsToLand) && !slices.ContainsFunc(s.Tasks, func(task TaskStatus) bool {
		if s.IsToLand && task.Decision == Rejected {
			return false
		}
		return !task.IsGood() || s.IsToLand && !task.isIn
	})
}

// NotPassed counts the tasks that have neither passed nor been accepted, and those that were rejected.
func (s Status) NotPassed() int {
	return len(slices.DeleteFunc(slices.Clone(s.Tasks), func(task TaskStatus) bool { return task.IsGood() || task.Changed && task.State == Passed }))
}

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
		status, _, err := Batch{Name: folder.Name(), service: s, folder: folder}.statusWithoutChanges(ctx)
		if err != nil {
			s.Warn(err.Error())
			continue
		}
		summaries = append(summaries, status.Summary)
	}
	slices.SortFunc(summaries, func(a, b Summary) int { return b.Started.Compare(a.Started) })
	return summaries, ctx.Err()
}

// Status reads how every task stands.
func (b Batch) Status(ctx context.Context) (Status, error) {
	status, v, err := b.statusWithoutChanges(ctx)
	for i := range status.Tasks {
		v.addChange(ctx, &status.Tasks[i])
	}
	return status, err
}

func (b Batch) statusWithoutChanges(ctx context.Context) (Status, *view, error) {
	// Asked first, so that what is read of a batch that has no runner is final.
	active, err := files.Held(b.folder.Lock())
	if err != nil {
		return Status{}, nil, err
	}
	v, err := b.view(ctx)
	if err != nil {
		return Status{}, nil, err
	}
	manifest := v.manifest
	tasks, err := v.all(ctx, manifest.Tasks, facts{hasRunner: active, isCancelled: b.folder.Cancelled()})
	if err != nil {
		return Status{}, nil, err
	}
	explainWaits(tasks, manifest.LandsAsItGoes)
	status := Status{Summary: Summary{
		Name: b.Name, Repository: b.folder.Repository(), File: manifest.File, Started: manifest.Started, Active: active, MaxTotalCost: manifest.MaxTotalCost,
		Branch: manifest.Branch, Comparison: manifest.Comparison,
		Counts: map[State]int{Queued: 0, Running: 0, Passed: 0, Failed: 0, Cancelled: 0}, Outcomes: map[session.Outcome]int{},
	}, IsToLand: manifest.IsToLand, Notes: b.folder.notes()}
	if active {
		status.Activity = b.Activity()
	}
	for _, task := range tasks {
		status.add(task)
	}
	status.Paused = b.Paused()
	if !active && (status.Counts[Queued] > 0 || manifest.IsToLand && !status.Passed()) {
		status.Stopped = b.folder.Stop()
	}
	status.Word, status.Tally = status.word(b.folder.Cancelled()), Tally(status.Counts, status.Outcomes, status.Waiting)
	if repository, err := b.service.Home.Repository(status.Repository); err == nil {
		status.RepositoryName = apc.OfRepository(repository).Name
	}
	return status, v, nil
}

// explainWaits says of each task that has not begun which other it is waiting for, if any. With mustLand, it waits until that has landed.
func explainWaits(tasks []TaskStatus, mustLand bool) {
	byName := map[string]*TaskStatus{}
	for i := range tasks {
		byName[tasks[i].Name] = &tasks[i]
	}
	for i, task := range tasks {
		for _, name := range slices.Backward(task.After) {
			if need := byName[name]; need != nil && task.State == Queued && task.Session == "" && !need.isMet(mustLand) {
				tasks[i].Detail = fmt.Sprintf("it needs %s, which %s", name, need.whyNotIn())
			}
		}
	}
}

func (t TaskStatus) isMet(mustLand bool) bool { return t.IsGood() && (t.isIn || !mustLand) }

func (s *Status) add(task TaskStatus) {
	s.Tasks = append(s.Tasks, task)
	s.Counts[task.State]++
	if task.State.HasEnded() {
		s.Outcomes[task.Outcome]++
	}
	if task.IsWaiting() {
		s.Waiting++
	}
	if task.Changed {
		s.Changed++
	}
	if task.Landed != "" {
		s.Landed++
	}
	if task.LeftOut != "" {
		s.LeftOut++
	}
	s.Spending.add(task.Standing)
}

// standingOf adds a task's records to the other facts.
func (b Batch) standingOf(ctx context.Context, task Task, known facts) (Standing, error) {
	if known.entry.State == "" {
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
	v, err := b.view(ctx)
	if err != nil {
		return err
	}
	tasks, err := v.all(ctx, slices.Concat(v.manifest.Tasks, v.manifest.Retired), facts{})
	if err != nil {
		return err
	}
	for _, task := range tasks {
		noted := v.ledger.Entries[task.uuid]
		if task.State.HasEnded() && (task.State != noted.State || task.Outcome != noted.Outcome || task.Session != noted.Session) {
			err = cmp.Or(err, b.folder.Note(task.uuid, task.Standing))
		}
	}
	return err
}
