package batch

// Landing a batch's tasks on a branch, in rounds. Only a runner does, so one batch has one landing at a time.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
)

// Landing says where and how a batch lands.
type Landing struct {
	Branch string `json:"branch"`
	service.CheckChoice
	// Retries, if set, is how often each task may be asked again from now on, in place of what is left of its own.
	Retries *int `json:"retries,omitempty"`
}

// lander is a runner's landing.
type lander struct {
	*merger
	Landing
	// isAnew tells that the user has asked for what has failed to be tried again.
	isAnew bool
	// isIn has the tasks that are known to be on the branch, and branches what is known of that in each checkout.
	isIn     map[string]TaskStatus
	branches map[string]*branch
	// hopeless has the refusal of each session that cannot go back, so that no later round pays for finding it out again.
	hopeless map[string]*refusal
	// known has each check that a task of this landing has, with that task's own sandbox and timeout.
	known map[service.StoredCheck]service.TaskCheck
	// returned has the conflicts of the tasks that this runner has sent back.
	returned map[string][]string
}

func newLander(v *view, landing Landing, isAnew bool) (*lander, error) {
	v.stopKilledApply()
	m, err := newMerger(v, landing.CheckChoice, v.folder.checksID(), v.folder.noteActivity)
	return &lander{
		merger: m, Landing: landing, isAnew: isAnew || landing.Retries != nil,
		known: map[service.StoredCheck]service.TaskCheck{},
		isIn:  map[string]TaskStatus{}, branches: map[string]*branch{}, hopeless: map[string]*refusal{}, returned: map[string][]string{},
	}, err
}

// landRound is a round that waits out the machine's faults, and starts anew if someone else has moved the branch.
func (r *runner) landRound(ctx context.Context, busy map[string]bool) ([]orderedTask, error) {
	defer r.folder.noteActivity("")
	since := time.Now()
	var all []orderedTask
	for moves := 0; ; {
		returns, err := r.lander.round(ctx, busy)
		for _, task := range returns {
			all, busy[task.Name] = append(all, task), true
		}
		if errors.Is(err, apply.ErrMoved) && moves < maxRounds {
			moves++
		} else if !fault.IsOfMachine(err) || r.awaitMachine(ctx, err, since) != nil {
			return all, err
		}
	}
}

// round lands what it can of the tasks that are not in busy, and returns those that are to go back to their sessions.
func (l *lander) round(ctx context.Context, busy map[string]bool) (returns []orderedTask, err error) {
	if err := cmp.Or(l.readOn(), l.forgetIfMoved(ctx)); err != nil {
		return nil, err
	}
	all := maps.Clone(l.isIn)
	var open []TaskStatus
	for _, task := range l.manifest.Tasks {
		if known, isIn := l.isIn[task.Name]; isIn {
			if followUps, _ := session.Dir(l.service.Home, known.Session).Children(); len(followUps) == 0 { // It may have been pruned.
				continue
			}
			delete(l.isIn, task.Name)
		}
		status := statusOf(task, Standing{State: Running})
		if !busy[task.Name] {
			if status, err = l.status(ctx, task, facts{}); err != nil {
				return nil, err
			}
		}
		all[task.Name], open = status, append(open, status)
	}
	candidates, err := l.candidates(ctx, open)
	if err != nil {
		return nil, err
	}
	for _, c := range candidates {
		if err := l.admit(ctx, c); err != nil {
			return nil, err
		}
	}
	// Two tasks that mend the same file at once would only conflict again.
	isContested := map[string]bool{}
	for name := range busy {
		for _, path := range l.returned[name] {
			isContested[path] = true
		}
	}
	err = eachRepository(candidates, all, func(group []*candidate) error {
		more, err := l.landGroup(ctx, group, isContested)
		returns = append(returns, more...)
		if err == nil || ctx.Err() != nil || isPassing(err) {
			return err
		}
		for _, c := range group { // The other repositories go on.
			if !c.isIn {
				c.refuse("%v", err)
			}
		}
		return nil
	})
	for _, c := range candidates {
		if _, isNoted := l.isIn[c.Name]; err == nil && !isNoted {
			err = l.note(c, c.Landed)
		}
	}
	return returns, err
}

