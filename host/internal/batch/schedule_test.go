package batch

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/backend"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

func ended(status session.Status) run.Chain {
	return run.Chain{Record: session.Record{ID: "a", Status: status}.ForJSON()}
}

func cutShort(status session.Status) run.Chain {
	chain := ended(status)
	chain.CutShort = true
	return chain
}

func TestATasksState(t *testing.T) {
	outOfQuota, checkFailed, stillLive := ended(session.Failed), ended(session.Completed), ended(session.Completed)
	outOfQuota.Record.ErrorKind, checkFailed.Record.CheckPassed, stillLive.Live = sdk.KindRateLimit, new(false), true
	checkFailed.Record.Outcome = session.CheckFailed
	begun, begunAgain := Standing{State: Running}, Standing{State: Running, Session: "a"}
	for name, c := range map[string]struct {
		facts
		want State
	}{
		"never begun":                    {facts{hasRunner: true}, Queued},
		"never begun, and cancelled":     {facts{isCancelled: true}, Cancelled},
		"being started":                  {facts{entry: begun, hasRunner: true}, Running},
		"its runner died starting it":    {facts{entry: begun}, Queued},
		"its supervisor outlived that":   {facts{entry: begun, isStarting: true}, Running},
		"refused":                        {facts{entry: Standing{State: Failed, Refused: true}}, Failed},
		"passed, and pruned":             {facts{entry: Standing{State: Passed, Session: "a"}, isCancelled: true}, Passed},
		"at work":                        {facts{entry: begun, chain: ended(session.Running)}, Running},
		"closed, but still supervised":   {facts{entry: begun, chain: stillLive}, Running},
		"ended before the ledger knows":  {facts{entry: begun, chain: ended(session.Completed), hasRunner: true}, Passed},
		"its retry has no record yet":    {facts{entry: begunAgain, chain: ended(session.Failed), hasRunner: true}, Running},
		"its runner died before a retry": {facts{entry: begunAgain, chain: ended(session.Failed)}, Failed},
		"mended by a retry by hand":      {facts{entry: Standing{State: Failed, Session: "z"}, chain: ended(session.Completed)}, Passed},
		"failed its check":               {facts{entry: begun, chain: checkFailed}, Failed},
		"timed out":                      {facts{entry: begun, chain: ended(session.TimedOut)}, Failed},
		"cancelled":                      {facts{entry: begun, chain: cutShort(session.Cancelled)}, Cancelled},
		"interrupted":                    {facts{entry: begun, chain: cutShort(session.Interrupted)}, Queued},
		"out of quota":                   {facts{entry: begun, chain: outOfQuota}, Queued},
	} {
		if got := c.standing().State; got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestWhichTasksAreDue(t *testing.T) {
	for name, c := range map[string]struct {
		Standing
		hasChanged, retryFailed, want bool
	}{
		"queued":               {Standing: Standing{State: Queued}, want: true},
		"cancelled":            {Standing: Standing{State: Cancelled, Session: "a"}, want: true},
		"passed":               {Standing: Standing{State: Passed, Session: "a"}, retryFailed: true},
		"failed":               {Standing: Standing{State: Failed, Session: "a"}},
		"failed, and asked":    {Standing: Standing{State: Failed, Session: "a"}, retryFailed: true, want: true},
		"failed to start":      {Standing: Standing{State: Failed}, want: true},
		"changed":              {Standing: Standing{State: Queued, Session: "a"}, hasChanged: true},
		"changed, and at work": {Standing: Standing{State: Running, Session: "a"}, hasChanged: true, want: true},
	} {
		if got := isDue(TaskStatus{Standing: c.Standing, Changed: c.hasChanged}, c.retryFailed); got != c.want {
			t.Errorf("%s: %t", name, got)
		}
	}
}

func TestWhatMayBeAtWorkComesFirst(t *testing.T) {
	tasks := []orderedTask{{Task: Task{Name: "c"}}, {Task: Task{Name: "b"}, place: 4}, {Task: Task{Name: "d"}}, {Task: Task{Name: "a"}, Live: true}}
	slices.SortStableFunc(tasks, byUrgency)
	if got := tasks[0].Name + tasks[1].Name + tasks[2].Name + tasks[3].Name; got != "abcd" {
		t.Error(got)
	}
}

func TestTheRunnersNextMove(t *testing.T) {
	for name, c := range map[string]struct {
		load
		isLive    bool
		want      move
		hasReason bool
	}{
		"a job is free":                 {load: load{atWork: 1, jobs: 2, spent: 99}, want: takeUp},
		"none is":                       {load: load{atWork: 2, jobs: 2}, isLive: true, want: awaitOne},
		"under the cost":                {load: load{jobs: 1, spent: 0.99, most: 1}, want: takeUp},
		"at the cost":                   {load: load{jobs: 1, spent: 1, most: 1}, want: stop, hasReason: true},
		"at it, by 0.7 + 0.2 + 0.1":     {load: load{jobs: 1, spent: 0.9999999999999999, most: 1}, want: stop, hasReason: true},
		"over it, with a task at work":  {load: load{jobs: 1, spent: 2, most: 1}, isLive: true, want: takeUp},
		"cancelled, with no job free":   {load: load{atWork: 1, jobs: 1, isCancelled: true}, want: stop},
		"cancelled, with a task living": {load: load{jobs: 1, isCancelled: true}, isLive: true, want: stop},
	} {
		if got, reason := schedule(c.load, orderedTask{Live: c.isLive}); got != c.want || (reason != "") != c.hasReason {
			t.Errorf("%s: %d, %q", name, got, reason)
		}
	}
}

func TestWhichTasksGetAnotherRound(t *testing.T) {
	for name, c := range map[string]struct {
		round int
		chain run.Chain
		err   error
		again bool
		pause time.Duration
	}{
		"failed by itself":       {round: 1, chain: ended(session.Failed)},
		"killed":                 {round: 3, chain: cutShort(session.Failed), again: true},
		"killed too often":       {round: maxRounds, chain: cutShort(session.Failed)},
		"killed once it is done": {round: 1, chain: cutShort(session.Completed)},
		"cancelled":              {round: 1, chain: cutShort(session.Cancelled)},
		"something in the way":   {round: 2, err: fault.Conflict.Errorf("busy"), again: true, pause: 2 * time.Second},
		"its supervisor died":    {round: 1, err: backend.ErrDied, again: true, pause: time.Second},
		"refused":                {round: 1, chain: cutShort(session.Failed), err: errors.New("no")},
	} {
		if again, pause := goesAgain(c.round, c.chain, c.err); again != c.again || pause != c.pause {
			t.Errorf("%s: %t after %s", name, again, pause)
		}
	}
}
