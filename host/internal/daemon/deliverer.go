package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/delivery"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/superagent"
	"github.com/apx-runtimes/apx/host/internal/telegram"
)

// recipient is a bot, as far as delivery is concerned.
type recipient interface {
	Send(ctx context.Context, to delivery.Address, part string) error
	Ask(ctx context.Context, to delivery.Address, r session.Record, q session.Question) error
	Report(ctx context.Context, callback delivery.Callback, chain run.Chain, patience time.Duration) (string, error)
}

// deliverer gets each run's result to the chat that is owed it.
type deliverer struct {
	// life ends when the daemon stops.
	life      context.Context
	service   service.Service
	callbacks delivery.Folder
	log       hclog.Logger
	// recipient finds a bot by name.
	recipient func(name string) (recipient, error)
	// interval is the time between two passes of the reconciler, and the grace that it gives a live path.
	interval time.Duration
	work     sync.WaitGroup

	// watched and relaying have the ids of the callbacks whose run is being waited for, and whose questions are being sent.
	watched, relaying sync.Map

	// A home has one daemon, so the locks on its callbacks need not outlive this process.
	mu      sync.Mutex
	claimed map[string]chan struct{}
}

// tryClaim takes a callback's lock, or returns what to wait for.
func (c *deliverer) tryClaim(id string) (busy <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if held := c.claimed[id]; held != nil {
		return held
	}
	c.claimed[id] = make(chan struct{})
	return nil
}

func (c *deliverer) claim(id string) {
	for busy := c.tryClaim(id); busy != nil; busy = c.tryClaim(id) {
		<-busy
	}
}

func (c *deliverer) release(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.claimed[id])
	delete(c.claimed, id)
}

// Launch implements telegram.Deliverer. After waiting for a run, it keeps the claim until Finish.
func (c *deliverer) Launch(ctx context.Context, callback delivery.Callback, req request.Request) (superagent.Started, error) {
	callback.ID = session.IDOf(req.UUID)
	callback.Runtime = req.Runtime
	callback.Agent = req.Agent
	if req.From != nil {
		callback.Runtime = cmp.Or(req.Runtime, req.From.Runtime)
		callback.Agent = req.From.Agent
	}
	// A message that is handled a second time must not store its callback again: that may have been delivered.
	before, err := c.outcomeOf(callback)
	if err == nil {
		started := asLater(before)
		started.Before = true
		return started, nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return superagent.Started{}, err
	}
	c.claim(callback.ID)
	started, err := c.start(ctx, callback, req)
	if err != nil || started.Later {
		c.release(callback.ID)
	}
	return started, err
}

// asLater describes a run that was started before, by its first attempt.
func asLater(chain run.Chain) superagent.Started {
	first := chain.Record
	if len(chain.Earlier) > 0 {
		first = chain.Earlier[0]
	}
	return superagent.Started{Chain: run.Chain{Record: first}, Later: true}
}

func (c *deliverer) start(ctx context.Context, callback delivery.Callback, req request.Request) (superagent.Started, error) {
	if err := c.callbacks.Save(callback); err != nil {
		return superagent.Started{}, fmt.Errorf("the run was not started, because its callback cannot be stored: %w", err)
	}
	started, err := c.service.Start(context.WithoutCancel(ctx), req)
	if err != nil {
		return c.afterFailedStart(callback, err)
	}
	if started.StartedBefore { // by a supervisor that outlived the last daemon
		started.Release()
		return c.adopt(callback)
	}
	c.log.Info("run started", "id", callback.ID, "runtime", started.Record.Runtime, "chat_id", callback.Chat)
	c.relayQuestions(callback, started.Record)
	if req.Background && !started.FailedToStart {
		started.Release()
		c.watch(callback.ID, started.Record, !callback.Direct)
		return superagent.Started{Chain: started.Chain, Later: true}, nil
	}
	chain, err := started.Wait(ctx)
	if err != nil { // the run goes on, and the reconciler sees to its callback
		return superagent.Started{Chain: started.Chain, Later: true}, nil
	}
	return superagent.Started{Chain: chain}, nil
}

// afterFailedStart deletes the callback only if there is no run: its supervisor may have died just after recording it.
func (c *deliverer) afterFailedStart(callback delivery.Callback, cause error) (superagent.Started, error) {
	started, err := c.adopt(callback)
	if err == nil {
		return started, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		c.forget(callback.ID)
	}
	return superagent.Started{}, cause
}

// adopt sees to the delivery of a run that this daemon did not see start.
func (c *deliverer) adopt(callback delivery.Callback) (superagent.Started, error) {
	chain, err := c.outcomeOf(callback)
	if err != nil {
		return superagent.Started{}, err
	}
	started := asLater(chain)
	c.relayQuestions(callback, started.Record)
	c.watch(callback.ID, started.Record, false)
	return started, nil
}

