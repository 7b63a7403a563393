package worker

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/run/quota"
)

// roster is what a worker has in hand, and has room for.
type roster struct {
	name string

	mu   sync.Mutex
	self pool.Worker
	// takes goes by task. expected has the tasks that wait for this worker alone, and come before any ticket.
	takes    map[string]*take
	expected map[string]bool
	// pauses goes by pool.QuotaName. An entry that is over stays, to make the next pause longer.
	pauses map[string]pause
	// suspended is the fault of the machine for which it takes no tasks at all, if any.
	suspended string
	// steadySince is when the pool began to answer without a break, or zero.
	steadySince time.Time
	// changed is closed and replaced at each change.
	changed chan struct{}
}

type pause struct {
	until  time.Time
	reason string
	count  int
}

func newRoster(self pool.Worker) *roster {
	return &roster{name: self.Name, self: self, takes: map[string]*take{}, expected: map[string]bool{}, pauses: map[string]pause{}, changed: make(chan struct{})}
}

// signal needs the lock.
func (r *roster) signal() {
	close(r.changed)
	r.changed = make(chan struct{})
}

func (r *roster) nextChange() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changed
}

func (r *roster) describe() pool.Worker {
	r.mu.Lock()
	defer r.mu.Unlock()
	self := r.self
	self.Busy = len(r.takes)
	self.Paused = map[string]string{}
	for name, p := range r.pauses {
		if time.Now().Before(p.until) {
			self.Paused[name] = p.reason
		}
	}
	if r.suspended != "" {
		for _, runtime := range self.Runtimes {
			self.Paused[runtime] = r.suspended
		}
	}
	return self
}

func (r *roster) hasRoom(runtime string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.self.Draining && r.suspended == "" && len(r.takes)+len(r.expected) < r.self.Jobs && !time.Now().Before(r.pauses[runtime].until)
}

// awaitRoom is false once the worker drains.
func (r *roster) awaitRoom(ctx context.Context, runtime string) bool {
	return r.await(ctx, func() bool { return r.hasRoom(runtime) })
}

// awaitFreeJob is awaitRoom for a task that is expected.
func (r *roster) awaitFreeJob(ctx context.Context) bool {
	return r.await(ctx, func() bool {
		self := r.describe()
		return self.Busy < self.Jobs
	})
}

func (r *roster) await(ctx context.Context, condition func() bool) bool {
	for {
		changed := r.nextChange()
		if ctx.Err() != nil || r.describe().Draining {
			return false
		}
		if condition() {
			return true
		}
		select {
		case <-changed:
		case <-time.After(time.Second): // for the end of a pause
		case <-ctx.Done():
		}
	}
}

// admit adds to working under the lock, so that nothing is added once a drain waits for that.
func (r *roster) admit(t *take, working *sync.WaitGroup) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.self.Draining || len(r.takes) >= r.self.Jobs || r.takes[t.Task] != nil {
		return false
	}
	working.Add(1)
	r.takes[t.Task] = t
	r.signal()
	return true
}

// readmit is for a take of an earlier process, which needs no room.
func (r *roster) readmit(t *take) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.takes[t.Task] = t
	r.signal()
}

func (r *roster) dismiss(t *take) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.takes, t.Task)
	r.signal()
}

func (r *roster) takeOf(id string) *take {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.takes[id]
}

// oldestTake is when the first of those in hand began, or else now.
func (r *roster) oldestTake() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	times := []time.Time{time.Now()}
	for _, t := range r.takes {
		times = append(times, t.Began)
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// expect is false for a task that is expected already.
func (r *roster) expect(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	isNew := !r.expected[id]
	r.expected[id] = true
	return isNew
}

func (r *roster) stopExpecting(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.expected, id)
	r.signal()
}

// drain returns how many takes are in hand.
func (r *roster) drain() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.self.Draining = true
	r.signal()
	return len(r.takes)
}

// pause takes no work for a runtime until a time or, if that is not known, for longer each time. It returns the reason with that time.
func (r *roster) pause(name, cause string, until *time.Time) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.pauses[name]
	isKnown := until != nil && until.After(time.Now())
	if isKnown {
		p.until = *until
	} else if !time.Now().Before(p.until) { // else another take has just found the same
		p.until = time.Now().Add(quota.Pause(p.count))
		p.count++
	}
	p.reason = cause + ", until " + quota.Clock(p.until)
	r.pauses[name] = p
	r.signal()
	return p.reason
}

// resume notes that a runtime works again.
func (r *roster) resume(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !time.Now().Before(r.pauses[name].until) {
		delete(r.pauses, name)
	}
}

// suspend is false if the worker is suspended already.
func (r *roster) suspend(reason string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	isNew := r.suspended == ""
	r.suspended = reason
	r.signal()
	return isNew
}

func (r *roster) endSuspension() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.suspended = ""
	r.signal()
}

func (r *roster) noteContact(reached bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !reached {
		r.steadySince = time.Time{}
	} else if r.steadySince.IsZero() {
		r.steadySince = time.Now()
	}
}

func (r *roster) isSteadyFor(length time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.steadySince.IsZero() && time.Since(r.steadySince) >= length
}
