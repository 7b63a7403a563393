package telegram

import (
	"context"
	"slices"
	"sync"

	"github.com/apx-runtimes/apx/host/internal/delivery"
)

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

// join takes a place now. The function that it returns waits for that place's turn.
func (q *queue) join() func(context.Context) (leave func(), err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.last == nil { // nobody is ahead of the first
		q.last = make(chan struct{})
		close(q.last)
	}
	ahead, mine := q.last, make(chan struct{})
	q.last = mine
	return func(ctx context.Context) (func(), error) {
		select {
		case <-ahead:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			go func() {
				<-ahead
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
	answer, needsTurn := route(m)
	line := &c.chat(m.From).commands
	if needsTurn {
		line = &c.chat(m.From).turns
	}
	wait := line.join()
	c.work.Go(func() {
		leave, err := wait(ctx)
		if err != nil {
			return
		}
		defer leave()
		stillAllowed := slices.Contains(c.allowed, m.User) // the list may have changed since it was stored
		if stillAllowed && !c.respond(ctx, m, answer) {
			return
		}
		if err := c.inbox.answered(m); err != nil {
			c.log.Error("a message could not be marked as answered", "error", err)
		}
	})
}

type handler func(*visit, context.Context) (string, error)

// route returns what answers a message, and whether that needs the chat's conversation.
func route(m message) (answer handler, needsTurn bool) {
	name, _ := parseCommand(m.Text)
	switch {
	case m.Text == "":
		return func(*visit, context.Context) (string, error) { return "I can read only text.", nil }, false
	case m.isCommand():
		return (*visit).command, name == "new"
	case m.Session != "" && !m.Forwarded:
		return (*visit).followUp, false
	}
	return (*visit).talk, true
}

// respond tells whether the message is done with, as it is unless a stop has cut the answer short.
func (c *Channel) respond(ctx context.Context, m message, answer handler) bool {
	v := &visit{Channel: c, message: m, callback: delivery.New(m.From)}
	text, err := answer(v, ctx)
	if err != nil {
		text = "⚠️ " + unmarked(err.Error())
	}
	if m.Attachment != "" && m.Text != "" && text != "" {
		text += "\n\nI can read only text, so the " + m.Attachment + " was left out."
	}
	told := ctx.Err() == nil && c.say(ctx, m.From, text)
	v.finish(told && err == nil)
	return told || ctx.Err() == nil
}
