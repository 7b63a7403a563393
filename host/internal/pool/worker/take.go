package worker

// One try at a task, from its claim to the word on how it has ended.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/health"
	"github.com/apx-runtimes/apx/host/internal/poll"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/pool/link"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree/ground"
	"github.com/apx-runtimes/apx/host/internal/worktree/transfer"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	// watchInterval is how often a take looks whether the task is still its own, if no nudge comes.
	watchInterval = 2 * time.Second
	// longestSendPause is the most that it waits between two tries at sending a change.
	longestSendPause = 10 * time.Second
	// maxHandBacks keeps a task that spends a whole quota by itself from doing so for ever.
	maxHandBacks = 10
)

var errLost = errors.New("the task is no longer this worker's")

// take has a file from before its claim until the pool knows of its end, which is how a new process finds it.
type take struct {
	Version int       `json:"version"`
	Task    string    `json:"task"`
	UUID    string    `json:"uuid"`
	Began   time.Time `json:"began"`
	// Restarts counts the processes that have taken it up.
	Restarts int `json:"restarts,omitempty"`

	// runtimes are those of the task's to use.
	runtimes []string
	// submitter is the address to tell of progress.
	submitter string
	// scratch is a folder that is deleted with the take.
	scratch string
	ticket  *link.Ticket
	nudged  chan struct{}
	// cancelled is done once the user wants the task stopped. answers brings all that they have answered, again and again.
	cancelled context.Context
	cancel    context.CancelFunc
	answers   chan map[string]pool.Answer
}

// ending is how a take has ended here.
type ending struct {
	pool.Result
	// cutShort tells that its processes were killed, and ailing that this machine could not start it.
	cutShort, ailing bool
	// machineFault is the fault of this machine that was behind either, if that is known.
	machineFault string
	// sendChange stores the files that the run has left in the pool. It is nil if there was no run.
	sendChange func(context.Context) (transfer.Outcome, error)
}

func (w *worker) newTake(task string, ticket *link.Ticket) *take {
	t := &take{Version: pool.Version, Task: task, UUID: uuid.NewString(), Began: time.Now(), ticket: ticket}
	t.scratch = w.link.Pool.Path("takes", task+".scratch")
	t.nudged = make(chan struct{}, 1)
	t.answers = make(chan map[string]pool.Answer, 1)
	t.cancelled, t.cancel = context.WithCancel(context.Background())
	return t
}

func (t *take) runID() string { return session.IDOf(t.UUID) }

func (t *take) nudge() {
	select {
	case t.nudged <- struct{}{}:
	default:
	}
}

func (w *worker) fileOf(t *take) string { return w.link.Pool.Path("takes", t.Task+".json") }

func (w *worker) save(t *take) error {
	return files.WriteJSON(w.fileOf(t), t)
}

// takeUp goes on with the takes of an earlier process, and stops the runs of those that have gone to others meanwhile.
func (w *worker) takeUp(ctx context.Context) error {
	names, err := files.Names(w.link.Pool.Path("takes"))
	if err != nil {
		return err
	}
	for _, name := range names {
		id, _ := strings.CutSuffix(name, ".json")
		if !session.IsID(id) {
			continue
		}
		t := w.newTake(id, nil)
		if files.ReadJSON(w.fileOf(t), t) != nil || t.Version > pool.Version || uuid.Validate(t.UUID) != nil {
			return fmt.Errorf("%s is damaged, or from a newer apx; upgrade this one, or delete that file", w.link.Pool.Path("takes", name))
		}
		t.Restarts++
		_ = w.save(t) // without it, only the count is behind
		w.readmit(t)
		w.working.Go(func() { w.goOnWith(ctx, t) })
	}
	return nil
}

func (w *worker) goOnWith(ctx context.Context, t *take) {
	state, err := persistFor(ctx, func() (pool.State, error) { return w.link.State(ctx, t.Task) })
	if err != nil || state.Take != t.runID() || state.Phase == pool.Done {
		w.log.Info("stopping what is left of a task that is no longer this worker's", "task", t.Task)
		w.executor.abandon(t)
		w.drop(t)
		return
	}
	w.log.Info("taken up again", "task", t.Task, "run", t.runID())
	w.do(ctx, t, state)
}