// Finish implements telegram.Deliverer.
func (c *deliverer) Finish(id string, told bool) {
	if told {
		defer c.release(id)
		c.forget(id)
		return
	}
	c.work.Go(func() {
		defer c.release(id)
		c.deliver(id, false)
	})
}

// watch is the live path: it delivers as soon as the run's process has ended. It does nothing if the run has a watcher.
func (c *deliverer) watch(id string, r session.Record, report bool) {
	if r.Format == 0 {
		return
	}
	c.goOnce(&c.watched, id, func() {
		if _, err := c.service.Wait(c.life, r); err == nil {
			c.claim(id)
			c.deliver(id, report)
			c.release(id)
		} else if c.life.Err() == nil { // the reconciler watches it again
			c.log.Warn("a run cannot be waited for", "id", id, "error", err)
		}
	})
}

// goOnce starts work, unless id is in busy. It is there until that work has ended.
func (c *deliverer) goOnce(busy *sync.Map, id string, work func()) {
	if _, already := busy.LoadOrStore(id, true); !already {
		c.work.Go(func() {
			defer busy.Delete(id)
			work()
		})
	}
}

// deliver sends what a callback is owed, if its run has ended or been closed. The caller has the claim.
func (c *deliverer) deliver(id string, report bool) {
	callback, err := c.callbacks.Read(id)
	if errors.Is(err, fs.ErrNotExist) || c.life.Err() != nil {
		return
	} else if err != nil {
		c.log.Warn("a callback is damaged", "error", err)
		return
	}
	to, err := c.recipient(callback.Bot)
	if err == nil && len(callback.Parts) == 0 {
		text, name := c.compose(callback, to, report)
		callback.Parts = telegram.SplitResult(c.service.Redactor()(text), name)
		if len(callback.Parts) == 0 || c.life.Err() != nil {
			return
		}
		c.save(callback)
	}
	for err == nil && callback.Sent < len(callback.Parts) {
		if err = to.Send(c.life, callback.Address, callback.Parts[callback.Sent]); err == nil {
			callback.Sent++
			if callback.Sent < len(callback.Parts) {
				c.save(callback)
			}
		}
	}
	if err == nil {
		c.forget(id)
		c.log.Info("result delivered", "id", id, "chat_id", callback.Chat)
	} else if c.life.Err() == nil && err.Error() != callback.Problem {
		callback.Problem = err.Error()
		callback.Undeliverable = errors.Is(err, delivery.ErrUndeliverable)
		c.save(callback)
		c.log.Warn("result not delivered", "id", id, "chat_id", callback.Chat, "error", err)
	}
}

func (c *deliverer) save(callback delivery.Callback) {
	if err := c.callbacks.Save(callback); err != nil {
		c.log.Error("a callback cannot be stored", "id", callback.ID, "error", err)
	}
}

func (c *deliverer) forget(id string) {
	if err := c.callbacks.Delete(id); err != nil {
		c.log.Error("a callback cannot be deleted, so its message may be repeated", "id", id, "error", err)
	}
}

// compose returns the message and the session that it is about. The message is "" while there is nothing to tell.
func (c *deliverer) compose(callback delivery.Callback, to recipient, report bool) (text, name string) {
	// Long enough for a message that was cut short by a crash to be handled again, which starts its run.
	const startPatience = 10 * time.Minute
	chain, err := c.outcomeOf(callback)
	switch {
	case errors.Is(err, fs.ErrNotExist) && time.Since(callback.Created) > startPatience && !c.mayBeStarting(callback.ID):
		return fmt.Sprintf("⚠️ %s has no result · session %s\n\nThe run never started, or its record is gone.", callback.Runtime, callback.ID), callback.ID
	case err != nil && !errors.Is(err, fs.ErrNotExist) && err.Error() != callback.Problem:
		callback.Problem = err.Error()
		c.save(callback)
		return "", ""
	case err != nil || chain.Record.Status == session.Running:
		return "", ""
	case report:
		text, err := to.Report(c.life, callback, chain, max(4*c.interval, 10*time.Second))
		if err == nil {
			return text, chain.Record.Name()
		}
		c.log.Warn("the super-agent gave no report, so the result goes as it is", "id", callback.ID, "error", err)
	}
	return telegram.Direct(chain), chain.Record.Name()
}

func (c *deliverer) outcomeOf(callback delivery.Callback) (run.Chain, error) {
	r, err := c.callbacks.Record(callback)
	if err != nil {
		return run.Chain{}, err
	}
	return c.service.Chain(c.life, r)
}

func (c *deliverer) mayBeStarting(id string) bool {
	supervised, err := session.Dir(c.service.Home, id).Supervised()
	return supervised || err != nil
}
