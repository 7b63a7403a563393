package batch

// Running the merge queue on one repository's tasks.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/batch/mergequeue"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/health"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/worktree"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
)

// pile is the merge queue's view of one repository's stack.
type pile struct {
	*merger
	stack *apply.Stack
	// log ends the names of the files with the output of a failed check.
	log string
	// base is what the user calls the bottom of the stack, and baseIsOurs tells that this batch has made its last commit.
	base       string
	baseIsOurs bool
	// kept are the checks of the tasks that the base has already.
	kept []service.TaskCheck

	// isConfined tells that one of the tasks, here or in the base, has had the sandbox. Any check may run its code, so all get one.
	isConfined     bool
	group, stacked []*candidate
	byKey          map[string]service.TaskCheck
	markers        [][]string
	// failures has the last failure of each check with each candidate on top, or with nil for the base.
	failures map[failureKey]service.Checked
}

type failureKey struct {
	check string
	top   *candidate
}

// merge leaves the stack with those of a group that pass together, and returns them. The others get a refusal.
func (p *pile) merge(ctx context.Context, group []*candidate) (stacked []*candidate, err error) {
	p.group, p.byKey, p.failures = group, map[string]service.TaskCheck{}, map[failureKey]service.Checked{}
	var worktrees []*worktree.Worktree
	var items []mergequeue.Item
	var kept []string
	places := map[string]int{}
	for _, check := range p.kept {
		p.byKey[check.Key], kept = check, append(kept, check.Key)
		p.isConfined = p.isConfined || check.Stored.Sandbox
	}
	for i, c := range group {
		item := mergequeue.Item{Check: c.check.Key}
		for _, name := range c.After {
			if place, isAmong := places[name]; isAmong {
				item.Needs = append(item.Needs, place)
			}
		}
		places[c.Name], p.byKey[c.check.Key] = i, c.check
		p.isConfined = p.isConfined || c.check.Stored.Sandbox
		items, worktrees = append(items, item), append(worktrees, c.work.Worktree)
	}
	if err := p.stack.Take(ctx, worktrees...); err != nil {
		return nil, err
	}
	if p.markers, err = p.stack.Markers(ctx, worktrees); err != nil {
		return nil, err
	}
	verdicts, err := mergequeue.Run(ctx, p, items, kept)
	for i, verdict := range verdicts {
		if err == nil {
			err = p.explain(group[i], verdict)
		}
	}
	return p.stacked, err
}

// explain gives a candidate the refusal for a verdict. Put has done so for a conflict.
func (p *pile) explain(c *candidate, verdict mergequeue.Verdict) error {
	shown := plain.Line(p.byKey[verdict.Check].Shown, 100)
	log := p.folder.landingFile(c.Session, p.log)
	var failure service.Checked
	switch verdict.Cause {
	case mergequeue.LacksNeed:
		c.refuse("it needs %s, which is left out", p.group[verdict.Need].Name)
		return nil
	case mergequeue.Breaks:
		failure = p.failures[failureKey{verdict.Check, c}]
		refused := c.refuse("it passes alone, but not on %s with the tasks before it: `%s`: %s; see %s", p.base, shown, failure.Error, log)
		refused.isItsOwn, refused.check = true, verdict.Check
	case mergequeue.RedBase:
		failure = p.failures[failureKey{check: verdict.Check}]
		c.refuse("`%s` does not pass on %s without it either, so no task is blamed: %s; see %s", shown, p.base, failure.Error, log)
	default:
		return nil
	}
	c.refusal.HasLog = true
	if err := p.folder.makeLandingFolder(); err != nil {
		return err
	}
	return files.Swap(log, fmt.Appendf(nil, "$ %s\n%s\n", p.byKey[verdict.Check].Shown, strings.TrimSpace(failure.Output)))
}

