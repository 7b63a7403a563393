package pool

// What a command does to have a follower, and to know whether that reaches the pool.

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/session"
)

const (
	// contactPatience is past the time that a follower gives its first connection.
	contactPatience = 15 * time.Second
	// retryTime is how long one may take to notice that the pool is back.
	retryTime = 2 * time.Second
	// catchUpTime is how long a reader waits for a new one to bring the records up to date.
	catchUpTime = 3 * time.Second
)

// Reach returns why the pool cannot be reached, if it cannot. A problem from before began may be out of date, and gets time to clear.
func (p Pool) Reach(ctx context.Context, began time.Time) error {
	return problemOf(p.awaitContact(ctx, func(c Contact) bool { return c.Problem == "" || c.Since.After(began) || time.Since(began) > retryTime }))
}

func problemOf(contact Contact, err error) error {
	if err == nil && contact.Problem != "" {
		return errors.New(contact.Problem)
	}
	return err
}

// Follow sees to it that a run's record is kept up to date, and gives a new follower a moment for that.
// An error says why the record may be behind.
func (p Pool) Follow(ctx context.Context, id string) error {
	if err := p.Enlist(id); err != nil {
		return err
	}
	return problemOf(p.awaitContact(ctx, func(c Contact) bool { return c.Problem != "" || c.CaughtUp || time.Since(c.Since).Abs() > catchUpTime }))
}

func (p Pool) awaitContact(ctx context.Context, suffices func(Contact) bool) (contact Contact, err error) {
	log := home.Abbreviate(p.FollowerLog())
	ctx, cancel := context.WithTimeoutCause(ctx, contactPatience, fmt.Errorf("%s has not said in %s whether it reaches the pool %s; see %s", programName, contactPatience, p.Name, log))
	defer cancel()
	starts := 0
	err = poll.Until(ctx, func() (bool, error) {
		started, err := p.StartFollower()
		if err != nil {
			return false, err
		}
		if started {
			starts++
		}
		if starts > 3 {
			said := strings.Split(strings.TrimSpace(session.TailOf(p.FollowerLog(), 1000, strings.Clone)), "\n")
			return false, fmt.Errorf("%s ends as soon as it starts: %s; see %s", programName, plain.Line(said[len(said)-1], 500), log)
		}
		var known bool
		contact, known = p.Contact()
		return known && suffices(contact), nil
	})
	return contact, err
}

// Cancel asks for a run to be stopped, and does not wait. That stands even if the pool cannot be reached now.
func (p Pool) Cancel(id string) error {
	if err := files.Write(CancelFile(session.Dir(p.Home, id)), nil, files.PrivateFile); err != nil {
		return err
	}
	return p.Poke(id)
}

// IsSent is true also for a run that has ended.
func (p Pool) IsSent(id string) bool {
	dir := session.Dir(p.Home, id)
	return files.Size(SentFile(dir)) > 0 || files.Size(dir.PoolOrder()) == 0
}

// AwaitSent returns once the pool has each of these runs. It gives up if the pool has been out of reach for a while.
func (p Pool) AwaitSent(ctx context.Context, ids ...string) error {
	const patience = 5 * time.Second
	lastLook := time.Now()
	return poll.Until(ctx, func() (bool, error) {
		for len(ids) > 0 && p.IsSent(ids[0]) {
			ids = ids[1:]
		}
		if len(ids) == 0 {
			return true, nil
		}
		contact, err := p.awaitContact(ctx, func(Contact) bool { return true })
		if err == nil && contact.Problem != "" && time.Since(contact.Since) > patience {
			return false, errors.New(contact.Problem)
		}
		if err != nil || time.Since(lastLook) < time.Second {
			return false, err
		}
		lastLook = time.Now()
		return false, p.HoldUp(ids[0])
	})
}

// HoldUp returns what the follower has noted of a run that is stuck between this machine and the pool, if it is.
func (p Pool) HoldUp(id string) error {
	r, err := session.Store{Home: p.Home, Warn: func(error) {}}.ByID(id)
	if err == nil && (strings.HasPrefix(r.WaitingReason, NotSent) || strings.HasPrefix(r.WaitingReason, NotStored)) {
		return errors.New(r.WaitingReason)
	}
	return nil
}
