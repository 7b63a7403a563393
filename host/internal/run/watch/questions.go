package watch

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/question"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	defaultAnswerPatience = time.Hour
	// maxQuestions keeps a run from filling its folder, or a chat.
	maxQuestions = 1000
	// tooLate is why a question is denied once stdin is closed. An allowance would be on record, and never reach the CLI.
	tooLate = "the CLI takes no more answers"
)

// questions puts an attempt's questions to a person, and hands each answer to the pump once. Only the goroutine that watches uses it.
type questions struct {
	*Attempt
	pump     *pump
	folder   question.Folder
	ceiling  run.Ceiling
	patience time.Duration

	// all has every question so far, and open those that the plugin still waits for.
	all  []session.Question
	open []openQuestion
	// stdinClosed follows the reactions in their order, which the pipe may be ahead of.
	stdinClosed bool
}

type openQuestion struct {
	// index is its place in all.
	index    int
	pluginID string
	expires  time.Time
}

func (a *Attempt) newQuestions(p *pump, ceiling run.Ceiling) *questions {
	d := &questions{Attempt: a, pump: p, folder: question.In(a.Plan.Dir), ceiling: ceiling, patience: defaultAnswerPatience}
	if typed := os.Getenv("APX_ASK_TIMEOUT"); typed != "" && a.Journal.Asks {
		var patience home.Duration
		if err := patience.UnmarshalText([]byte(typed)); err != nil {
			a.Warn(fmt.Sprintf("APX_ASK_TIMEOUT is ignored: %v", err))
		} else {
			d.patience = patience.Duration
		}
	}
	return d
}

func (d *questions) isWaiting() bool { return len(d.open) > 0 }

// nextExpiry is when collect has to be called though no file has changed, or else at the latest.
func (d *questions) nextExpiry(latest time.Time) time.Time {
	if d.isWaiting() && d.open[0].expires.Before(latest) {
		return d.open[0].expires
	}
	return latest
}

// take deals with what a reaction asks and withdraws.
func (d *questions) take(reaction sdk.Reaction) {
	if !d.Journal.Asks && len(reaction.Questions) == 0 {
		return
	}
	d.stdinClosed = d.stdinClosed || reaction.CloseStdin
	for _, asked := range reaction.Questions {
		d.ask(asked)
	}
	for _, o := range d.open {
		if slices.Contains(reaction.Withdrawn, o.pluginID) {
			d.settle(o, session.Withdrawn, "")
		} else if d.stdinClosed {
			d.settle(o, session.Deny, session.ByApx+tooLate)
		}
	}
	d.collect()
	d.publish()
}

func (d *questions) ask(asked sdk.Question) {
	denial := pluginclient.Input{Kind: pluginclient.Deny, Question: asked.ID}
	if !d.Journal.Asks || len(d.all) == maxQuestions {
		d.pump.order(denial)
		return
	}
	text := plain.Visible(d.Plan.Redact(wire.Clip(asked.Text, 2*wire.MaxEventText)))
	q := question.New(plain.Line(d.Plan.Redact(asked.Tool), 200), wire.Clip(text, wire.MaxEventText))
	switch {
	case d.stdinClosed:
		q = withDenial(q, tooLate)
	case len(asked.Text) > wire.MaxEventText || len(text) > wire.MaxEventText:
		q = withDenial(q, "it is too long to show")
	case !d.ceiling.Allows(asked.Needs):
		q = withDenial(q, fmt.Sprintf("it is more than %s, the level of %s", d.ceiling.Level, d.ceiling.Source))
	}
	if err := d.folder.Ask(q, len(d.all), asked.ID); err != nil {
		d.Warn(fmt.Sprintf("a question could not be stored, so it was denied: %v", err))
		d.pump.order(denial)
		return
	}
	if q.IsOpen() {
		d.Events.AddQuestion(q)
	}
	d.open = append(d.open, openQuestion{index: len(d.all), pluginID: asked.ID, expires: time.Now().Add(d.patience)})
	d.all = append(d.all, q)
	if len(d.all) == maxQuestions {
		d.Warn(fmt.Sprintf("it has asked %d questions, which is the limit; any more are denied", maxQuestions))
	}
}

func withDenial(q session.Question, reason string) session.Question {
	q.Answer = session.Deny
	q.By = session.ByApx + plain.Line(reason, 300)
	return q
}

// settle gives apx's own answer, unless a person was first. One that cannot be stored holds all the same.
func (d *questions) settle(o openQuestion, answer session.Answer, by string) {
	q := &d.all[o.index]
	err := d.folder.Answer(q.ID, answer, by)
	*q = d.folder.WithAnswer(*q)
	if err != nil && !errors.Is(err, question.ErrAnswered) {
		d.Log.Warn("an answer cannot be stored", "error", err)
	}
	if q.IsOpen() {
		q.Answer = answer
		q.By = by
	}
}

// collect passes on the answers that have come, and denies what has waited too long.
func (d *questions) collect() {
	before := len(d.open)
	d.open = slices.DeleteFunc(d.open, func(o openQuestion) bool {
		q := &d.all[o.index]
		*q = d.folder.WithAnswer(*q)
		if q.IsOpen() && !time.Now().Before(o.expires) {
			d.settle(o, session.Deny, session.ByApx+"nobody answered in "+d.patience.String())
		}
		if !q.IsOpen() {
			d.passOn(*q, o.pluginID)
		}
		return !q.IsOpen()
	})
	if len(d.open) < before {
		d.publish()
	}
}

func (d *questions) passOn(q session.Question, pluginID string) {
	d.Log.Info("question ended", "id", q.ID, "answer", q.Answer, "by", q.By)
	d.Events.AddQuestion(q)
	switch q.Answer {
	case session.Allow:
		d.pump.order(pluginclient.Input{Kind: pluginclient.Allow, Question: pluginID})
	case session.Withdrawn:
	default:
		d.pump.order(pluginclient.Input{Kind: pluginclient.Deny, Question: pluginID})
	}
}

// close withdraws what is open, once the CLI has ended or is to be stopped.
func (d *questions) close() {
	for _, o := range d.open {
		d.settle(o, session.Withdrawn, "")
	}
	d.collect()
}

// publish has the record say how the questions stand.
func (d *questions) publish() {
	d.Record.SetQuestions(d.all)
	d.Record.WaitingFor = ""
	if d.isWaiting() && d.Record.Status == session.Running {
		d.Record.WaitingFor = session.ForAnswer
	}
	d.SaveRecord()
}
