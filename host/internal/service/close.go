package service

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/run/backend"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// closePatience is how long a close waits for the supervisor to take it.
const closePatience = 5 * time.Second

// Close marks a session completed from outside its run, and stores result unless that is empty.
// A run that has ended keeps its status.
func (s Service) Close(ctx context.Context, r session.Record, result string) (session.Record, error) {
	if len(result) > session.MaxResult {
		return session.Record{}, session.ErrLongResult
	}
	result = session.CleanResult(s.RedactorFor(r)(result))
	if r.Format == 0 {
		return session.CloseLegacy(r, result)
	}
	live, isLive, err := s.Store().LiveAttempt(r)
	if err != nil {
		return session.Record{}, err
	}
	if isLive {
		if err := s.Backend(live.Pool).Refusal(live, backend.Close); err != nil {
			return session.Record{}, err
		}
		closed, taken, err := s.closeLive(ctx, live, result)
		if err != nil || taken {
			return closed, err
		}
	}
	ended, err := s.awaitEnd(ctx, r)
	if err != nil {
		return session.Record{}, err
	}
	return s.storeResult(ctx, ended.Record, result)
}

// closeLive goes through the inbox, because the supervisor alone writes the record of a live run.
// The close is not taken if the supervisor ends first.
func (s Service) closeLive(ctx context.Context, r session.Record, result string) (closed session.Record, taken bool, err error) {
	dir := session.Dir(s.Home, r.ID)
	if err := dir.Inbox().Close(result); err != nil {
		return session.Record{}, false, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, closePatience, fmt.Errorf("the supervisor of %s has not taken the close yet; it will when the run ends", r.ID))
	defer cancel()
	err = poll.Until(ctx, func() (bool, error) {
		supervised, err := dir.Supervised()
		if err != nil || !supervised {
			return true, err
		}
		closed, err = session.Read(r.Path)
		taken = closed.Status == session.Completed && closed.Result == cmp.Or(result, closed.Result)
		return taken, err
	})
	return closed, taken, err
}

func (s Service) storeResult(ctx context.Context, ended session.Record, result string) (session.Record, error) {
	if result == "" || result == ended.Result {
		return ended, nil
	}
	lock, err := files.Lock(ctx, session.Dir(s.Home, ended.ID).RewriteLock())
	if err != nil {
		return session.Record{}, err
	}
	defer lock.Close()
	r, err := session.Read(ended.Path) // which a recovery may have changed
	if err != nil {
		return session.Record{}, err
	}
	if session.ResultOf(r.Output) != "" {
		return session.Record{}, fault.Conflict.Errorf("%s has ended with a result of its own, which stands: %s", r.ID, plain.Line(r.Result, 200))
	}
	r.Result = result
	return r, r.Save()
}
