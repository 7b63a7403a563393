// Package slot keeps the number of runs at work within max_parallel, with lock files and no daemon.
//
// A pool is a folder with a lock file for each slot. Those who wait stand in a line for one more lock, so that only the first of them polls.
// A run takes its runtime's slot before the machine's, and so two can never wait for each other.
package slot

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// ErrFull means that no slot is free.
var ErrFull = errors.New("no slot is free")

// Seeker is a run that needs slots.
type Seeker struct {
	Home    home.Home
	Runtime string
	// Inside is the id of the run that this one is inside, if any. That one is waiting for this, so it lends its place.
	Inside string
	// Evict ends what is left of a run that died in a slot.
	Evict func(ctx context.Context, id string)
}

// Place is the slots that one run holds. The zero value has none.
type Place struct{ slots []*os.File }

// pool is the slots of the machine, or of one runtime.
type pool struct {
	folder string
	// limit is 0 for none.
	limit func(home.Settings) int
}

func (s Seeker) pools() []pool {
	return []pool{
		{s.Home.Path("slots", "runtime-"+s.Runtime), func(settings home.Settings) int { return settings.Runtimes[s.Runtime].MaxParallel }},
		{s.Home.Path("slots", "machine"), func(settings home.Settings) int { return settings.MaxParallel }},
	}
}

// TryTake takes a place, or gives ErrFull. It lets those who are waiting go first.
func (s Seeker) TryTake(ctx context.Context) (Place, error) {
	place, err := s.takeEach(ctx, func(p pool) (*os.File, error) {
		waiting, err := files.Held(p.queue())
		if err != nil {
			return nil, err
		}
		if waiting {
			return nil, ErrFull
		}
		return s.takeFree(p)
	})
	if errors.Is(err, ErrFull) && s.Inside != "" {
		return s.borrow(ctx)
	}
	return place, err
}

// Take waits for a place.
func (s Seeker) Take(ctx context.Context) (Place, error) {
	if s.Inside == "" {
		return s.takeEach(ctx, func(p pool) (*os.File, error) { return s.await(ctx, p) })
	}
	// It does not queue, because those ahead of it may be waiting for the run that it is inside.
	var place Place
	err := poll.Until(ctx, func() (done bool, err error) {
		place, err = s.TryTake(ctx)
		return err == nil, unlessFull(err)
	})
	return place, err
}

func unlessFull(err error) error {
	if errors.Is(err, ErrFull) {
		return nil
	}
	return err
}

func (s Seeker) takeEach(ctx context.Context, take func(pool) (*os.File, error)) (Place, error) {
	var place Place
	for _, p := range s.pools() {
		slot, err := take(p)
		if err != nil {
			place.Release()
			return Place{}, err
		}
		if slot != nil {
			s.evictFrom(ctx, slot)
			place.slots = append(place.slots, slot)
		}
	}
	return place, nil
}

func (p pool) queue() string { return filepath.Join(p.folder, "queue") }

func (p pool) line() line {
	return line(filepath.Join(filepath.Dir(p.folder), "lines", filepath.Base(p.folder)))
}

func (s Seeker) await(ctx context.Context, p pool) (*os.File, error) {
	turn, err := p.line().lock(ctx, p.queue())
	if err != nil {
		return nil, err
	}
	defer turn.Close()
	var slot *os.File
	var lastFull time.Time
	err = poll.Until(ctx, func() (done bool, err error) {
		slot, err = s.takeFree(p)
		if err != nil {
			lastFull = time.Now()
			return false, unlessFull(err)
		}
		// While an editor saves runtimes.toml it can be empty or missing, which reads as no limit.
		return slot != nil || time.Since(lastFull) > time.Second, nil
	})
	return slot, err
}

// takeFree returns nil if the pool has no limit. It reads the limit each time, so that a change reaches those who wait.
func (s Seeker) takeFree(p pool) (*os.File, error) {
	settings, err := s.Home.Settings()
	if err != nil { // it was whole when the run was asked for, so someone is editing it
		return nil, ErrFull
	}
	limit := p.limit(settings)
	if limit == 0 {
		return nil, nil
	}
	// Not every slot that is held is among the first, if the limit has been lowered.
	held, err := p.countHeld()
	if err != nil {
		return nil, err
	}
	if held >= limit {
		return nil, ErrFull
	}
	for number := range limit {
		slot, err := files.TryLock(filepath.Join(p.folder, strconv.Itoa(number)))
		if !errors.Is(err, files.ErrLocked) {
			return slot, err
		}
	}
	return nil, ErrFull
}

func (p pool) countHeld() (count int, err error) {
	names, err := files.Names(p.folder)
	for _, name := range names {
		path := filepath.Join(p.folder, name)
		held, err := files.Held(path)
		if err != nil {
			return 0, err
		}
		if held && path != p.queue() {
			count++
		}
	}
	return count, err
}

// borrow takes the place of the enclosing run, which it lends to one run at a time, and only while it is at work.
func (s Seeker) borrow(ctx context.Context) (Place, error) {
	lender := session.Dir(s.Home, s.Inside)
	atWork, err := lender.Supervised()
	if err != nil {
		return Place{}, err
	}
	if !atWork {
		return Place{}, ErrFull
	}
	slot, err := files.TryLock(lender.Path("lent.lock"))
	if errors.Is(err, files.ErrLocked) {
		return Place{}, ErrFull
	}
	if err != nil {
		return Place{}, err
	}
	s.evictFrom(ctx, slot)
	return Place{slots: []*os.File{slot}}, nil
}

// evictFrom is needed because a CLI outlives a supervisor that is killed, and would then be one too many.
func (s Seeker) evictFrom(ctx context.Context, slot *os.File) {
	id, err := io.ReadAll(io.LimitReader(slot, 64))
	if err == nil && session.IsID(string(id)) {
		s.Evict(ctx, string(id))
	}
}

// Occupy notes which attempt is using the place, if it can.
func (p Place) Occupy(id string) {
	for _, slot := range p.slots {
		_, _ = slot.WriteAt([]byte(id), 0)
	}
}

// Release frees the place. It may be called again.
func (p *Place) Release() {
	for _, slot := range p.slots {
		_ = slot.Truncate(0) // else the next holder looks at a run that has ended
		slot.Close()
	}
	p.slots = nil
}
