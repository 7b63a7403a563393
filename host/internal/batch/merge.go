package batch

// Merging a batch's tasks and checking them together, for a branch or for the user's files.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
)

// candidate is a task that has passed or been accepted, on its way in.
type candidate struct {
	TaskStatus
	// work has no worktree if the task has no change to bring.
	work  service.Work
	check service.TaskCheck
	// applies are the earlier ones that count for where it is going.
	applies []worktree.Apply
	// isDeleted tells that its session or its worktree is gone.
	isDeleted bool
	// refusal is nil unless it is left out.
	refusal *refusal
}

// refusal is why a candidate is left out.
type refusal struct {
	// Reason is a clause, such as "it conflicts in go.mod".
	Reason string
	marks
	// isItsOwn tells that the task's session could mend it, and conflicts has the files that it would have to see to.
	isItsOwn bool
	// isConflict tells that its change does not merge.
	isConflict bool
	conflicts  []string
	// check is the key of the one that it breaks.
	check string
}

// key stands for the work and the decision that a refusal was about.
func (c *candidate) key() string { return c.Session + string(c.Decision) }

func (c *candidate) refuse(format string, args ...any) *refusal {
	c.refusal = &refusal{Reason: plain.Line(fmt.Sprintf(format, args...), 1000)}
	return c.refusal
}

// merger merges the tasks of one batch. The caller must close its checker.
type merger struct {
	*view
	checker *service.TreeChecker
	// notice is told what is going on.
	notice func(string)
	// passed has each tree and check that has passed on it, and checks counts the runs.
	passed map[[2]string]bool
	checks int
}

// newMerger takes an id for the processes of its checks.
func newMerger(v *view, choice service.CheckChoice, id string, notice func(string)) (*merger, error) {
	checker, err := v.service.NewTreeChecker(choice, id)
	return &merger{view: v, checker: checker, notice: notice, passed: map[[2]string]bool{}}, err
}

// candidates reads the changes of the good ones among some tasks, and returns them in the order in which they go in.
func (m *merger) candidates(ctx context.Context, tasks []TaskStatus) (candidates []*candidate, err error) {
	tasks = slices.DeleteFunc(slices.Clone(tasks), func(task TaskStatus) bool { return !task.IsGood() })
	for _, task := range inMergeOrder(tasks) {
		c := &candidate{TaskStatus: task}
		candidates = append(candidates, c)
		if err := m.read(ctx, c); ctx.Err() != nil || isPassing(err) {
			return nil, cmp.Or(ctx.Err(), err)
		} else if err != nil {
			c.refuse("%v", err)
		}
	}
	return candidates, nil
}

func (m *merger) read(ctx context.Context, c *candidate) (err error) {
	if c.record != nil && c.record.Worktree == "" {
		return nil
	}
	if c.work, err = m.workOf(ctx, c.TaskStatus); errors.Is(err, fs.ErrNotExist) {
		c.isDeleted = true
		return nil
	}
	if err != nil {
		return err
	}
	if c.check, err = m.checker.CheckOf(c.work); err == nil && c.check.PassedOn != "" {
		m.passed[[2]string{c.check.PassedOn, c.check.Key}] = true
	}
	return err
}

// lacksNothing tells, of a task whose session has been deleted, that other tasks can do without its change.
// onBranch tells that they go on top of what has landed, which the user's files need not have.
func (t TaskStatus) lacksNothing(onBranch bool) bool {
	return onBranch && t.isIn || t.Outcome == session.Unchanged || t.Decision == Accepted
}

// deletedAdvice follows "it" or a task's name.
const deletedAdvice = "has had its session deleted, and its change with that; if you have the change already, `apx batch accept` goes on without it"

// workOf returns the change of a good task, unless that has gone on since it was read. Its error is fs.ErrNotExist if that has been deleted.
func (v *view) workOf(ctx context.Context, task TaskStatus) (service.Work, error) {
	if task.record == nil {
		return service.Work{}, fs.ErrNotExist
	}
	work, err := v.service.WorkOf(ctx, *task.record)
	if err != nil {
		return service.Work{}, err
	}
	if now := work.Chain.Record; now.ID != task.Session || now.Outcome != task.Outcome || now.CheckedTree != task.record.CheckedTree {
		return service.Work{}, fault.Conflict.Errorf("it has gone on meanwhile, as %s; try again", now.ID)
	}
	return work, work.SavedChange().CheckApplicable("")
}

// eachRepository passes merge the candidates of one repository at a time, each after those that it needs in any other.
// It leaves out those that need a task which is neither among them nor in others, or which does not get in.
func eachRepository(candidates []*candidate, others map[string]TaskStatus, merge func(group []*candidate) error) error {
	isDone, byName := map[*candidate]bool{}, map[string]*candidate{}
	for _, c := range candidates {
		byName[c.Name] = c
	}
	for open := candidates; len(open) > 0; {
		var group, later []*candidate
		isInGroup := map[*candidate]bool{}
		for _, c := range open {
			isReady := len(group) == 0 || c.work.Worktree == nil || c.work.Checkout().Dir == group[0].work.Checkout().Dir
			for _, name := range c.After {
				need, other := byName[name], others[name]
				switch {
				case c.refusal != nil:
				case need == nil && !other.isMet(true):
					c.refuse("it needs %s, which %s", name, other.whyNotIn())
				case need != nil && need.isDeleted && need.refusal != nil:
					c.refuse("it needs %s, which %s", name, deletedAdvice)
				case need != nil && isDone[need] && need.refusal != nil:
					c.refuse("it needs %s, which is left out", name)
				case need != nil && !isDone[need]:
					isReady = isReady && isInGroup[need] && c.work.Worktree != nil
				}
			}
			switch {
			case c.refusal != nil || isReady && c.work.Worktree == nil:
				isDone[c] = true
			case isReady:
				group, isInGroup[c] = append(group, c), true
			default:
				later = append(later, c)
			}
		}
		if len(group) > 0 {
			if err := merge(group); err != nil {
				return err
			}
		}
		for _, c := range group {
			isDone[c] = true
		}
		open = later
	}
	return nil
}

// isPassing tells an error that says nothing of a task, and that another try may be without.
func isPassing(err error) bool {
	return fault.IsOfMachine(err) || errors.Is(err, apply.ErrMoved)
}