func (w *worker) claimAndDo(ctx context.Context, t *take, seen pool.State) {
	err := health.Check(w.link.Pool.Home)
	if err == nil {
		err = w.save(t)
	}
	if err != nil {
		if fault.IsOfMachine(err) {
			w.pauseUntilWell(ctx, err, time.Second)
		} else {
			w.log.Error(w.pause(w.describe().Installed(seen)[0], "it cannot write its files", nil), "error", err)
		}
		w.drop(t)
		t.ticket.Pass()
		return
	}
	state, err := w.claim(ctx, t, seen)
	if err != nil || state.Take != t.runID() {
		w.drop(t)
		return
	}
	w.log.Info("taken", "task", t.Task, "run", t.runID(), "user", state.User)
	w.do(ctx, t, state)
}

func (w *worker) drop(t *take) {
	// If either stays, the next process finds that the task is not its own.
	if os.RemoveAll(t.scratch) == nil {
		_ = os.Remove(w.fileOf(t))
	}
	t.cancel()
	w.dismiss(t)
}

// do sees a take through that is known to have the task.
func (w *worker) do(ctx context.Context, t *take, state pool.State) {
	t.submitter = state.Submitter
	self := w.describe()
	self.Draining = false
	t.runtimes = self.Usable(state)
	if len(t.runtimes) == 0 { // it has been paused since the claim
		t.runtimes = self.Installed(state)
	}
	if state.Cancel {
		t.cancel()
	}
	owned, lose := context.WithCancelCause(ctx)
	go w.watch(owned, t, lose)
	end, err := w.executor.execute(owned, t)
	outcome := "lost"
	if err == nil {
		outcome, err = w.report(ctx, owned, t, state, end)
	}
	lose(nil)
	if err != nil {
		outcome = "lost"
	}
	w.log.Info("ended", "task", t.Task, "outcome", outcome)
	w.counts.add(outcome, end.Record)
	w.drop(t)
	if outcome == "handed_back" || outcome == "died" {
		t.ticket.Pass()
	} else if err == nil {
		t.ticket.Discard()
	}
}

// watch passes on the submitter's word, and calls lose once the task is another's.
func (w *worker) watch(ctx context.Context, t *take, lose context.CancelCauseFunc) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-t.nudged:
		case <-time.After(watchInterval):
		}
		state, err := w.link.State(ctx, t.Task)
		if link.IsTrouble(err) {
			continue
		}
		if err != nil || state.Take != t.runID() {
			lose(errLost)
			return
		}
		if state.Cancel {
			t.cancel()
		}
		select {
		case t.answers <- state.Answers:
		default: // the next look brings them again
		}
	}
}

// report tells the pool how a take has ended, and returns a word for that. owned ends if the task is lost meanwhile.
func (w *worker) report(ctx, owned context.Context, t *take, state pool.State, end ending) (outcome string, err error) {
	r := end.Record
	quota := pool.QuotaName(r.Runtime, state.Model)
	isUnwanted := t.cancelled.Err() != nil
	if !isUnwanted {
		if isHandedBack, err := w.handBackIfUnwell(ctx, t, state, end); isHandedBack {
			return "handed_back", err
		}
	}
	cannotHere := end.ailing || r.ErrorKind == sdk.KindAuth || r.ErrorKind == sdk.KindNotInstalled
	switch {
	case isUnwanted:
	case r.ErrorKind == sdk.KindRateLimit:
		reason := w.pause(quota, "it is out of quota", r.ResetsAt)
		if len(state.HandedBack) < maxHandBacks {
			return "handed_back", w.handBack(ctx, t, end, reason)
		}
	case cannotHere && w.hasAnother(owned, state):
		return "handed_back", w.handBack(ctx, t, end, w.pause(r.Runtime, "it failed with: "+r.Error, nil))
	case end.machineFault != "": // It has been handed back too often, and its error says why.
	case end.cutShort && len(state.Lost)+1 < pool.MaxDeaths:
		return "died", w.letGo(ctx, t, end, (*pool.State).Lose)
	case end.cutShort:
		end.Record.Error = fmt.Sprintf("its processes were killed, after %d workers had been lost with it, so it may be what kills them: %s", len(state.Lost), r.Error)
	case r.Status == session.Completed:
		w.resume(quota)
	}
	return string(end.Record.Status), w.deliver(ctx, owned, t, end)
}

