package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
)

// AppliedTask is what became of one task's change.
type AppliedTask struct {
	Name    string `json:"name"`
	Session string `json:"session"`
	// Checkout is the folder that it was for.
	Checkout string      `json:"checkout"`
	Files    []git.Lines `json:"files"`
	// Conflicts has the files that kept all of it from being applied, and Error any other cause.
	Conflicts []string `json:"conflicts"`
	Error     string   `json:"error"`
}

// Apply brings in the changes of the good tasks that pass together on the user's files. Each is all or nothing, and one that does not fit
// keeps out only those that need it. Even with an error, it returns those that it got to. notice is told what is going on.
func (b Batch) Apply(ctx context.Context, choice service.CheckChoice, notice func(string)) (applied []AppliedTask, status Status, err error) {
	status, v, err := b.statusWithoutChanges(ctx)
	if err != nil {
		return nil, status, err
	}
	if err := cmp.Or(v.manifest.refuseComparison(b.Name), refuseLanding(b.service.Caller)); err != nil {
		return nil, status, err
	}
	lock, err := files.TryLock(b.folder.applyLock())
	if errors.Is(err, files.ErrLocked) {
		notice("waiting for another apply of " + b.Name)
		lock, err = files.Lock(ctx, b.folder.applyLock())
	}
	if err != nil {
		return nil, status, err
	}
	defer lock.Close()
	m, err := newMerger(v, choice, b.folder.applyChecksID(), notice)
	if err != nil {
		return nil, status, err
	}
	defer m.checker.Close()
	candidates, err := m.candidates(ctx, status.Tasks)
	if err != nil {
		return nil, status, err
	}
	for _, c := range candidates {
		if c.isDeleted {
			b.service.Warn(fmt.Sprintf("the session of %s has been deleted, so it is left out", c.Name))
		}
		if c.isDeleted && !c.lacksNothing(false) { // That keeps out the tasks that need it.
			c.refuse("it %s", deletedAdvice)
		}
	}
	all, results := map[string]TaskStatus{}, map[string]*AppliedTask{}
	for _, task := range status.Tasks {
		all[task.Name] = task
	}
	err = eachRepository(candidates, all, func(group []*candidate) error { return m.applyGroup(ctx, group, results) })
	for _, c := range candidates {
		if c.refusal != nil && results[c.Name] == nil && !c.isDeleted {
			results[c.Name] = newAppliedTask(c.TaskStatus)
			if results[c.Name].Conflicts = append([]string{}, c.refusal.conflicts...); !c.refusal.isConflict {
				results[c.Name].Conflicts, results[c.Name].Error = []string{}, "not applied; "+c.refusal.Reason
			}
		}
	}
	for _, task := range status.Tasks {
		result := results[task.Name]
		hadPassed := task.State == Passed || v.ledger.Entries[task.uuid].State == Passed
		// The user expects one that had passed, and is told why it is left out.
		if hadPassed && !task.IsGood() && task.Decision != Rejected && task.record != nil && task.record.Worktree != "" {
			result = newAppliedTask(task)
			if result.Error = "its outcome is now " + string(task.Outcome); task.Changed {
				result.Error = "its line has changed since it ran"
			}
			result.Error = fmt.Sprintf("not applied; %s; `apx session apply %s` applies it anyway", result.Error, task.Session)
		}
		if result != nil {
			applied = append(applied, *result)
		}
	}
	return applied, status, err
}

// applyLock is held for as long as the batch is being applied, so a check with applyChecksID is an orphan if it is free.
func (f Folder) applyLock() string { return f.path("apply.lock") }

func (f Folder) applyChecksID() string { return markOf(f.applyLock()) }

// stopKilledApply ends the check that one has left, unless another apply is at work, which has done that itself.
func (b Batch) stopKilledApply() {
	if !files.IsThere(b.folder.applyLock()) {
		return
	}
	if lock, err := files.TryLock(b.folder.applyLock()); err == nil {
		defer lock.Close()
		b.service.StopChecks(b.folder.applyChecksID())
	}
}

func newAppliedTask(task TaskStatus) *AppliedTask {
	return &AppliedTask{Name: task.Name, Session: task.Session, Files: []git.Lines{}, Conflicts: []string{}}
}

// applyGroup adds a result for each candidate of one repository that passes with the others.
func (m *merger) applyGroup(ctx context.Context, group []*candidate, results map[string]*AppliedTask) error {
	stack, err := apply.NewStack(m.service.Home, group[0].work.Snapshot)
	if err != nil {
		return err
	}
	defer stack.Close()
	notes, err := stack.StartAtFiles(ctx)
	for _, note := range notes {
		m.service.Warn(note)
	}
	for _, c := range group {
		if err == nil {
			c.applies, err = c.work.Applies()
		}
	}
	if err != nil {
		return fmt.Errorf("nothing was applied: %w", err)
	}
	stacked, err := (&pile{merger: m, stack: stack, log: applyLog, base: "your files"}).merge(ctx, group)
	if err != nil {
		return fmt.Errorf("nothing was applied: %w", err)
	}
	for chunk := range slices.Chunk(stacked, appliedAtOnce) {
		var works []service.Work
		for _, c := range chunk {
			works = append(works, c.work)
		}
		for i, result := range m.service.ApplyAsRead(ctx, works) {
			if ctx.Err() != nil && result.Err != nil {
				return ctx.Err()
			}
			c := chunk[i]
			results[c.Name] = newAppliedTask(c.TaskStatus)
			if m.takeResult(results[c.Name], result); result.Err != nil {
				c.refuse("%v", result.Err)
			}
		}
	}
	return nil
}

// appliedAtOnce is how many tasks share one reading and one writing of the checkout. Each adds a folder that git looks for objects in.
const appliedAtOnce = 100

func (b Batch) takeResult(task *AppliedTask, result apply.Result) {
	task.Checkout = result.Checkout
	for _, note := range result.Notes {
		b.service.Warn(task.Name + ": " + note)
	}
	if conflict, ok := errors.AsType[*apply.ConflictError](result.Err); ok {
		task.Conflicts = conflict.Details
	} else if result.Err != nil {
		task.Error = result.Err.Error()
	} else {
		task.Files = result.Files
	}
}
