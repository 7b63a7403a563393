package follower

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/pool/link"
)

const (
	// probeInterval is how often the list of workers is read, which also shows that the pool answers.
	probeInterval  = 2 * time.Second
	redialInterval = 500 * time.Millisecond
)

// contact keeps a link to the pool, and tells commands how that stands.
type contact struct {
	pool    pool.Pool
	log     hclog.Logger
	address string
	onNudge func(id string)
	// changed is signalled when the first try has ended, and when the pool is back.
	changed chan struct{}

	mu    sync.Mutex
	tried bool
	// current is nil while the pool is out of reach. isGone tells that it has no file any more.
	current *link.Link
	isGone  bool
	workers []pool.Worker
	// workersAt is when they were read.
	workersAt time.Time
	told      pool.Contact
}

func newContact(p pool.Pool, log hclog.Logger, address string, onNudge func(string)) *contact {
	return &contact{pool: p, log: log, address: address, onNudge: onNudge, changed: make(chan struct{}, 1), told: pool.Contact{Since: time.Now()}}
}

// keep dials anew after each failure, which also finds another server of a cluster, and stores that have been lost.
func (c *contact) keep(ctx context.Context) {
	for ctx.Err() == nil {
		if err := c.stayConnected(ctx); err != nil && ctx.Err() == nil {
			c.set(nil, err)
			time.Sleep(redialInterval)
		}
	}
}

// stayConnected gives an error only if it could not connect.
func (c *contact) stayConnected(ctx context.Context) error {
	settings, err := c.pool.Settings()
	if err != nil {
		return err
	}
	l, err := link.Dial(ctx, c.pool)
	if err != nil {
		return err
	}
	defer l.Close()
	if err := l.OnNudge(c.address, c.onNudge); err != nil {
		return l.Explain(err)
	}
	if _, err := c.readWorkers(ctx, l); err != nil {
		return l.Explain(err)
	}
	c.set(l, nil)
	// A probe can fail only because an upload fills the line, which a new connection would break off.
	const tries = 3
	for failures := 0; failures < tries; {
		select {
		case <-ctx.Done():
			return nil
		case <-l.Disconnected():
			return nil
		case <-time.After(probeInterval):
		}
		if now, _ := c.pool.Settings(); !reflect.DeepEqual(now, settings) { // the next try reports an error
			return nil
		}
		failures++
		if _, err := c.readWorkers(ctx, l); err == nil || l.IsMoving() {
			failures = 0
		}
	}
	return nil
}

func (c *contact) readWorkers(ctx context.Context, l *link.Link) ([]pool.Worker, error) {
	workers, err := l.Workers(ctx)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.workers = workers
	c.workersAt = time.Now()
	return workers, nil
}

// knownWorkers reads them again if they are older than this.
func (c *contact) knownWorkers(ctx context.Context, l *link.Link, age time.Duration) ([]pool.Worker, error) {
	c.mu.Lock()
	workers := c.workers
	isFresh := time.Since(c.workersAt) < age
	c.mu.Unlock()
	if isFresh {
		return workers, nil
	}
	return c.readWorkers(ctx, l)
}

func (c *contact) set(l *link.Link, problem error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isNews := !c.tried || l != nil
	c.tried = true
	c.current = l
	c.isGone = fault.KindOf(problem) == fault.NotFound
	switch {
	case problem != nil && c.told.Problem == "":
		c.log.Warn(problem.Error())
		c.told = pool.Contact{Problem: problem.Error(), Since: time.Now(), CaughtUp: c.told.CaughtUp}
	case problem != nil:
		c.told.Problem = problem.Error()
	case c.told.Problem != "":
		c.log.Info("the pool is back")
		c.told = pool.Contact{Since: time.Now(), CaughtUp: c.told.CaughtUp}
	}
	c.tell()
	if isNews {
		select {
		case c.changed <- struct{}{}:
		default:
		}
	}
}

// tell needs the lock.
func (c *contact) tell() {
	if err := c.pool.SetContact(c.told); err != nil {
		c.log.Error("how the pool stands cannot be stored", "error", err)
	}
}

func (c *contact) setCaughtUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tried && !c.told.CaughtUp {
		c.told.CaughtUp = true
		c.tell()
	}
}

func (c *contact) hasTried() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tried
}

func (c *contact) linkNow() (l *link.Link, isGone bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current, c.isGone
}