func (w *worker) handBack(ctx context.Context, t *take, end ending, reason string) error {
	r := end.Record
	w.log.Warn("pausing "+r.Runtime, "reason", reason)
	_ = w.link.Announce(ctx, w.describe()) // so that the submitter knows why it waits; the next announcement does too
	return w.letGo(ctx, t, end, func(s *pool.State) {
		s.HandedBack = append(s.HandedBack, w.name)
		s.Requeue(fmt.Sprintf("the worker %s handed the task back to be started afresh, having paused %s: %s", w.name, r.Runtime, reason))
	})
}

// letGo gives the task up, and has each runtime's workers told of it.
func (w *worker) letGo(ctx context.Context, t *take, end ending, requeue func(*pool.State)) error {
	return persist(ctx, func() error {
		state, err := w.link.Change(ctx, t.Task, func(s *pool.State) bool {
			if s.Take != t.runID() {
				return false
			}
			s.CostUSD, s.Spent = session.AddCosts(s.CostUSD, end.Record.CostUSD), cmp.Or(end.Spent, s.Spent)
			if s.Cancel {
				s.End(session.Cancelled, "it was cancelled")
			} else {
				requeue(s)
			}
			return true
		})
		if err != nil || state.Phase != pool.Queued || len(state.Runtimes) == 1 && t.ticket != nil {
			return err
		}
		for _, runtime := range state.Runtimes {
			if err := w.link.Enqueue(ctx, link.Lane{Runtime: runtime, Needs: state.Needs}, t.Task); err != nil {
				return err
			}
		}
		return nil
	})
}

// deliver stores the result under the take's own name. It counts only if the state then still names that take.
func (w *worker) deliver(ctx, owned context.Context, t *take, end ending) error {
	if end.sendChange != nil {
		left, err := w.sendChange(owned, t, end)
		if owned.Err() != nil {
			return context.Cause(owned)
		}
		end.Tree = left.Tree
		end.Record.AddWarnings(left.Notes...)
		if err != nil {
			end.FailWithoutChange("its change cannot be sent: "+err.Error(), "`apx session diff "+end.Record.ID+"` shows the change")
			// The file is empty, so that it needs no room. If it cannot be made either, the log has to do.
			err = os.WriteFile(unsentFile(session.Dir(w.link.Pool.Home, end.Record.ID)), nil, files.PrivateFile)
			w.log.Error("a change was not sent, and is kept until its session is removed", "task", t.Task, "run", end.Record.ID, "error", errors.Join(errors.New(end.Record.Error), err))
		}
	}
	end.Version = pool.Version
	if err := persist(owned, func() error { return w.link.PutJSON(owned, link.ResultBlob(t.runID()), end.Result) }); err != nil {
		return err
	}
	return persist(ctx, func() error {
		state, err := w.link.Change(ctx, t.Task, func(s *pool.State) bool {
			if s.Take != t.runID() {
				return false
			}
			s.Phase = pool.Done
			s.Status = end.Record.Status
			s.CheckPassed, s.Outcome = end.Record.CheckPassed, end.Record.OwnOutcome()
			s.Ended = session.Now()
			s.Answers = nil
			s.CostUSD = session.AddCosts(s.CostUSD, end.Record.CostUSD)
			return true
		})
		if err == nil && state.Take != t.runID() {
			return errLost
		}
		return err
	})
}

// unsentFile is in the folder of a run whose change only this worker has, which keeps that from being tidied away.
func unsentFile(dir session.RunDir) string { return dir.Path("unsent") }

// sendChange tries again and again, since a full disk may be cleared. It gives up on a change that can never go, or that the user has cancelled.
func (w *worker) sendChange(ctx context.Context, t *take, end ending) (transfer.Outcome, error) {
	for pause := retryPause; ; pause = min(2*pause, longestSendPause) {
		left, err := persistFor(ctx, func() (transfer.Outcome, error) { return end.sendChange(ctx) })
		_, isUnclear := errors.AsType[ground.Unclear](err)
		if err == nil || isUnclear || errors.Is(err, link.ErrTooLarge) || errors.Is(err, fs.ErrNotExist) || t.cancelled.Err() != nil {
			return left, err
		}
		w.log.Warn("a change cannot be sent yet", "task", t.Task, "error", err)
		if !poll.Sleep(ctx, pause) {
			return left, context.Cause(ctx)
		}
	}
}
