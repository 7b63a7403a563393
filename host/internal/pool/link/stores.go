package link

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/pool"
)

const (
	queueStream   = "apx_queue"
	historyStream = "apx_history"
	partsBucket   = "apx_parts"

	queuePrefix   = "apx.queue."
	historyPrefix = "apx.history."
	nudgePrefix   = "apx.nudge."

	defaultPatience = 20 * time.Second
	// dataRetention lets a task use a snapshot that is nearly as old as pool.Retention, and then wait for as long.
	dataRetention = 2*pool.Retention + 24*time.Hour
	historyLength = 10_000
	// parallelReads is how many keys of a list are asked for at once.
	parallelReads = 32
)

type stores struct {
	states, workers, blobs bucket
	parts                  jetstream.ObjectStore
	queue                  jetstream.Stream
}

// bucket is a key-value store, and the stream that it is.
type bucket struct {
	jetstream.KeyValue
	stream jetstream.Stream
}

func (l *Link) openStores(ctx context.Context) (s stores, patience time.Duration, err error) {
	wanted := home.Duration{Duration: defaultPatience}
	if typed := os.Getenv("APX_POOL_PATIENCE"); typed != "" {
		if err := wanted.UnmarshalText([]byte(typed)); err != nil {
			return s, 0, fmt.Errorf("APX_POOL_PATIENCE: %w", err)
		}
	}
	var group errgroup.Group
	group.Go(func() (err error) {
		s.states, err = l.openBucket(ctx, "apx_states", pool.Retention)
		return err
	})
	group.Go(func() (err error) {
		s.workers, err = l.openBucket(ctx, "apx_workers", max(wanted.Duration, time.Second))
		return err
	})
	group.Go(func() (err error) {
		s.blobs, err = l.openBucket(ctx, "apx_blobs", dataRetention)
		return err
	})
	group.Go(func() (err error) {
		s.parts, err = l.openParts(ctx)
		return err
	})
	group.Go(func() (err error) {
		s.queue, err = l.openStream(ctx, jetstream.StreamConfig{Name: queueStream, Subjects: []string{queuePrefix + ">"}, Retention: jetstream.WorkQueuePolicy})
		return err
	})
	group.Go(func() error {
		_, err := l.openStream(ctx, jetstream.StreamConfig{Name: historyStream, Subjects: []string{historyPrefix + ">"}, MaxMsgs: historyLength})
		return err
	})
	if err := group.Wait(); err != nil {
		return s, 0, err
	}
	return s, s.workers.stream.CachedInfo().Config.MaxAge, nil
}

func (l *Link) openStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := l.js.Stream(ctx, config.Name)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return stream, err
	}
	config.MaxAge = cmp.Or(config.MaxAge, pool.Retention)
	config.Replicas = l.replicas
	return l.js.CreateStream(ctx, config)
}

// openBucket makes the stream as CreateKeyValue would, but only its leader answers a read, since any other server may be behind.
func (l *Link) openBucket(ctx context.Context, name string, keep time.Duration) (bucket, error) {
	stream, err := l.openStream(ctx, jetstream.StreamConfig{
		Name: "KV_" + name, Subjects: []string{"$KV." + name + ".>"}, MaxMsgsPerSubject: 1, MaxAge: keep, AllowRollup: true, Discard: jetstream.DiscardNew,
	})
	if err != nil {
		return bucket{}, err
	}
	kv, err := l.js.KeyValue(ctx, name)
	return bucket{KeyValue: kv, stream: stream}, err
}

func (l *Link) openParts(ctx context.Context) (jetstream.ObjectStore, error) {
	parts, err := l.js.ObjectStore(ctx, partsBucket)
	if !errors.Is(err, jetstream.ErrBucketNotFound) {
		return parts, err
	}
	// As CreateObjectStore would make it. The limit on messages is never met, and has the server use smaller blocks, and so less memory.
	_, err = l.openStream(ctx, jetstream.StreamConfig{
		Name: "OBJ_" + partsBucket, Subjects: []string{"$O." + partsBucket + ".C.>", "$O." + partsBucket + ".M.>"},
		MaxMsgsPerSubject: partSize, MaxAge: dataRetention, AllowRollup: true, Discard: jetstream.DiscardNew,
	})
	if err != nil {
		return nil, err
	}
	return l.js.ObjectStore(ctx, partsBucket)
}

// read gives ErrMissing for a key that is not there.
func (b bucket) read(ctx context.Context, key string, value any) (jetstream.KeyValueEntry, error) {
	entry, err := b.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrInvalidKey) {
		return nil, ErrMissing
	}
	if err != nil {
		return nil, trouble(err)
	}
	if err := json.Unmarshal(entry.Value(), value); err != nil {
		return nil, fmt.Errorf("%w in a form that can be read: %w", ErrMissing, err)
	}
	return entry, nil
}

func (b bucket) write(ctx context.Context, key string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = b.Put(ctx, key, data)
	return trouble(err)
}

// remove leaves a marker. Without one, a server that recovers from a crash brings back the key's last value but one.
func (b bucket) remove(ctx context.Context, key string) error { return trouble(b.Delete(ctx, key)) }

// streamAll reads every key of a bucket that may have many, and passes over the markers of those that are gone.
func streamAll[T any](ctx context.Context, b bucket) ([]T, error) {
	watcher, err := b.WatchAll(ctx, jetstream.IgnoreDeletes())
	if err != nil {
		return nil, trouble(err)
	}
	defer watcher.Stop() //nolint:errcheck // the server drops it by itself
	const patience = time.Minute
	var values []T
	for {
		select {
		case entry, isOpen := <-watcher.Updates():
			if !isOpen {
				return nil, trouble(cmp.Or(ctx.Err(), context.DeadlineExceeded))
			}
			if entry == nil { // the end of what there was
				return values, nil
			}
			var value T
			if json.Unmarshal(entry.Value(), &value) == nil {
				values = append(values, value)
			}
		case <-time.After(patience):
			return nil, trouble(context.DeadlineExceeded)
		}
	}
}

// gather reads many at once, and leaves out those that are missing.
func gather[K, T any](keys []K, read func(K) (T, error)) ([]T, error) {
	found := make([]*T, len(keys))
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(parallelReads)
	for i, key := range keys {
		if failed.Err() != nil {
			break
		}
		group.Go(func() error {
			value, err := read(key)
			if errors.Is(err, ErrMissing) {
				return nil
			}
			found[i] = &value
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var values []T
	for _, value := range found {
		if value != nil {
			values = append(values, *value)
		}
	}
	return values, nil
}
