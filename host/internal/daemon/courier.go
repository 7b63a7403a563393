package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/callback"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/superagent"
	"github.com/apx-runtimes/apx/host/internal/telegram"
)

// recipient is a bot, as far as delivery is concerned.
type recipient interface {
	Send(ctx context.Context, to callback.Address, part string) error
	Report(ctx context.Context, debt callback.Callback, outcome run.Outcome, patience time.Duration) (string, error)
}

// courier gets each run's result to the chat that is owed it.
type courier struct {
	// life ends when the daemon stops.
	life     context.Context
	launcher run.Launcher
	debts    callback.Folder
	log      hclog.Logger
	// recipient finds a bot by name.
	recipient func(name string) (recipient, error)
	// interval is the time between two passes of the reconciler, and the grace that it gives a live path.
	interval time.Duration
	work     sync.WaitGroup

	// A home has one daemon, so the locks on its callbacks need not outlive this process.
	mu      sync.Mutex
	claimed map[string]chan struct{}
	watched map[string]bool
}

// tryClaim takes a callback's lock, or returns what to wait for.
func (c *courier) tryClaim(id string) (busy <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if held := c.claimed[id]; held != nil {
		return held
	}
	c.claimed[id] = make(chan struct{})
	return nil
}

func (c *courier) claim(id string) {
	for busy := c.tryClaim(id); busy != nil; busy = c.tryClaim(id) {
		<-busy
	}
}

func (c *courier) release(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.claimed[id])
	delete(c.claimed, id)
}

// Launch implements telegram.Courier. After waiting for a run, it keeps the claim until Settle.
func (c *courier) Launch(ctx context.Context, debt callback.Callback, request run.Request) (superagent.Started, error) {
	debt.ID, debt.Runtime, debt.Agent = session.IDOf(request.UUID), request.Runtime, request.Agent
	if before, started := c.startedBefore(debt.ID); started {
		return before, nil
	}
	c.claim(debt.ID)
	started, err := c.start(ctx, debt, request)
	if err != nil || started.Later {
		c.release(debt.ID)
	}
	return started, err
}

// startedBefore finds the run of a message that is being handled a second time. Its callback was written before it started.
func (c *courier) startedBefore(id string) (superagent.Started, bool) {
	// A supervisor that outlived the last daemon may be just starting.
	for dir := session.Dir(c.launcher.Home, id); ; time.Sleep(20 * time.Millisecond) {
		if r, err := session.ByID(c.launcher.Home, id); err == nil {
			if whole, err := session.Read(r.Path); err == nil {
				r = whole
			}
			return superagent.Started{Outcome: run.Outcome{Record: r}, Later: true}, true
		}
		if info, err := os.Stat(string(dir)); err != nil || !dir.Supervised() && time.Since(info.ModTime()) > 5*time.Second {
			_ = os.RemoveAll(string(dir)) // it died before it had a record, so nothing ran
			return superagent.Started{}, false
		}
	}
}

func (c *courier) start(ctx context.Context, debt callback.Callback, request run.Request) (superagent.Started, error) {
	if err := c.debts.Save(debt); err != nil {
		return superagent.Started{}, fmt.Errorf("the run was not started, because its callback cannot be stored: %w", err)
	}
	started, err := c.launcher.Start(context.WithoutCancel(ctx), request)
	if err != nil {
		if before, started := c.startedBefore(debt.ID); started {
			c.watch(debt.ID, before.Record, false)
			return before, nil
		}
		return superagent.Started{}, errors.Join(err, c.debts.Delete(debt.ID))
	}
	c.log.Info("run started", "id", debt.ID, "runtime", started.Record.Runtime, "chat_id", debt.Chat)
	if request.Background && !started.Stillborn {
		started.Release()
		c.watch(debt.ID, started.Record, !debt.Direct)
		return superagent.Started{Outcome: started.Outcome, Later: true}, nil
	}
	outcome, err := started.Await(ctx)
	return superagent.Started{Outcome: outcome}, err
}

// Settle implements telegram.Courier.
func (c *courier) Settle(id string, told bool) {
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
func (c *courier) watch(id string, r session.Record, report bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watched[id] || r.Format == 0 {
		return
	}
	c.watched[id] = true
	c.work.Go(func() {
		if _, err := c.launcher.Await(c.life, r); err == nil {
			c.claim(id)
			c.deliver(id, report)
			c.release(id)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.watched, id)
	})
}

// deliver sends what a callback is owed, if its run has ended or been closed. The caller has the claim.
func (c *courier) deliver(id string, report bool) {
	debt, err := c.debts.Read(id)
	if errors.Is(err, fs.ErrNotExist) || c.life.Err() != nil {
		return
	} else if err != nil {
		c.log.Warn("a callback is damaged", "error", err)
		return
	}
	to, err := c.recipient(debt.Bot)
	if err == nil && len(debt.Parts) == 0 {
		if debt.Parts = telegram.Split(c.launcher.Redactor()(c.compose(debt, to, report))); len(debt.Parts) == 0 || c.life.Err() != nil {
			return
		}
		c.note(debt)
	}
	for err == nil && debt.Sent < len(debt.Parts) {
		if err = to.Send(c.life, debt.Address, debt.Parts[debt.Sent]); err == nil {
			if debt.Sent++; debt.Sent < len(debt.Parts) {
				c.note(debt)
			}
		}
	}
	if err == nil {
		c.forget(id)
		c.log.Info("result delivered", "id", id, "chat_id", debt.Chat)
	} else if c.life.Err() == nil && err.Error() != debt.Problem {
		debt.Problem, debt.Undeliverable = err.Error(), errors.Is(err, callback.ErrUndeliverable)
		c.note(debt)
		c.log.Warn("result not delivered", "id", id, "chat_id", debt.Chat, "error", err)
	}
}

func (c *courier) note(debt callback.Callback) {
	if err := c.debts.Save(debt); err != nil {
		c.log.Error("a callback cannot be stored", "id", debt.ID, "error", err)
	}
}

func (c *courier) forget(id string) {
	if err := c.debts.Delete(id); err != nil {
		c.log.Error("a callback cannot be deleted, so its message may be repeated", "id", id, "error", err)
	}
}

// compose returns "" while there is nothing to tell.
func (c *courier) compose(debt callback.Callback, to recipient, report bool) string {
	// Long enough for a message that was cut short by a crash to be handled again, which starts its run.
	const startPatience = 10 * time.Minute
	outcome, err := c.standing(debt)
	switch {
	case errors.Is(err, fs.ErrNotExist) && time.Since(debt.Created) > startPatience && !session.Dir(c.launcher.Home, debt.ID).Supervised():
		return fmt.Sprintf("⚠️ %s has no result · session %s\n\nThe run never started, or its record is gone.", debt.Runtime, debt.ID)
	case err != nil && !errors.Is(err, fs.ErrNotExist) && err.Error() != debt.Problem:
		debt.Problem = err.Error()
		c.note(debt)
		return ""
	case err != nil || outcome.Record.Status == session.Running:
		return ""
	case report:
		text, err := to.Report(c.life, debt, outcome, max(4*c.interval, 10*time.Second))
		if err == nil {
			return text + "\n\n· session " + outcome.Record.Name()
		}
		c.log.Warn("the super-agent gave no report, so the result goes as it is", "id", debt.ID, "error", err)
	}
	return telegram.Direct(outcome)
}

func (c *courier) standing(debt callback.Callback) (run.Outcome, error) {
	r, err := c.debts.Record(debt)
	if err != nil {
		return run.Outcome{}, err
	}
	return c.launcher.Standing(r)
}
