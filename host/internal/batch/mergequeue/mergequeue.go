// Package mergequeue finds the changes that can go in together, with few checks. It does no I/O of its own.
//
// It stacks them all and checks the top, so changes that fit cost one run of each check. A failure is bisected, its culprit is taken
// out with all that need it, and what was above is stacked again.
package mergequeue

import (
	"context"
	"slices"
)

// Item is one change. Items are known by their places in a list, in which each comes after those that it needs.
type Item struct {
	Needs []int
	// Check names the check that has to pass on any tree that has the item. It is empty for none.
	Check string
}

// Stack is where the items are merged and checked. A height is a number of items on the base.
type Stack interface {
	// Put adds an item on top, unless it conflicts.
	Put(ctx context.Context, item int) (fits bool, err error)
	// Cut takes off the items above a height.
	Cut(ctx context.Context, height int) error
	// Passes runs a check at a height. Unless anew, it may answer with an earlier pass on the same files.
	Passes(ctx context.Context, check string, height int, anew bool) (bool, error)
	// Excuses tells whether it is to be expected that the base fails an item's check, as it is if the item was to make that pass.
	Excuses(ctx context.Context, item int) (bool, error)
}

// Cause is why an item is left out.
type Cause int

const (
	// Conflicts and Breaks are the item's own fault.
	Conflicts Cause = iota + 1
	Breaks
	// LacksNeed is for one that needs an item which is left out.
	LacksNeed
	// RedBase blames nobody: a check fails without the item too.
	RedBase
)

// Verdict is what has become of an item. The zero value is for one that is in the stack.
type Verdict struct {
	Cause Cause
	// Check is the one that has failed, and Need the item that is lacking.
	Check string
	Need  int
}

// Run leaves the stack with the items that pass together, and returns a verdict for each item.
// kept are the checks of the changes that the base has already, which must go on passing.
func Run(ctx context.Context, stack Stack, items []Item, kept []string) ([]Verdict, error) {
	q := queue{stack: stack, items: items, kept: kept, verdicts: make([]Verdict, len(items)), green: map[string]int{}}
	for {
		if err := q.fill(ctx); err != nil || len(q.stacked) == 0 {
			return q.verdicts, err
		}
		check, err := q.firstFailing(ctx)
		if err != nil || check == "" {
			return q.verdicts, err
		}
		if err := q.blame(ctx, check); err != nil {
			return nil, err
		}
	}
}

type queue struct {
	stack    Stack
	items    []Item
	kept     []string
	verdicts []Verdict
	// stacked has the items in the stack, from the bottom, and next is the first that has yet to be put on it.
	stacked []int
	next    int
	// green has the greatest height at which each check is known to pass.
	green map[string]int
}

// fill stacks all that is not left out.
func (q *queue) fill(ctx context.Context) error {
	for ; q.next < len(q.items); q.next++ {
		needs, verdict := q.items[q.next].Needs, &q.verdicts[q.next]
		if verdict.Cause == Breaks || verdict.Cause == RedBase {
			continue
		}
		if lacking := slices.IndexFunc(needs, func(need int) bool { return q.verdicts[need].Cause != 0 }); lacking >= 0 {
			*verdict = Verdict{Cause: LacksNeed, Need: needs[lacking]}
			continue
		}
		fits, err := q.stack.Put(ctx, q.next)
		if err != nil {
			return err
		}
		if *verdict = (Verdict{Cause: Conflicts}); fits {
			*verdict, q.stacked = Verdict{}, append(q.stacked, q.next)
		}
	}
	return nil
}

// firstFailing returns a check that fails twice on the top of the stack, or "".
func (q *queue) firstFailing(ctx context.Context) (string, error) {
	checks := slices.Clone(q.kept)
	for _, item := range q.stacked {
		checks = append(checks, q.items[item].Check)
	}
	hasPassed := map[string]bool{"": true}
	for _, check := range checks {
		if hasPassed[check] {
			continue
		}
		passes, err := q.passesOnce(ctx, check, len(q.stacked), 2, false)
		if err != nil || !passes {
			return check, err
		}
		hasPassed[check] = true
	}
	return "", nil
}

