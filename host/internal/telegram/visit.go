package telegram

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/conversation"
	"github.com/apx-runtimes/apx/host/internal/delivery"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/superagent"
	"github.com/apx-runtimes/apx/internal/wire"
)

// maxChain is how many runs in a row reports may start without a word from the user.
const maxChain = 3

// visit is the handling of one message or one report.
type visit struct {
	*Channel
	// message has only a key for a report. The key is the same if it is handled again, and gives its runs their ids, so that none starts twice.
	message  message
	callback delivery.Callback
	launched int
	// awaited are the runs whose result is in this visit's answer.
	awaited []string
}

func (v *visit) scope() (superagent.Scope, error) {
	scope := superagent.Scope{Service: v.service, Project: apc.Default(), HasChat: true, Start: v.start}
	scope.NeverWaits = v.isReport() // a report's answer is no safe place for a result
	scope.NoBatches = v.isReport()  // a runtime's output must not set off more than one run
	scope.BatchTag = v.batchTag()
	if v.project == "" {
		return scope, nil
	}
	project, err := scope.ProjectNamed(v.project)
	if err != nil {
		return superagent.Scope{}, fmt.Errorf("the project of this channel in config.json cannot be used: %w", err)
	}
	scope.Project = project
	return scope, nil
}

func (v *visit) isReport() bool { return v.callback.Depth > 0 }

func (v *visit) start(ctx context.Context, req request.Request, onRun func(run.Chain)) (superagent.Started, error) {
	if v.callback.Depth > maxChain || v.isReport() && v.launched > 0 {
		return superagent.Started{}, fmt.Errorf("a report can start one run, and only %d reports in a row can; tell the user what is left to do", maxChain)
	}
	req.UUID = v.runUUID(v.launched)
	started, err := v.deliverer.Launch(ctx, v.callback, req)
	if err != nil {
		return started, err
	}
	onRun(started.Chain)
	v.launched++
	if !started.Later {
		v.awaited = append(v.awaited, session.IDOf(req.UUID))
	} else if r := started.Record; v.isOtherTask(r, req) {
		return started, fmt.Errorf("this call was not run: before a restart, this same message started session %s on %s, whose result will come here, with the prompt %q; "+
			"call again only if yours is a different task", r.ID, r.Runtime, wire.Clip(r.Prompt, 2000))
	}
	return started, nil
}

// isOtherTask tells whether a run that has the request's id was started for something else, before a restart.
func (v *visit) isOtherTask(r session.Record, req request.Request) bool {
	if req.Again { // its prompt is apx's own
		return r.Relation != session.Retry && r.Relation != session.Fallback
	}
	return r.Prompt != "" && r.Prompt != v.service.Redactor()(req.Prompt)
}

// batchTag ends the name of the message's batch.
func (v *visit) batchTag() string {
	const length = 8
	return v.runUUID(0)[:length]
}

// runUUID is that of the message's nth run, from 0.
func (v *visit) runUUID(n int) string {
	id := uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "%s/%s/%d", v.botID(), v.message.Key, n))
	id[6] = id[6]&0x0f | 0x40 // a CLI may insist on version 4
	return id.String()
}

// startedBefore describes each run that the message had started before a restart.
func (v *visit) startedBefore(ctx context.Context) []string {
	var runs []string
	for {
		chain, err := v.outcomeOf(ctx, session.IDOf(v.runUUID(len(runs))))
		if fault.KindOf(err) == fault.NotFound {
			return runs
		}
		if err != nil {
			return append(runs, "perhaps a session that cannot be read now ("+err.Error()+")")
		}
		r := chain.Record
		runs = append(runs, fmt.Sprintf("session %s on %s (%s)", r.Name(), r.Runtime, r.Standing()))
	}
}

