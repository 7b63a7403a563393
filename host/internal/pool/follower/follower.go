// Package follower is the process that carries one home's runs to a pool, and brings back what happens to them.
// It alone writes their records. It may be killed at any time, and the next one repeats any step.
package follower

import (
	"container/list"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/singleflight"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/run/hook"
	"github.com/apx-runtimes/apx/host/internal/session"
)

const (
	lockDescriptor = 3
	// linger spares the next run of a script a new process and a new connection.
	linger = 3 * time.Second
	tick   = 100 * time.Millisecond
	// A run is looked at this often if no nudge comes: one that is at work every second, and those that wait at most 40 a second.
	lookInterval  = time.Second
	lookForQueued = 25 * time.Millisecond
	// parallelLooks is for each of the two lines.
	parallelLooks = 8
)

type follower struct {
	*contact
	store   session.Store
	uploads singleflight.Group
	copies  copiesCache

	// The rest is the loop's own.
	runs map[string]*entry
	// unsent runs have a line of their own, so that a long upload holds up no result.
	unsent, sent line
	// unseen counts the runs that were open at the start, and have not been looked at.
	unseen int
	nudges chan string
	looked chan *entry
}

type line struct {
	waiting list.List
	busy    int
	// lastLook is closed when the look that began last has ended.
	lastLook chan struct{}
}

// entry is a run that is open.
type entry struct {
	*task
	due time.Time
	// in is the line that it waits in, at place, or else is being looked at from.
	in    *line
	place *list.Element
	// again tells that there has been news since its look began.
	again, isUnseen bool
	// over tells that its last look has left nothing to do.
	over bool
}

// Run returns when ctx is done, or no run has been open for a moment.
func Run(ctx context.Context, p pool.Pool, log hclog.Logger) error {
	syscall.CloseOnExec(lockDescriptor)
	hook.Leave()
	address, err := p.Address()
	if err != nil {
		return err
	}
	for _, folder := range []string{p.Open(), p.Wake()} {
		if err := os.MkdirAll(folder, files.PrivateDir); err != nil {
			return err
		}
	}
	f := &follower{
		store: session.Store{Home: p.Home, Warn: func(error) {}},
		runs:  map[string]*entry{}, nudges: make(chan string, 1024), looked: make(chan *entry),
	}
	f.contact = newContact(p, log, address, f.nudge)
	if err := inOrder(p.Open(), f.notice); err != nil {
		return err
	}
	f.unseen = len(f.runs)
	for _, e := range f.runs {
		e.isUnseen = true
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go f.keep(ctx)
	return f.loop(ctx)
}

func (f *follower) nudge(id string) {
	select {
	case f.nudges <- id:
	default: // its next look comes soon enough
	}
}

// inOrder calls take with the name of each file in a folder, in the order in which they came.
func inOrder(folder string, take func(id string)) error {
	entries, err := os.ReadDir(folder)
	var found []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			found = append(found, info)
		}
	}
	slices.SortFunc(found, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, info := range found {
		take(info.Name())
	}
	return err
}

func (f *follower) loop(ctx context.Context) error {
	var pokes <-chan fsnotify.Event
	if watcher, err := fsnotify.NewWatcher(); err == nil && watcher.Add(f.pool.Wake()) == nil { // else the ticks do
		pokes = watcher.Events // it is not closed, which would hold up this process's end
	}
	ticks := time.Tick(tick)
	lastWork := time.Now()
	for {
		if f.unseen == 0 {
			f.setCaughtUp()
		}
		if f.hasTried() {
			f.dispatch(ctx, &f.unsent)
			f.dispatch(ctx, &f.sent)
		}
		if len(f.runs) > 0 {
			lastWork = time.Now()
		}
		var err error
		select {
		case <-ctx.Done():
			return nil
		case event := <-pokes:
			if event.Has(fsnotify.Create) {
				f.takePoke(filepath.Base(event.Name))
			}
		case id := <-f.nudges:
			if e := f.runs[id]; e != nil {
				f.hurry(e)
			}
		case <-f.changed:
			f.lineUp(time.Now().Add(pool.Retention))
		case e := <-f.looked:
			f.settle(e)
		case now := <-ticks:
			err = inOrder(f.pool.Wake(), f.takePoke)
			f.lineUp(now)
		}
		if errors.Is(err, fs.ErrNotExist) { // the home has been deleted
			return nil
		}
		if err != nil || len(f.runs) == 0 && time.Since(lastWork) > linger && f.hasTried() {
			return err
		}
	}
}

func (f *follower) takePoke(id string) {
	if os.Remove(filepath.Join(f.pool.Wake(), id)) == nil {
		f.notice(id)
	}
}

func (f *follower) notice(id string) {
	if e := f.runs[id]; e != nil {
		f.hurry(e)
		return
	}
	if session.IsID(id) {
		e := &entry{task: &task{follower: f, id: id, dir: session.Dir(f.pool.Home, id)}}
		f.runs[id] = e
		f.enqueue(e)
	}
}

func (f *follower) enqueue(e *entry) {
	e.in = &f.unsent
	if f.pool.IsSent(e.id) || e.isCancelled() {
		e.in = &f.sent
	}
	e.place = e.in.waiting.PushBack(e)
}

// hurry is for a run with news. Those that are yet to be sent keep their order.
func (f *follower) hurry(e *entry) {
	if e.in != nil && e.place == nil {
		e.again = true
		return
	}
	if e.in == &f.unsent && !e.isCancelled() {
		return
	}
	if e.in != nil {
		e.in.waiting.Remove(e.place)
	}
	f.enqueue(e)
	if e.in == &f.sent {
		f.sent.waiting.MoveToFront(e.place)
	}
}

// lineUp enqueues the runs that are due by then, the oldest first.
func (f *follower) lineUp(then time.Time) {
	var due []*entry
	for _, e := range f.runs {
		if e.in == nil && e.due.Before(then) {
			due = append(due, e)
		}
	}
	slices.SortFunc(due, func(a, b *entry) int { return a.shown.Started.Compare(b.shown.Started) })
	for _, e := range due {
		f.enqueue(e)
	}
}

func (f *follower) dispatch(ctx context.Context, l *line) {
	for l.busy < parallelLooks && l.waiting.Len() > 0 {
		e := l.waiting.Remove(l.waiting.Front()).(*entry)
		e.place = nil
		l.busy++
		e.ahead = nil
		if l == &f.unsent {
			e.ahead = l.lastLook
		}
		ended := make(chan struct{})
		l.lastLook = ended
		go func() {
			e.over = e.look(ctx)
			close(ended)
			select {
			case f.looked <- e:
			case <-ctx.Done():
			}
		}()
	}
}

func (f *follower) settle(e *entry) {
	e.in.busy--
	e.in = nil
	if e.isUnseen {
		e.isUnseen = false
		f.unseen--
	}
	switch {
	case e.again: // which for one that is over may be a new start with the same id
		e.again = false
		f.hurry(e)
	case e.over:
		delete(f.runs, e.id)
	case e.progress.Take != "":
		e.due = time.Now().Add(lookInterval)
	default:
		e.due = time.Now().Add(max(lookInterval, lookForQueued*time.Duration(len(f.runs))))
	}
}
