package link

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/apx-runtimes/apx/host/internal/pool"
)

// State returns how a task stands, or ErrMissing.
func (l *Link) State(ctx context.Context, id string) (pool.State, error) {
	var state pool.State
	_, err := l.states.read(ctx, id, &state)
	return state, err
}

// Create gives a task its first state. It changes nothing if the task has one.
func (l *Link) Create(ctx context.Context, state pool.State) error {
	data, err := json.Marshal(state)
	if err != nil {
		return err
	}
	_, err = l.states.Create(ctx, state.ID, data)
	if errors.Is(err, jetstream.ErrKeyExists) {
		return nil
	}
	return trouble(err)
}

// Change has edit change a task's state, and say whether it did. It calls it again if another change has come between,
// and returns the state as it then is. After Trouble the change may have been made, so edit must know its own work.
func (l *Link) Change(ctx context.Context, id string, edit func(*pool.State) bool) (pool.State, error) {
	for {
		var state pool.State
		entry, err := l.states.read(ctx, id, &state)
		if err != nil || state.Phase == pool.Done || !edit(&state) {
			return state, err
		}
		data, err := json.Marshal(state)
		if err != nil {
			return pool.State{}, err
		}
		_, err = l.states.Update(ctx, id, data, entry.Revision())
		if errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
			continue
		}
		if err != nil {
			return pool.State{}, trouble(err)
		}
		l.Nudge(state.Submitter, id)
		return state, nil
	}
}

// Forget is for a task whose end the submitter has stored. It deletes the task itself, which may hold secrets, and keeps its state as history.
func (l *Link) Forget(ctx context.Context, id string) error {
	if err := l.Delete(ctx, TaskBlob(id)); err != nil {
		return err
	}
	state, err := l.State(ctx, id)
	if errors.Is(err, ErrMissing) {
		return nil
	}
	if err != nil {
		return err
	}
	if state.Phase == pool.Done {
		data, err := json.Marshal(state)
		if err != nil {
			return err
		}
		if _, err := l.js.Publish(ctx, historyPrefix+"ended", data); err != nil {
			return trouble(err)
		}
	}
	return l.states.remove(ctx, id)
}

// Status reads the whole pool, with so many of the runs that have ended.
func (l *Link) Status(ctx context.Context, recent int) (pool.Status, error) {
	workers, err := l.Workers(ctx)
	if err != nil {
		return pool.Status{}, err
	}
	states, err := streamAll[pool.State](ctx, l.states)
	if err != nil {
		return pool.Status{}, err
	}
	forgotten, err := l.latestHistory(ctx, recent)
	if err != nil {
		return pool.Status{}, err
	}
	return l.Pool.NewStatus(workers, append(states, forgotten...), recent), nil
}

func (l *Link) latestHistory(ctx context.Context, count int) ([]pool.State, error) {
	stream, err := l.js.Stream(ctx, historyStream)
	if err != nil {
		return nil, trouble(err)
	}
	held := stream.CachedInfo().State
	var places []uint64
	for place := held.LastSeq; place >= max(held.FirstSeq, 1) && len(places) < count; place-- {
		places = append(places, place)
	}
	return gather(places, func(place uint64) (state pool.State, err error) {
		msg, err := stream.GetMsg(ctx, place)
		if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && json.Unmarshal(msg.Data, &state) != nil {
			return state, ErrMissing
		}
		return state, trouble(err)
	})
}

// Announce says that a worker is there, for as long as Patience.
func (l *Link) Announce(ctx context.Context, w pool.Worker) error {
	return l.workers.write(ctx, w.Name, w)
}

// Withdraw says that it has left.
func (l *Link) Withdraw(ctx context.Context, name string) error { return l.workers.remove(ctx, name) }

// Worker gives ErrMissing for one that has left, or is lost.
func (l *Link) Worker(ctx context.Context, name string) (pool.Worker, error) {
	var w pool.Worker
	_, err := l.workers.read(ctx, name, &w)
	return w, err
}

// Workers lists them by name. It uses no consumer, which a cluster may place on a server that has just died.
func (l *Link) Workers(ctx context.Context) ([]pool.Worker, error) {
	stream, err := l.js.Stream(ctx, "KV_"+l.workers.Bucket()) // of its own, since Info writes to it
	if err != nil {
		return nil, trouble(err)
	}
	prefix := "$KV." + l.workers.Bucket() + "."
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(prefix+">"))
	if err != nil {
		return nil, trouble(err)
	}
	subjects := slices.Collect(maps.Keys(info.State.Subjects))
	workers, err := gather(subjects, func(subject string) (pool.Worker, error) { return l.Worker(ctx, strings.TrimPrefix(subject, prefix)) })
	slices.SortFunc(workers, func(a, b pool.Worker) int { return strings.Compare(a.Name, b.Name) })
	return workers, err
}
