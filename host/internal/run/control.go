package run

import (
	"cmp"
	"context"
	"syscall"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/session"
)

func notOurs(r session.Record) error {
	return fault.Conflict.Errorf("%s was started by the Node APX, which this apx cannot follow or stop; `apx session close %[1]s` marks it done", r.Name())
}

// Stop cancels a run and waits until nothing of it is left. wasLive tells whether it had not ended by itself.
func (l Launcher) Stop(r session.Record) (outcome Outcome, wasLive bool, err error) {
	// In this order, because an attempt takes its lock before the one that it takes over from lets go.
	live := func() bool {
		for next := range l.attempts(r) {
			if l.supervised(next) {
				return true
			}
		}
		return false
	}
	if wasLive = live(); wasLive {
		if err := l.journalOf(r).Supervisor.Signal(syscall.SIGTERM); err != nil && live() {
			return Outcome{}, true, fault.Other.Errorf("the supervisor of %s cannot be signalled from here (%v); cancel it from outside any sandbox or container", r.ID, err)
		}
	}
	outcome, err = l.Wait(r)
	return outcome, wasLive, err
}

// Close marks a session completed from outside its run, and stores result unless that is empty.
// A run that has ended keeps its status.
func (l Launcher) Close(ctx context.Context, r session.Record, result string) (session.Record, error) {
	if len(result) > session.MaxResult {
		return r, errLongResult
	}
	result = cleanResult(l.Redactor()(result))
	if r.Format == 0 {
		return session.CloseLegacy(r, result)
	}
	r, _ = l.Latest(r)
	dir := session.Dir(l.Home, r.ID)
	if dir.Supervised() {
		if err := writeClose(dir.Inbox(), result); err != nil {
			return r, err
		}
	}
	// The supervisor alone writes the record of a live run.
	for deadline := time.Now().Add(5 * time.Second); dir.Supervised(); time.Sleep(5 * time.Millisecond) {
		current, err := session.Read(r.Path)
		if err != nil || current.Status == session.Completed && current.Result == cmp.Or(result, current.Result) {
			return current, err
		}
		if ctx.Err() != nil || time.Now().After(deadline) {
			return current, cmp.Or(ctx.Err(), fault.Other.Errorf("the supervisor of %s has not taken the close yet; it will when the run ends", r.ID))
		}
	}
	ended, err := l.Wait(r)
	if err != nil {
		return r, err
	}
	return storeResult(dir, ended.Record, result)
}

func storeResult(dir session.RunDir, r session.Record, result string) (session.Record, error) {
	if result == "" || result == r.Result {
		return r, nil
	}
	if session.ResultOf(r.Output) != "" {
		return r, fault.Conflict.Errorf("%s has ended with a result of its own, which stands: %s", r.ID, plain.Line(r.Result, 200))
	}
	lock, err := files.Lock(context.Background(), dir.RewriteLock())
	if err != nil {
		return r, err
	}
	defer lock.Close()
	r.Result = result
	return r, r.Save()
}
