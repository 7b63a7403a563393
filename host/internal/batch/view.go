package batch

// All that is known of a task, from the records and from the batch's logs.

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// TaskStatus is how one task of a batch stands.
type TaskStatus struct {
	Name string `json:"name"`
	// Subject is the start of its prompt.
	Subject string `json:"subject"`
	// Entrant is the runtime that it is for, in a comparison.
	Entrant string `json:"entrant,omitempty"`
	// After has the tasks that it needs.
	After []string `json:"after"`
	Standing
	// Changed tells that its line is no longer the one that it was run with.
	Changed bool `json:"changed"`
	// Files and Lines are those of its change, once that has been saved.
	Files []string `json:"files"`
	Lines Lines    `json:"lines"`
	// Decision is empty if nobody has made one on the task as it is now.
	Decision Decision `json:"decision"`
	// Landed is its commit on the batch's branch. LeftOut says why the last landing did not take it.
	Landed  string `json:"landed"`
	LeftOut string `json:"left_out"`

	uuid    string
	landing landed
	// isSettled tells that a landing has seen the task as it is now, and isIn that the branch then had all of it.
	isSettled, isIn bool
}

// Lines is how many a change has added and removed.
type Lines struct {
	Added   int `json:"added"`
	Removed int `json:"removed"`
}

func statusOf(task Task, standing Standing) TaskStatus {
	return TaskStatus{
		Name: task.Name, Subject: task.Subject, Entrant: task.Entrant, After: append([]string{}, task.After...), Standing: standing, Changed: task.Changed,
		Files: []string{}, uuid: task.UUID,
	}
}

// Word is its outcome or, until it has ended, its state.
func (t TaskStatus) Word() string {
	if t.State.HasEnded() {
		return string(t.Outcome)
	}
	return string(t.State)
}

// IsGood tells whether other tasks may build on it, and a landing may take it.
func (t TaskStatus) IsGood() bool {
	return (t.State == Passed || t.Decision == Accepted) && t.Decision != Rejected && !t.Changed
}

// AwaitsLanding tells that it is good, and that no landing has seen it as it is now.
func (t TaskStatus) AwaitsLanding() bool { return t.IsGood() && !t.isSettled }

// HasEverLanded tells whether any of its turns has got a commit.
func (t TaskStatus) HasEverLanded() bool { return t.landing.Last.Session != "" }

// Warnings are those of its latest attempt.
func (t TaskStatus) Warnings() []string { return cmp.Or(t.record, &session.Record{}).Warnings }

// whyNotIn says in words that follow "which" why a task is not on a branch.
func (t TaskStatus) whyNotIn() string {
	switch {
	case t.Decision == Rejected:
		return "was rejected"
	case t.Changed:
		return "has another line than it was run with"
	case t.IsGood():
		return "has not landed"
	case t.State.HasEnded():
		return "has not passed (" + string(t.Outcome) + ")"
	}
	return "is " + string(t.State)
}

// view reads the tasks of a batch. It may be used from several goroutines.
type view struct {
	Batch
	manifest Manifest
	byName   map[string]Task
	places   map[string]int

	mu sync.Mutex
	// decisions and landings have the last line of their log for each UUID.
	ledger       *Ledger
	decisions    map[string]decided
	landings     map[string]landed
	decisionsLog logReader[decided]
	landingsLog  logReader[landed]
}

func (b Batch) view(ctx context.Context) (*view, error) {
	manifest, err := b.folder.Manifest()
	if err != nil {
		return nil, err
	}
	return b.viewOf(ctx, manifest)
}

func (b Batch) viewOf(ctx context.Context, manifest Manifest) (*view, error) {
	v := &view{
		Batch: b, manifest: manifest, byName: map[string]Task{}, places: map[string]int{}, ledger: b.folder.Ledger(), decisions: map[string]decided{}, landings: map[string]landed{},
		decisionsLog: logReader[decided]{path: b.folder.decisions()}, landingsLog: logReader[landed]{path: b.folder.landings()},
	}
	for i, task := range manifest.Tasks {
		v.byName[task.Name], v.places[task.Name] = task, i
	}
	err := v.readOn()
	v.followBranch(ctx)
	return v, err
}

// readOn takes in what has been added to the logs.
func (v *view) readOn() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	return errors.Join(
		v.ledger.ReadOn(nil),
		v.decisionsLog.readOn(func(line decided) { v.decisions[line.UUID] = line }),
		v.landingsLog.readOn(func(line landed) { v.landings[line.UUID] = line }),
	)
}