// admit refuses a candidate whose change could not land whole, or is known not to fit.
func (l *lander) admit(ctx context.Context, c *candidate) error {
	switch {
	case c.isIn && c.refusal != nil: // The branch has it, so nothing more has to be known of it.
		c.refusal, c.work = nil, service.Work{}
	case c.isDeleted && !c.lacksNothing(true):
		c.refuse("it %s", deletedAdvice)
	case c.refusal == nil && c.work.Worktree != nil:
		l.known[c.check.Stored], c.refusal = c.check, l.hopeless[c.key()]
		moved, err := c.work.MovedSubmodules(ctx)
		if len(moved) > 0 && c.Decision != Accepted && !c.isIn {
			c.refuse("it moves the submodule %.700s, which apx can neither check nor land; do that yourself, and `apx batch accept` lands the rest", strings.Join(moved, ", "))
		}
		return err
	}
	return nil
}

// note logs what has become of a candidate.
func (l *lander) note(c *candidate, commit string) error {
	line := landed{UUID: c.uuid, Branch: l.Branch, Session: c.Session, Commit: commit, Last: c.landing.Last, Return: c.landing.Return}
	if c.work.Worktree != nil {
		if b := l.branches[c.work.Checkout().Dir]; b != nil && b.commits[c.Session] != "" {
			line.Last = lastCommitOf(c)
		}
	}
	if c.refusal != nil {
		line.Commit, line.LeftOut, line.marks = "", c.refusal.Reason, c.refusal.marks
	} else {
		c.isIn = true
		l.isIn[c.Name] = c.TaskStatus
	}
	return l.noteLanding(line)
}

// landGroup moves the branch of one repository.
func (l *lander) landGroup(ctx context.Context, group []*candidate, isContested map[string]bool) (returns []orderedTask, err error) {
	b, group, err := l.readBranch(ctx, group)
	if err != nil || len(group) == 0 {
		return nil, err
	}
	if b.lastTry == b.tryOf(group, isContested) {
		for _, c := range group {
			c.refusal = b.refusals[c.Session]
		}
		return nil, nil
	}
	base, err := b.baseFor(ctx, group)
	if err != nil {
		return nil, err
	}
	stack, err := apply.NewStack(l.service.Home, group[0].work.Snapshot)
	if err != nil {
		return nil, err
	}
	defer stack.Close()
	if err := stack.StartAtCommit(ctx, base); err != nil {
		return nil, err
	}
	p := &pile{merger: l.merger, stack: stack, log: landingLog, base: fmt.Sprintf("the commit %.12s", base), baseIsOurs: slices.Contains(slices.Collect(maps.Values(b.commits)), base)}
	if b.tip != "" {
		p.base = "the branch " + l.Branch
	}
	if p.kept, err = l.keptChecks(b, group[0].work); err != nil {
		return nil, err
	}
	stacked, err := p.merge(ctx, group)
	if err != nil {
		return nil, err
	}
	if err := l.commit(ctx, b, stack, stacked); err != nil {
		return nil, err
	}
	refused := slices.DeleteFunc(group, func(c *candidate) bool { return c.refusal == nil })
	b.lastTry, b.refusals = b.tryOf(refused, isContested), map[string]*refusal{}
	for _, c := range refused {
		back, goesBack, err := l.returnOf(ctx, p, c, isContested)
		if err != nil {
			return nil, err
		}
		if b.refusals[c.Session] = c.refusal; goesBack {
			back.Return.Onto, b.lastTry = base, ""
			returns = append(returns, back)
		}
	}
	return returns, nil
}

// commit moves the branch to the top of the stack, unless a person has meanwhile rejected one of its tasks.
func (l *lander) commit(ctx context.Context, b *branch, stack *apply.Stack, stacked []*candidate) error {
	if err := l.readOn(); err != nil {
		return err
	}
	advance := apply.Advance{Branch: l.Branch, Tip: b.tip, Mark: l.folder.path("moving")}
	for _, c := range stacked {
		if l.decisionOn(c.TaskStatus) == Rejected {
			return apply.ErrMoved
		}
		advance.Messages = append(advance.Messages, l.messageFor(c))
	}
	commits, notes, err := stack.Commit(ctx, advance)
	if err != nil {
		return err
	}
	for _, note := range notes {
		l.folder.noteForUser(note)
	}
	for i, c := range stacked {
		for _, note := range c.work.SavedChange().Notes {
			l.folder.noteForUser(c.Name + ": " + note)
		}
		if commits[i] != "" {
			b.tip, b.commits[c.Session] = commits[i], commits[i]
		}
		if err := l.note(c, cmp.Or(commits[i], b.commitOf(c))); err != nil {
			return err
		}
	}
	return nil
}
