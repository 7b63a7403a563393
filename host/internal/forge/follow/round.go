package follow

// One round: feedback goes to a session, and what passes is pushed and answered. Each step may be repeated after a crash.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/host/internal/describe"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/publish"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree"
)

// answerMark starts each comment of apx's own, which is in the name of the token's user and must not come back as feedback.
const answerMark = "<!-- apx:answer "

// beginRound only notes the round, and its feedback as handled, in one write.
func (f *follower) beginRound(ctx context.Context, r *pulls.Record, news feedback) error {
	news.comments = withinLimit(news.comments)
	text, err := f.feedbackText(ctx, r, news)
	if err != nil {
		return err
	}
	round := pulls.Round{UUID: uuid.NewString(), Feedback: text, Subject: news.heading(), Before: r.Commit}
	if len(news.comments) > 0 {
		round.Answerer = round.UUID
	}
	if last := r.Round; last == nil {
		round.Session, err = f.sessionFor(ctx, r, news, text)
	} else { // That session has work which is not pushed yet.
		round.Session, round.Subject, round.Answerer = last.Session, last.Subject, cmp.Or(last.Answerer, round.Answerer)
		if f.misfit == nil {
			round.Feedback = "The last round has not passed, so this still holds:\n\n" + last.Feedback + "\n\nThis is new:\n\n" + text
		}
	}
	if err != nil {
		return err
	}
	r.Round, r.Handled, r.Rounds = &round, append(r.Handled, news.keys(r.Head)...), r.Rounds+1
	f.isRoundSeen = false
	f.Say("round %d of %d: sending %s to %s", r.Rounds, f.asked.Rounds, news, cmp.Or(r.PartOf(round.Session).Name, round.Session))
	return nil
}

// sessionFor chooses, of a batch's tasks, the one that has changed most of the files which the feedback is about, or else the last.
func (f *follower) sessionFor(ctx context.Context, r *pulls.Record, news feedback, text string) (chosen string, err error) {
	const commentWeight = 100
	best := 0
	for _, part := range r.Parts {
		var task run.Chain
		if task, err = f.Task(ctx, part.Session); err != nil {
			continue
		}
		score := 0
		for _, file := range task.Whole().Files {
			if strings.Contains(text, file) {
				score++
			}
			if slices.ContainsFunc(news.comments, func(comment forge.Comment) bool { return strings.HasSuffix("/"+comment.Path, "/"+file) }) {
				score += commentWeight
			}
		}
		if score >= best {
			chosen, best = part.Session, score
		}
	}
	if chosen != "" {
		return chosen, nil
	}
	return "", cmp.Or(err, fault.Conflict.Errorf("nothing has been pushed to %s from here; run `apx pr open %s` first", r.URL, r.Name()))
}

func (f *follower) finishRound(ctx context.Context, round pulls.Round) error {
	_, err := f.Service.Store().ByID(session.IDOf(round.UUID))
	if errors.Is(err, fs.ErrNotExist) {
		err = f.start(ctx, round)
	}
	if err != nil {
		return err
	}
	task, err := f.awaitRound(ctx, round)
	if err != nil {
		return err
	}
	f.unfinished, f.misfit = "", nil
	err = f.update(ctx, func(r *pulls.Record) error {
		pull, err := f.Client.Pull(ctx, r.Number)
		if err != nil || pull.State != forge.Open {
			return err
		}
		err = f.PushPart(ctx, r, round.Session, round.Subject)
		if f.misfit, _ = errors.AsType[*publish.Misfit](err); isWorksFault(err) {
			f.unfinished = err.Error()
			return nil
		}
		if err == nil {
			err = f.Describe(ctx, r)
		}
		if err == nil && round.Answerer != "" {
			err = f.answer(ctx, r, round, task)
		}
		r.Round, f.hasWorked = nil, true
		return err
	})
	f.isRoundSeen = err == nil
	return err
}

// pushLaterWork pushes what the user has had the sessions do since their last push, as far as that has passed.
func (f *follower) pushLaterWork(ctx context.Context) error {
	err := f.update(ctx, func(r *pulls.Record) error {
		for _, part := range r.Parts {
			task, err := f.Task(ctx, part.Session)
			if err != nil || task.Record.ID == part.Turn || !task.Record.Succeeded() {
				continue
			}
			if err := f.PushPart(ctx, r, part.Session, ""); isWorksFault(err) {
				f.Service.Warn(err.Error())
			} else if err != nil {
				return err
			}
		}
		return f.Describe(ctx, r)
	})
	f.isRoundSeen = err == nil
	return err
}

func isWorksFault(err error) bool {
	_, isUnpassed := errors.AsType[*publish.Unpassed](err)
	_, isMisfit := errors.AsType[*publish.Misfit](err)
	return isUnpassed || isMisfit
}

