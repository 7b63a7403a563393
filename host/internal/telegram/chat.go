package telegram

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/conversation"
	"github.com/apx-runtimes/apx/host/internal/delivery"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/superagent"
	"github.com/apx-runtimes/apx/internal/wire"
)

// maxChain is how many runs in a row reports may start without a word from the user.
const maxChain = 3

// chat keeps the work of one chat or topic in order. Commands do not wait for the model.
type chat struct{ commands, turns, sending queue }

func (c *Channel) chat(at delivery.Address) *chat {
	c.mu.Lock()
	defer c.mu.Unlock()
	at.Bot = ""
	if c.chats[at] == nil {
		c.chats[at] = &chat{}
	}
	return c.chats[at]
}

// queue lets callers through one at a time, in the order in which they joined.
type queue struct {
	mu   sync.Mutex
	last chan struct{}
}

var nobody = func() chan struct{} {
	gone := make(chan struct{})
	close(gone)
	return gone
}()

// join takes a place now. The function that it returns waits for that place's turn.
func (q *queue) join() func(context.Context) (leave func(), err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	ahead, mine := q.last, make(chan struct{})
	q.last = mine
	return func(ctx context.Context) (func(), error) {
		select {
		case <-cmp.Or(ahead, nobody):
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			go func() {
				<-cmp.Or(ahead, nobody)
				close(mine)
			}()
			return nil, ctx.Err()
		}
		return func() { close(mine) }, nil
	}
}

func (q *queue) enter(ctx context.Context) (leave func(), err error) { return q.join()(ctx) }

// dispatch answers a stored message. One that a stop cuts short stays in the inbox for the next start.
func (c *Channel) dispatch(ctx context.Context, m message) {
	line, answer := &c.chat(m.From).turns, c.converse
	if name, _ := parseCommand(m.Text); commands[name] != nil && name != "new" {
		line = &c.chat(m.From).commands
	}
	if strings.HasPrefix(m.Text, "/") {
		answer = c.command
	}
	wait := line.join()
	c.work.Go(func() {
		leave, err := wait(ctx)
		if err != nil {
			return
		}
		defer leave()
		if slices.Contains(c.allowed, m.User) { // the list may have changed since it was stored
			v := &visit{Channel: c, key: m.Key, received: m.Received, callback: delivery.New(m.From)}
			text, err := answer(ctx, v, m.Text)
			if err != nil && ctx.Err() == nil {
				text = "⚠️ " + err.Error()
			}
			told := ctx.Err() == nil && c.say(ctx, m.From, text)
			v.finish(told && err == nil)
			if !told && ctx.Err() != nil {
				return
			}
		}
		if err := c.inbox.answered(m.Key); err != nil {
			c.log.Error("a message could not be marked as answered", "error", err)
		}
	})
}

// visit is the handling of one message or one report.
type visit struct {
	*Channel
	// key is the same if the message is handled again, and gives its runs their ids, so that none starts twice.
	key      string
	received time.Time
	callback delivery.Callback
	launched int
	// awaited are the runs whose result is in this visit's answer.
	awaited []string
}

func (v *visit) scope() (superagent.Scope, error) {
	scope := superagent.Scope{Service: v.service, Project: apc.Default(), HasChat: true, Start: v.start}
	if v.project == "" {
		return scope, nil
	}
	project, err := scope.ProjectNamed(v.project)
	if scope.Project = project; err != nil {
		err = fmt.Errorf("the project of this channel in config.json cannot be used: %w", err)
	}
	return scope, err
}

func (v *visit) start(ctx context.Context, request service.Request) (superagent.Started, error) {
	if v.callback.Depth > maxChain || v.callback.Depth > 0 && v.launched > 0 {
		return superagent.Started{}, fmt.Errorf("a report can start one run, and only %d reports in a row can; tell the user what is left to do", maxChain)
	}
	request.Background = request.Background || v.callback.Depth > 0 // a report's answer is no safe place for a result
	id := uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "%s/%s/%d", v.botID(), v.key, v.launched))
	id[6] = id[6]&0x0f | 0x40 // a CLI may insist on version 4
	request.UUID = id.String()
	started, err := v.courier.Launch(ctx, v.callback, request)
	if err != nil {
		return started, err
	}
	if v.launched++; !started.Later {
		v.awaited = append(v.awaited, session.IDOf(request.UUID))
	} else if r := started.Record; r.Prompt != "" && r.Prompt != v.service.Redactor()(request.Prompt) {
		return started, fmt.Errorf("this call was not run: before a restart, this same message started session %s on %s, whose result will come here, with the prompt %q; "+
			"call again only if yours is a different task", r.ID, r.Runtime, wire.Clip(r.Prompt, 2000))
	}
	return started, nil
}

func (v *visit) finish(told bool) {
	for _, id := range v.awaited {
		v.courier.Finish(id, told)
	}
}

func (v *visit) conversation() conversation.Conversation {
	key := fmt.Sprintf("telegram-%s-%d-%d", v.botID(), v.callback.Chat, v.callback.Topic)
	return conversation.With(v.service.Home, apc.Default().ID, "").OfChat(key)
}

func (c *Channel) converse(ctx context.Context, v *visit, text string) (string, error) {
	if text == "" {
		return "I can read only text.", nil
	}
	scope, err := v.scope()
	if err != nil {
		return "", err
	}
	turn := superagent.Turn{
		Scope: scope, Invocation: "chat", Conversation: v.conversation(), Prompt: text,
		Confirm: func(ctx context.Context, question string) bool { return c.confirm(ctx, v.callback.Address, question) },
	}
	if err := turn.Check(); err != nil {
		return "", fmt.Errorf("%w\nThe commands work without it; see /help", err)
	}
	defer c.typing(ctx, v.callback.Address)()
	answer, err := turn.Take(ctx)
	if err != nil && v.launched > 0 {
		err = errors.Join(err, errors.New("what it had started goes on, and the result will come here"))
	}
	return answer.Text, err
}

// Report has the super-agent put a run's outcome in its own words, as a new turn of the chat that is owed it.
// It waits for that turn no longer than patience.
func (c *Channel) Report(ctx context.Context, callback delivery.Callback, outcome run.Outcome, patience time.Duration) (string, error) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	leave, err := c.chat(callback.Address).turns.enter(waiting)
	if err != nil {
		return "", errors.New("the chat is busy with another turn")
	}
	defer leave()
	v := &visit{Channel: c, key: "report/" + callback.ID, callback: delivery.New(callback.Address)}
	v.callback.Depth = callback.Depth + 1
	text, err := c.converse(ctx, v, superagent.Report(outcome))
	v.finish(false) // this answer is not sent yet, so a result in it is not safe
	return text, err
}