// passesOnce tells whether a check passes in any of some tries.
func (q *queue) passesOnce(ctx context.Context, check string, height, tries int, anew bool) (bool, error) {
	if known, isKnown := q.green[check]; isKnown && known == height && !anew {
		return true, nil
	}
	for range tries {
		passes, err := q.stack.Passes(ctx, check, height, anew)
		if passes {
			q.green[check] = max(q.green[check], height)
		}
		if passes || err != nil {
			return passes, err
		}
	}
	return false, nil
}

// blame leaves out at least one item for a check that fails on top.
func (q *queue) blame(ctx context.Context, check string) error {
	// The check has to pass from the first item that has it, or from the bottom if the base has such a change.
	first := 0
	if !slices.Contains(q.kept, check) {
		first = slices.IndexFunc(q.stacked, func(item int) bool { return q.items[item].Check == check })
	}
	known, isKnown := q.green[check]
	if !isKnown {
		baseIsGreen, err := q.passesOnce(ctx, check, 0, 2, true)
		if err != nil {
			return err
		}
		if !baseIsGreen {
			return q.blameOnRedBase(ctx, check, first)
		}
	}
	culprit, err := q.bisect(ctx, check, max(first, known))
	if err != nil {
		return err
	}
	// If no run has passed since the top failed, the machine may have changed, and then all would fail.
	if isKnown && q.green[check] == known {
		if passes, err := q.passesOnce(ctx, check, known, 2, true); err != nil || !passes {
			return q.holdBack(ctx, check, err)
		}
	}
	return q.leaveOut(ctx, culprit, check)
}

// blameOnRedBase blames the first item with a check only if the base is excused, and a later one only if the check passes with the first.
func (q *queue) blameOnRedBase(ctx context.Context, check string, first int) error {
	if first+1 < len(q.stacked) {
		passes, err := q.passesOnce(ctx, check, first+1, 2, true)
		if err != nil {
			return err
		}
		if passes {
			culprit, err := q.bisect(ctx, check, first+1)
			if err != nil {
				return err
			}
			return q.leaveOut(ctx, culprit, check)
		}
	}
	if slices.Contains(q.kept, check) {
		return q.holdBack(ctx, check, nil)
	}
	if isExcused, err := q.stack.Excuses(ctx, q.stacked[first]); err != nil || !isExcused {
		return q.holdBack(ctx, check, err)
	}
	return q.leaveOut(ctx, first+1, check)
}

// bisect returns a height above good at which a check has failed twice, and which is right above good or a pass.
func (q *queue) bisect(ctx context.Context, check string, good int) (int, error) {
	top := len(q.stacked)
	for bad := top; ; {
		height := (good + bad + 1) / 2
		if height == top {
			return top, nil
		}
		passes, err := q.passesOnce(ctx, check, height, 1, false)
		switch {
		case err != nil || height == bad && !passes:
			return bad, err
		case height == bad: // It had failed by chance.
			good, bad = height, top
		case passes:
			good = height
		default:
			bad = height
		}
	}
}

func (q *queue) leaveOut(ctx context.Context, height int, check string) error {
	q.verdicts[q.stacked[height-1]] = Verdict{Cause: Breaks, Check: check}
	return q.cut(ctx, height-1)
}

// holdBack leaves out all the items that need a check to pass, and blames none of them. It does nothing after an error.
func (q *queue) holdBack(ctx context.Context, check string, err error) error {
	if err != nil {
		return err
	}
	lowest := len(q.stacked)
	for height, item := range slices.Backward(q.stacked) {
		if q.items[item].Check == check || slices.Contains(q.kept, check) {
			q.verdicts[item], lowest = Verdict{Cause: RedBase, Check: check}, height
		}
	}
	return q.cut(ctx, lowest)
}

// cut has fill go on from the first item that it takes off, since what conflicted with that may now fit.
func (q *queue) cut(ctx context.Context, height int) error {
	q.next, q.stacked = q.stacked[height], q.stacked[:height]
	for check, known := range q.green {
		if known > height {
			delete(q.green, check)
		}
	}
	return q.stack.Cut(ctx, height)
}