// abandonRound is for a round whose work has not been pushed, and is no longer needed. The next one sets that aside.
func (f *follower) abandonRound(r *pulls.Record) {
	if r.Round == nil {
		return
	}
	part := r.PartOf(r.Round.Session)
	if w, err := worktree.Open(f.Service.Home, part.Session); err == nil && len(w.Runs) > 0 {
		part.Abandoned, part.Turn = w.Saved.To, w.Runs[len(w.Runs)-1]
	}
	r.Round, r.Parts = nil, r.TakeParts(part)
}

// start moves the session onto the branch as it is on the remote, and starts its follow-up.
func (f *follower) start(ctx context.Context, round pulls.Round) error {
	// A follower that was killed may have left a supervisor which is about to record it.
	if err := f.Service.AwaitStart(ctx, round.UUID); err != nil {
		return err
	}
	if _, err := f.Service.Store().ByID(session.IDOf(round.UUID)); err == nil {
		return nil
	}
	task, err := f.AwaitTask(ctx, round.Session)
	if err != nil {
		return err
	}
	req, err := f.requestAfter(task.Record)
	if err != nil {
		return err
	}
	err = f.update(ctx, func(r *pulls.Record) error {
		tip, err := f.Remote.Fetch(ctx, r.Branch)
		if err != nil || tip == "" {
			return cmp.Or(err, fault.Conflict.Errorf("the branch %s has been deleted from origin; restore it on %s", r.Branch, r.URL))
		}
		hasMoved, conflicts, err := f.MoveOnto(ctx, r, round.Session, tip)
		req.UUID, req.Prompt = round.UUID, promptOf(r.URL, round.Feedback, hasMoved, conflicts)
		return err
	})
	if err != nil {
		return err
	}
	return f.launch(ctx, req)
}

// launch is not called off with the follower, which would cancel the round.
func (f *follower) launch(ctx context.Context, req request.Request) error {
	started, err := f.Service.Start(context.WithoutCancel(ctx), req)
	if err != nil {
		return fmt.Errorf("the round was not started, and `apx pr follow` tries it again: %w", err)
	}
	started.Release()
	if !started.Record.Sandbox && started.Record.Pool == "" {
		f.Say("%s has no sandbox, as you have asked", started.Record.ID)
	}
	for _, warning := range started.Warnings {
		f.Service.Warn(warning)
	}
	return nil
}

// awaitRound goes on once with a round that a crash or a shutdown has cut short.
func (f *follower) awaitRound(ctx context.Context, round pulls.Round) (run.Chain, error) {
	task, err := f.AwaitTask(ctx, round.Session)
	if err != nil || task.Record.Status != session.Interrupted {
		return task, err
	}
	if err := f.launch(ctx, request.Request{Caller: f.Service.Caller, From: &task.Record, Again: true, Background: true}); err != nil {
		return task, err
	}
	return f.AwaitTask(ctx, round.Session)
}

// requestAfter asks for the sandbox, unless the user has waived it, now or when they started the session for the forge.
func (f *follower) requestAfter(last session.Record) (request.Request, error) {
	mark, err := f.MarkOf(last)
	if err != nil {
		return request.Request{}, err
	}
	mark.Repository, mark.TokenVariables = cmp.Or(mark.Repository, f.Mark.Repository), f.Mark.TokenVariables
	journal, err := f.Service.Store().JournalOf(last)
	if err != nil {
		return request.Request{}, err
	}
	req := request.Request{Caller: f.Service.Caller, From: &last, Background: true, Forge: &mark}
	req.Check, req.Sandbox = f.Choice.Check, f.Choice.Sandbox
	req.Timeout, req.WaitForQuota = request.DurationOf(journal.Timeout), request.DurationOf(journal.Task.WaitForQuota)
	if req.Sandbox == nil && !mark.IsUnconfined {
		req.Sandbox = new(true)
	}
	return req, nil
}

// answer tells the reviewers what has become of their comments, unless it has already.
func (f *follower) answer(ctx context.Context, r *pulls.Record, round pulls.Round, task run.Chain) error {
	mark := answerMark + round.UUID + " -->"
	comments, err := f.Client.Comments(ctx, r.Number)
	if err != nil || slices.ContainsFunc(comments, func(comment forge.Comment) bool { return strings.HasPrefix(comment.Text, mark) }) {
		return err
	}
	// The first reply of the round is the one about the comments. Later ones are about the check.
	first := max(0, slices.IndexFunc(append(task.Earlier, task.Record), func(turn session.Record) bool { return turn.ID == session.IDOf(round.Answerer) }))
	work := describe.WorkOf(run.Chain{Earlier: task.Earlier[min(first, len(task.Earlier)):], Record: task.Record}, "")
	work.Asked = ""
	text := mark + "\napx has changed nothing for the comments above.\n"
	if r.Commit != round.Before {
		text = mark + "\napx has pushed " + r.Commit + " for the comments above.\n"
	}
	for _, quote := range work.Quotes() {
		text += "\n" + quote[0] + "\n\n" + quote[1] + "\n"
	}
	return f.Client.AddComment(ctx, r.Number, f.Redactor([]pulls.Part{r.PartOf(round.Session)})(text))
}
