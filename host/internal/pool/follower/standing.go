package follower

// A run that the pool is still at work on.

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/pool"
	"github.com/apx-runtimes/apx/host/internal/pool/link"
	"github.com/apx-runtimes/apx/host/internal/question"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/eventlog"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

// maxLog is where a run's log of events ends, whatever its workers send.
const maxLog = 8 * pool.MaxEvents

// amend changes the record, and saves it if that has changed anything.
func (t *task) amend(change func(*session.Record)) error {
	header := t.shown
	header.Warnings = slices.Clone(header.Warnings)
	change(&header)
	if reflect.DeepEqual(header, t.shown) {
		return nil
	}
	r, err := session.Read(t.shown.Path)
	if err != nil {
		return err
	}
	change(&r)
	if err := r.Save(); err != nil {
		return err
	}
	t.shown = header
	return nil
}

func (t *task) showWaiting(reason string) error {
	return t.amend(func(r *session.Record) {
		r.WaitingFor = session.ForWorker
		r.WaitingReason = plain.Line(reason, 1000)
	})
}

// showStanding has the record say whose the task is, or what it waits for.
func (t *task) showStanding(ctx context.Context, state pool.State) error {
	isFirst := t.progress.Sent.IsZero() || len(t.progress.Ticketed) == 0
	workers, err := t.workersFor(ctx, state)
	if err != nil {
		return err
	}
	isHeld := state.Phase == pool.Running && hasWorker(workers, state.Worker)
	ticketed := len(t.progress.Ticketed)
	if !isHeld || isFirst {
		if err := t.keepTickets(ctx, state, workers); err != nil {
			return err
		}
	}
	reason, blocked := t.pool.WaitingReason(state, workers)
	if state.Phase == pool.Running {
		reason = "the worker " + state.Worker + " is silent, and another takes over unless it comes back"
	}
	reason = plain.Line(reason, 1000)
	isNews := !isHeld && reason != t.shown.WaitingReason && (blocked || state.Phase == pool.Running)
	questions := question.In(t.dir).All()
	err = t.amend(func(r *session.Record) {
		r.Worker = plain.Line(state.Worker, 100)
		r.WaitingFor = session.ForWorker
		r.WaitingReason = reason
		r.SetQuestions(questions)
		if isHeld {
			r.WaitingFor = ""
			r.WaitingReason = ""
		}
		if isHeld && slices.ContainsFunc(questions, session.Question.IsOpen) {
			r.WaitingFor = session.ForAnswer
		}
		r.AddWarnings(state.Notes...)
	})
	if err != nil {
		return err
	}
	if isNews {
		return t.logNotice("waiting for a worker: " + reason)
	}
	if isFirst || ticketed != len(t.progress.Ticketed) {
		t.progress.Sent = time.Now()
		return t.saveProgress()
	}
	return nil
}

func hasWorker(workers []pool.Worker, name string) bool {
	return slices.ContainsFunc(workers, func(w pool.Worker) bool { return w.Name == name })
}

// workersFor reads them again before the user is told that one is lacking, since it may have only just started.
func (t *task) workersFor(ctx context.Context, state pool.State) ([]pool.Worker, error) {
	workers, err := t.knownWorkers(ctx, t.link, 2*probeInterval)
	if err != nil {
		return nil, err
	}
	_, isLacking := t.pool.WaitingReason(state, workers)
	if state.Phase == pool.Running {
		isLacking = !hasWorker(workers, state.Worker)
	}
	if !isLacking {
		return workers, nil
	}
	return t.knownWorkers(ctx, t.link, tick)
}

// passOn tells the worker of a cancel and of answers, and returns the state after that.
func (t *task) passOn(ctx context.Context, state pool.State) (pool.State, error) {
	isCancelled := t.isCancelled()
	answers := t.givenAnswers(state)
	if state.Phase == pool.Done || !isCancelled && len(answers) == 0 {
		return state, nil
	}
	abandoned := ""
	if isCancelled && state.Phase == pool.Running {
		if _, err := t.link.Worker(ctx, state.Worker); errors.Is(err, link.ErrMissing) {
			abandoned = state.Take
		}
	}
	state, err := t.link.Change(ctx, t.id, func(s *pool.State) bool {
		switch {
		case isCancelled && s.Phase == pool.Queued:
			s.End(session.Cancelled, "it was cancelled while it waited for a worker")
		case isCancelled && s.Take == abandoned:
			s.End(session.Cancelled, "it was cancelled while its worker was out of reach, which stops it when it is back")
		case isCancelled && !s.Cancel:
			s.Cancel = true
		case !isCancelled && s.Take == t.progress.Take && !maps.Equal(s.Answers, answers):
			s.Answers = answers
		default:
			return false
		}
		return true
	})
	if err == nil {
		t.link.Nudge(state.Worker, t.id)
	}
	return state, err
}