// Put refuses a change with conflict markers too, unless they are its own and a person has accepted them.
func (p *pile) Put(ctx context.Context, item int) (bool, error) {
	c := p.group[item]
	c.refusal = nil
	if marked := p.markers[item]; len(marked) > 0 && (c.Decision != Accepted || len(c.work.Given.Conflicts) > 0) {
		refused := c.refuse("it leaves conflict markers in %s", strings.Join(marked, ", "))
		refused.isItsOwn, refused.conflicts = true, marked
		return false, nil
	}
	if err := p.refuseLoss(ctx, c); err != nil || c.refusal != nil {
		return false, err
	}
	err := p.stack.Put(ctx, c.work.Worktree, c.applies)
	if conflict, is := errors.AsType[*apply.ConflictError](err); is {
		refused := c.refuse("it conflicts in %s", strings.Join(conflict.Details, ", "))
		refused.isItsOwn, refused.isConflict, refused.conflicts = true, true, conflict.Details
		return false, nil
	}
	if twin, is := errors.AsType[*apply.TwinError](err); is { // It is not sent back, since its folder could not hold both either.
		c.refuse("%v", twin)
		return false, nil
	}
	p.stacked = append(p.stacked, c)
	return true, err
}

// refuseLoss leaves it to a person if a task has come back from a conflict with nothing done about that, or with nothing left of its change.
func (p *pile) refuseLoss(ctx context.Context, c *candidate) error {
	if c.Decision == Accepted || c.landing.Return.Session == "" {
		return nil
	}
	untouched, err := c.work.UntouchedConflicts(ctx)
	if len(untouched) > 0 {
		refused := c.refuse("it has left %.700s as a conflict did, with one side's version; `apx batch accept` takes that", strings.Join(untouched, ", "))
		refused.isItsOwn, refused.conflicts = true, untouched
	} else if len(c.work.Saved.Files) == 0 {
		c.refuse("nothing is left of its change since it went back; that is in %s, and `apx batch accept` goes on without it", p.folder.landingFile(c.landing.Return.Session, ".patch"))
	}
	return err
}

func (p *pile) Cut(ctx context.Context, height int) error {
	p.stacked = p.stacked[:height]
	return p.stack.Cut(ctx, height)
}

func (p *pile) Passes(ctx context.Context, check string, height int, anew bool) (bool, error) {
	ground, err := p.stack.Ground(ctx, height)
	if err != nil {
		return false, err
	}
	base, err := p.stack.Tree(ctx, 0)
	changesNothing := height == len(p.stacked) && ground.Tree == base
	if err != nil || changesNothing || p.passed[[2]string{ground.Tree, check}] && !anew {
		return err == nil, err
	}
	key, what := failureKey{check: check}, p.base+" alone"
	if height > 0 {
		key.top, what = p.stacked[height-1], fmt.Sprintf("%s with %d of %d tasks", p.base, height, len(p.stacked))
	}
	checked, err := p.run(ctx, p.byKey[check], ground, what)
	if err != nil || checked.Outcome.IsSuccess() {
		return err == nil, err
	}
	if p.failures[key] = checked; anew {
		p.failures[failureKey{check: check}] = checked
	}
	return false, nil
}

// Excuses holds only while the task's own files still pass, which shows that the machine is not the cause.
func (p *pile) Excuses(ctx context.Context, item int) (bool, error) {
	c := p.group[item]
	before, after := p.stack.Ends(c.work.Worktree)
	checked, err := p.run(ctx, c.check, after, c.Name+" alone")
	if err != nil || !checked.Outcome.IsSuccess() || p.baseIsOurs {
		return err == nil && checked.Outcome.IsSuccess(), err
	}
	checked, err = p.run(ctx, c.check, before, "the files that "+c.Name+" started from")
	return err == nil && !checked.Outcome.IsSuccess(), err
}

func (p *pile) run(ctx context.Context, check service.TaskCheck, ground worktree.Ground, what string) (service.Checked, error) {
	p.checks++
	p.notice(fmt.Sprintf("check %d: %s", p.checks, what))
	check.Stored.Sandbox = p.isConfined
	machine := health.StartWatch(p.service.Home)
	defer machine.Stop()
	checked, err := p.checker.Run(ctx, check, ground)
	if err != nil || !checked.Outcome.IsSuccess() { // A full disk is no task's fault.
		err = cmp.Or(machine.Fault(), err)
	}
	p.passed[[2]string{ground.Tree, check.Key}] = err == nil && checked.Outcome.IsSuccess()
	return checked, err
}
