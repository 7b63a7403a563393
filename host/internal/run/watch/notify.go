package watch

import (
	"context"
	"time"

	"github.com/fsnotify/fsnotify"
)

// watchFiles signals once at first, and then whenever one of the paths may have changed, until ctx is done.
func watchFiles(ctx context.Context, paths ...string) <-chan struct{} {
	changes := make(chan struct{}, 1)
	go func() {
		var events <-chan fsnotify.Event
		var overflows <-chan error
		var ticks <-chan time.Time
		if watcher, err := newWatcher(paths); err == nil {
			defer watcher.Close()
			events = watcher.Events
			overflows = watcher.Errors
		} else { // a user gets only so many watchers, 128 on stock Linux
			ticks = time.Tick(50 * time.Millisecond)
		}
		for {
			nudge(changes)
			time.Sleep(2 * time.Millisecond) // lets a burst of writes count as one
			select {
			case <-ctx.Done():
				return
			case <-events:
			case <-overflows:
			case <-ticks:
			}
		}
	}()
	return changes
}

func newWatcher(paths []string) (*fsnotify.Watcher, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		if err := watcher.Add(path); err != nil {
			watcher.Close()
			return nil, err
		}
	}
	return watcher, nil
}

// nudge signals on a channel of capacity 1 without waiting.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