// givenAnswers returns a person's answers to the questions that the worker was last known to wait for.
func (t *task) givenAnswers(state pool.State) map[string]pool.Answer {
	answers := map[string]pool.Answer{}
	if state.Take != t.progress.Take {
		return answers
	}
	for _, id := range t.progress.Asking {
		q := question.In(t.dir).WithAnswer(session.Question{ID: id})
		if q.Answer == session.Allow || q.Answer == session.Deny {
			answers[id] = pool.Answer{Answer: q.Answer, By: q.By}
		}
	}
	return answers
}

// copyEvents adds to the run's log what the take under way has told since the last look.
func (t *task) copyEvents(ctx context.Context, state pool.State) error {
	if state.Take != t.progress.Take {
		question.In(t.dir).WithdrawOpen()
		t.progress.Take = state.Take
		t.progress.Pieces = 0
		t.progress.Asking = nil
		if err := t.logNotice(changeOfTake(state)); err != nil {
			return err
		}
	}
	for state.Take != "" && t.progress.LogSize < maxLog {
		var piece pool.Progress
		err := t.link.GetJSON(ctx, link.ProgressBlob(state.Take, t.progress.Pieces), &piece)
		if errors.Is(err, link.ErrMissing) || errors.Is(err, link.ErrTooLarge) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := t.takePiece(piece, state.Phase == pool.Done); err != nil {
			return err
		}
	}
	return nil
}

func changeOfTake(state pool.State) string {
	switch {
	case state.Take != "" && len(state.Notes) > 0:
		return "the worker " + state.Worker + " has taken it; " + state.Notes[len(state.Notes)-1]
	case state.Take != "":
		return "the worker " + state.Worker + " has taken it"
	case state.Error == "" && len(state.Notes) > 0:
		return state.Notes[len(state.Notes)-1]
	}
	return state.Error
}

func (t *task) takePiece(piece pool.Progress, isOver bool) error {
	if piece.Started != nil && !isOver {
		if err := t.amend(func(r *session.Record) { t.takeSetting(r, *piece.Started) }); err != nil {
			return err
		}
	}
	var events []run.Event
	for _, event := range piece.Events {
		if !eventlog.IsKnown(event.Type) {
			continue
		}
		event.ID = t.id
		event.Text = wire.Clip(t.redact(event.Text), wire.MaxEventText)
		event.Detail = wire.Clip(t.redact(event.Detail), wire.MaxEventText)
		if err := t.takeQuestion(event); err != nil {
			return err
		}
		events = append(events, event)
	}
	t.progress.Pieces++
	if err := t.logEvents(events...); err != nil {
		t.progress.Pieces--
		return err
	}
	return nil
}

// takeQuestion may be called again for one event.
func (t *task) takeQuestion(event run.Event) error {
	if event.Type != run.EventQuestion && event.Type != run.EventAnswer || !question.IsID(event.Question) {
		return nil
	}
	folder := question.In(t.dir)
	if err := folder.Make(); err != nil {
		return err
	}
	isThis := func(id string) bool { return id == event.Question }
	if !slices.ContainsFunc(t.progress.Asking, isThis) {
		q := session.Question{ID: event.Question, Tool: plain.Line(event.Tool, 200), Text: plain.Visible(event.Text), Asked: event.Time}
		if err := folder.Ask(q, t.progress.Asked, ""); err != nil {
			return err
		}
		t.progress.Asked++
		t.progress.Asking = append(t.progress.Asking, q.ID)
	}
	if event.Type == run.EventQuestion {
		return nil
	}
	t.progress.Asking = slices.DeleteFunc(t.progress.Asking, isThis)
	answer := event.Answer
	if answer != session.Allow && answer != session.Deny {
		answer = session.Withdrawn
	}
	if given := folder.WithAnswer(session.Question{ID: event.Question}); given.Answer == answer && given.By == event.By {
		return nil
	}
	return folder.Overrule(event.Question, answer, plain.Line(event.By, 400))
}

func (t *task) logNotice(text string) error {
	if t.progress.Sent.IsZero() {
		t.progress.Sent = time.Now()
	}
	return t.logEvents(run.Event{Type: sdk.EventNotice, Time: session.Now(), ID: t.id, Text: plain.Line(text, 1000)})
}

// logEvents writes where the saved progress says, so that a piece which is copied again after a crash is not there twice.
func (t *task) logEvents(events ...run.Event) error {
	var lines bytes.Buffer
	for _, event := range events {
		_ = files.WriteJSONLine(&lines, event) // one with an impossible time is left out
	}
	log, err := os.OpenFile(t.dir.Events(), os.O_WRONLY|os.O_CREATE, files.PrivateFile)
	if err != nil {
		return err
	}
	_, err = log.WriteAt(lines.Bytes(), t.progress.LogSize)
	if err := errors.Join(err, log.Close()); err != nil {
		return err
	}
	t.progress.LogSize += int64(lines.Len())
	_ = t.saveProgress() // without it, the next follower copies more again
	return nil
}