// restartNote says what the message had started before a restart, or is "".
func (v *visit) restartNote(ctx context.Context) (string, error) {
	if !v.message.again {
		return "", nil
	}
	var facts []string
	if runs := v.startedBefore(ctx); len(runs) > 0 {
		facts = append(facts, "Before a restart, this message had started "+strings.Join(runs, ", ")+". Each result comes to this chat by itself")
	}
	scope, err := v.scope()
	if err != nil {
		return "", err
	}
	batch, err := scope.TaggedBatch()
	if err != nil {
		batch = "perhaps a batch that cannot be read now (" + err.Error() + ")"
	}
	if batch != "" {
		facts = append(facts, "Before a restart, this message had started "+batch)
	}
	return strings.Join(facts, ". "), nil
}

func (v *visit) outcomeOf(ctx context.Context, id string) (run.Chain, error) {
	r, err := v.service.Get(ctx, id, "")
	if err != nil {
		return run.Chain{}, err
	}
	return v.service.Chain(ctx, r)
}

func (v *visit) finish(told bool) {
	for _, id := range v.awaited {
		v.deliverer.Finish(id, told)
	}
}

func (v *visit) conversation() conversation.Conversation {
	key := fmt.Sprintf("telegram-%s-%d-%d", v.botID(), v.callback.Chat, v.callback.Topic)
	return conversation.With(v.service.Home, apc.Default().ID, "").OfChat(key)
}

// talk takes the user's message to the super-agent.
func (v *visit) talk(ctx context.Context) (string, error) {
	prompt := v.message.withContext(v.message.Text)
	note, err := v.restartNote(ctx)
	if err != nil {
		return "", err
	}
	if note == "" {
		return v.converse(ctx, prompt)
	}
	// Nothing is stored of the turn that was cut short, and this one may fail or be refused before it makes the same call.
	text, err := v.converse(ctx, "[A note from apx: "+note+". Do not start the same work again]\n\n"+prompt)
	if err != nil {
		return "", fmt.Errorf("%w\n\n%s", err, note)
	}
	return text, nil
}

func (v *visit) converse(ctx context.Context, prompt string) (string, error) {
	scope, err := v.scope()
	if err != nil {
		return "", err
	}
	turn := superagent.Turn{
		Scope: scope, Invocation: "chat", Conversation: v.conversation(), Prompt: prompt,
		// The inbox keeps a message until it is answered, but a report that is cut short goes out as it is.
		Repeats: !v.isReport(),
		Confirm: func(ctx context.Context, question string) bool { return v.confirm(ctx, v.callback.Address, question) },
	}
	if err := turn.Check(); err != nil {
		return "", fmt.Errorf("%w\nThe commands work without it; see /help", err)
	}
	stopTyping := v.typing(ctx, v.callback.Address)
	defer stopTyping()
	answer, err := turn.Take(ctx)
	if err != nil && v.launched > 0 {
		err = errors.Join(err, errors.New("what it had started goes on, and the result will come here"))
	}
	if err != nil {
		return "", fmt.Errorf("%w%s", err, warningLines(answer.Warnings))
	}
	return unmarked(answer.Text + warningLines(answer.Warnings)), nil
}

// Report has the super-agent put a run's outcome in its own words, as a new turn of the chat that is owed it.
// It waits for that turn no longer than patience.
func (c *Channel) Report(ctx context.Context, callback delivery.Callback, chain run.Chain, patience time.Duration) (string, error) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	leave, err := c.chat(callback.Address).turns.enter(waiting)
	if err != nil {
		return "", errors.New("the chat is busy with another turn")
	}
	defer leave()
	v := &visit{Channel: c, message: message{Key: "report/" + callback.ID}, callback: delivery.New(callback.Address)}
	v.callback.Depth = callback.Depth + 1
	text, err := v.converse(ctx, superagent.Report(chain))
	v.finish(false) // this answer is not sent yet, so a result in it is not safe
	if caveat := caveatOf(chain.Record); err == nil && caveat != "" {
		// The model has read the runtime's own claim of success too, and may have repeated it.
		text += "\n\n⚠️ " + caveat
	}
	return text, err
}