// status reads a task's records. It also ends what is left of one whose supervisor has died.
func (v *view) status(ctx context.Context, task Task, known facts) (TaskStatus, error) {
	v.mu.Lock()
	known.entry = v.ledger.Entries[task.UUID].Standing
	decision, landing := v.decisions[task.UUID], v.landings[task.UUID]
	v.mu.Unlock()
	standing, err := v.standingOf(ctx, task, known)
	status := statusOf(task, standing)
	status.Decision, status.landing = decision.on(standing), landing
	if status.isSettled = landing.Branch != "" && landing.Branch == v.manifest.Branch && landing.Session == standing.Session; status.isSettled {
		status.Landed, status.isIn = landing.Commit, landing.LeftOut == ""
		if status.Decision != Rejected && status.State != Running {
			status.LeftOut = landing.LeftOut
		}
	}
	return status, err
}

// all returns the status of each of some tasks.
func (v *view) all(ctx context.Context, tasks []Task, known facts) (all []TaskStatus, err error) {
	all = make([]TaskStatus, len(tasks))
	for i := 0; err == nil && i < len(tasks); i++ {
		all[i], err = v.status(ctx, tasks[i], known)
	}
	return all, err
}

// named takes a name as a user has typed it.
func (v *view) named(ctx context.Context, name string) (TaskStatus, error) {
	task, isKnown := v.byName[name]
	if !isKnown {
		var names []string
		for _, task := range v.manifest.Tasks[:min(len(v.manifest.Tasks), 200)] {
			names = append(names, task.Name)
		}
		return TaskStatus{}, fault.NotFound.Errorf("the batch %s has no task %q (tasks: %s)", v.Name, name, plain.Line(fault.Choices(names), 500))
	}
	active, err := files.Held(v.folder.Lock())
	if err != nil {
		return TaskStatus{}, err
	}
	return v.status(ctx, task, facts{hasRunner: active})
}

// decisionOn returns the decision that the log has by now on a task that was read earlier.
func (v *view) decisionOn(task TaskStatus) Decision {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.decisions[task.uuid].on(task.Standing)
}

// noteLanding adds to the log, unless that says the same already.
func (v *view) noteLanding(line landed) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.landings[line.UUID] == line {
		return nil
	}
	v.landings[line.UUID] = line
	return files.AppendJSON(v.folder.landings(), line)
}

// addChange fills in a task's files and lines.
func (v *view) addChange(ctx context.Context, task *TaskStatus) {
	if task.record == nil || task.record.Worktree == "" || task.State == Running {
		return
	}
	w, err := worktree.Open(v.service.Home, task.record.Worktree)
	if err != nil { // It has been deleted, or its outcome has warned of it.
		return
	}
	changed, _ := w.SavedLines(ctx) // `session diff` says why they cannot be read.
	for _, file := range changed {
		task.Files = append(task.Files, file.Path)
		task.Lines.Added += file.Added
		task.Lines.Removed += file.Removed
	}
}

// FindSession is the service's Get, but also takes BATCH/TASK for the latest attempt of a task.
func FindSession(ctx context.Context, s service.Service, name, projectID string) (session.Record, error) {
	batchName, taskName, isTask := strings.Cut(name, "/")
	if !isTask {
		return s.Get(ctx, name, projectID)
	}
	b, err := Find(s, projectID, batchName)
	if fault.KindOf(err) == fault.NotFound { // It may be a record's path.
		r, getErr := s.Get(ctx, name, projectID)
		if getErr == nil || batchName == "" || strings.HasSuffix(name, ".md") {
			return r, getErr
		}
	}
	if err != nil {
		return session.Record{}, err
	}
	v, err := b.view(ctx)
	if err != nil {
		return session.Record{}, err
	}
	task, err := v.named(ctx, taskName)
	if err == nil && task.Session == "" {
		err = fault.NotFound.Errorf("%s has no session, as it is %s; `apx batch status %s` says more", name, cmp.Or(task.Word(), "queued"), b.Name)
	}
	if err != nil {
		return session.Record{}, err
	}
	r, err := s.Get(ctx, task.Session, projectID)
	if errors.Is(err, fs.ErrNotExist) {
		err = fault.NotFound.Errorf("the session of %s, %s, has been deleted", name, task.Session)
	}
	return r, err
}
