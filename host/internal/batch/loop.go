package batch

// A runner's loop: it takes up each task whose needs are met, and lands those that have ended.

import (
	"context"
	"maps"
	"sync"
	"time"
)

// needInterval is how often a task that others wait for is looked at, in case a person has rescued or accepted it.
const needInterval = time.Second

// loop belongs to the goroutine that runs it. Others reach it through tell.
type loop struct {
	*runner
	backlog *backlog
	// atWork counts the jobs that are taken. pending has the tasks that are in the backlog or open, and open those that have been taken up.
	atWork        int
	pending, open map[string]bool
	// nextLook has the time for each need that was not met, and isRescued those that a follow-up is at work on.
	nextLook  map[string]time.Time
	isRescued map[string]bool
	// isLanding tells that a round is under way, and isRoundDue that something has happened since the last began.
	isLanding, isRoundDue bool
	// hasLanded has the tasks that a round has found on the branch, and landingError is that of the last round.
	hasLanded    map[string]bool
	landingError error
	isStopped    bool
	working      sync.WaitGroup
}

// tell has the loop take a step soon. It does not wait.
func (r *runner) tell(step func(*loop)) {
	r.mu.Lock()
	r.steps = append(r.steps, step)
	r.mu.Unlock()
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// startAll returns when each task that it has started has ended, or is set aside with nothing waiting for it. It is false if it has left some out.
func (r *runner) startAll(ctx context.Context) bool {
	l := &loop{
		runner: r, backlog: newBacklog(r.order.Tasks), isRoundDue: r.lander != nil,
		pending: map[string]bool{}, open: map[string]bool{}, nextLook: map[string]time.Time{}, isRescued: map[string]bool{}, hasLanded: map[string]bool{},
	}
	defer l.working.Wait()
	for _, task := range r.order.Tasks {
		l.pending[task.Name] = true
	}
	ticker := time.NewTicker(needInterval)
	defer ticker.Stop()
	for name := range l.backlog.waiters {
		l.lookAt(ctx, name)
	}
	for hasLookedLast := false; ; {
		l.takeUpReady(ctx)
		l.land(ctx)
		if l.isIdle(ctx) && (hasLookedLast || ctx.Err() != nil) {
			return !l.isStopped && len(l.backlog.waiters) == 0
		}
		if hasLookedLast = hasLookedLast && len(l.open) == 0; l.isIdle(ctx) { // A person may have decided something at the last moment.
			hasLookedLast, l.isRoundDue = true, r.lander != nil
			l.lookAtNeeds(ctx, true)
			continue
		}
		select {
		case <-r.wake:
		case <-ticker.C:
			l.lookAtNeeds(ctx, false)
		}
		r.mu.Lock()
		steps := r.steps
		r.steps = nil
		r.mu.Unlock()
		for _, step := range steps {
			step(l)
		}
	}
}

func (l *loop) isIdle(ctx context.Context) bool {
	awaitsPools := len(l.open) > 0 && (l.lander != nil || len(l.backlog.waiters) > 0 && !l.isStopped)
	awaitsRescue := len(l.isRescued) > 0 && !l.isStopped
	return l.atWork == 0 && !l.isLanding && (ctx.Err() != nil || !awaitsPools && !awaitsRescue)
}

func (l *loop) takeUpReady(ctx context.Context) {
	for next, isReady := l.backlog.peek(); isReady && !l.isStopped; next, isReady = l.backlog.peek() {
		switch m, reason := l.nextMove(ctx, l.atWork, next); m {
		case awaitOne:
			return
		case stop:
			if l.isStopped = true; reason != "" {
				l.folder.NoteStop(reason)
			}
		case takeUp:
			l.backlog.drop()
			l.atWork++
			l.open[next.Name] = true
			l.working.Go(func() {
				l.seeThrough(ctx, next)
				l.tell(func(l *loop) { l.atWork-- })
			})
		}
	}
}

// noteEnded is for a task that the runner has done all that it can for.
func (l *loop) noteEnded(ctx context.Context, name string) {
	delete(l.open, name)
	delete(l.pending, name)
	l.isRoundDue = l.lander != nil
	l.lookAt(ctx, name)
}

// waitAgain puts a task that has been taken up back in the backlog.
func (l *loop) waitAgain(ctx context.Context, task orderedTask, need string) {
	delete(l.open, task.Name)
	l.backlog.add(&task, []string{need})
	l.lookAt(ctx, need)
}

// lookAtNeeds reads no more than a few hundred records a second, unless it is to read all.
func (l *loop) lookAtNeeds(ctx context.Context, all bool) {
	for name, next := range l.nextLook {
		if all || time.Now().After(next) {
			l.lookAt(ctx, name)
		}
	}
}

// lookAt lets the tasks that wait for one go on, if they can.
func (l *loop) lookAt(ctx context.Context, name string) {
	const forEach = 5 * time.Millisecond
	delete(l.nextLook, name)
	delete(l.isRescued, name)
	if l.pending[name] || len(l.backlog.waiters[name]) == 0 {
		return
	}
	_ = l.view.readOn() // The next look tries again.
	need, err := l.view.status(ctx, l.view.byName[name], facts{})
	// What the log says of an earlier landing counts only once a round has found it on the branch.
	if err == nil && need.isMet(l.lander != nil) && (l.lander == nil || l.hasLanded[name]) {
		l.backlog.meet(name)
		return
	}
	l.nextLook[name] = time.Now().Add(forEach * time.Duration(len(l.nextLook)))
	if need.State == Running {
		l.isRescued[name] = true
	}
	if l.lander != nil && need.AwaitsLanding() && l.landingError == nil {
		l.isRoundDue = true
	}
}

// land starts a round, if one is due and none is under way.
func (l *loop) land(ctx context.Context) {
	if !l.isRoundDue || l.isLanding || ctx.Err() != nil {
		return
	}
	l.isRoundDue, l.isLanding = false, true
	busy := maps.Clone(l.pending)
	l.mu.Lock()
	maps.Copy(l.lander.hopeless, l.notReturned)
	l.mu.Unlock()
	l.working.Go(func() {
		returns, err := l.landRound(ctx, busy)
		l.tell(func(l *loop) { l.endRound(ctx, returns, err) })
	})
}

func (l *loop) endRound(ctx context.Context, returns []orderedTask, err error) {
	l.isLanding, l.landingError = false, err
	if err != nil && ctx.Err() == nil {
		l.folder.NoteStop("it could not land: " + l.Redactor()(err.Error()))
	}
	clear(l.hasLanded)
	for name := range l.lander.isIn {
		l.hasLanded[name] = true
	}
	for _, task := range returns {
		if !l.isStopped {
			l.pending[task.Name], l.backlog.urgent = true, append(l.backlog.urgent, task)
		}
	}
	l.lookAtNeeds(ctx, true)
}
