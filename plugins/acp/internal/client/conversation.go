package client

import (
	"strconv"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
)

// step is one of apx's requests, and that request's id. Only one is open at a time.
type step int

const (
	stepInitialize step = iota + 1
	stepOpen
	stepMode
	stepModel
	stepPrompt
	// stepSettle comes straight after stepOpen, if at all.
	stepSettle
	stepDone
)

// conversation is one run: the steps up to the prompt, then the turn.
type conversation struct {
	client  Client
	plan    plan
	prompt  []Object
	servers []Object
	links   *links

	step    step
	stopped bool
	agent   handshake
	session session
	turn    turn
	// history is nil unless the session is loaded with a replay.
	history   *history
	calls     map[string]*trackedCall
	asked     int
	questions []question
	report    report.Report
	// reaction collects what follows from the input at hand.
	reaction sdk.Reaction
}

func newConversation(cl Client, p plan) *conversation {
	return &conversation{client: cl, plan: p, servers: []Object{}, step: stepInitialize, calls: map[string]*trackedCall{}}
}

func (c *conversation) Output(line sdk.Line) sdk.Reaction {
	var m message
	switch {
	case line.Stderr:
		c.onLog(c.report.AddStderr(line))
	case !line.JSON(&m):
	case m.Method != "" && m.ID == nil:
		c.onNotification(m)
	case c.step == stepDone:
	case m.Method == "":
		c.onResponse(m)
	case m.Method == "session/request_permission":
		c.onPermission(m)
	default: // the agent waits for an answer
		c.send(methodNotFound(m.ID))
	}
	return c.react()
}

func (c *conversation) Stop() sdk.Reaction {
	if c.stopped || c.step == stepDone {
		return sdk.Reaction{}
	}
	c.stopped = true
	if c.step != stepPrompt {
		c.finish()
		return c.react()
	}
	c.endHistory()
	c.flushText()
	c.send(notification("session/cancel", Object{"sessionId": c.session.SessionID}))
	c.withdraw(func(question) bool { return true })
	return c.react()
}

func (c *conversation) onResponse(m message) {
	isUnreadable := c.step == stepInitialize && m.Error != nil && string(m.ID) == "null" // so it could not tell the request's id
	if string(m.ID) != strconv.Itoa(int(c.step)) && !isUnreadable {
		return
	}
	if c.step == stepPrompt {
		c.endHistory()
	}
	if m.Error != nil && c.step != stepSettle {
		c.onError(*m.Error)
		return
	}
	switch c.step {
	case stepInitialize:
		c.agent = Decode[handshake](m.Result)
		c.open()
	case stepOpen:
		c.onOpen(Decode[session](m.Result))
	case stepSettle:
		c.chooseMode()
	case stepMode:
		c.chooseModel()
	case stepModel:
		c.sendPrompt()
	default:
		c.onTurnEnd(Decode[turnEnd](m.Result))
	}
}

func (c *conversation) call(next step, method string, params Object) {
	c.step = next
	c.send(request(next, method, params))
}

func (c *conversation) fail(kind sdk.FailureKind, message string) {
	c.report.Fail(kind, message)
	c.finish()
}

// finish closes stdin, at which agents exit.
func (c *conversation) finish() {
	c.flushText()
	c.withdraw(func(question) bool { return true })
	c.step = stepDone
	c.reaction.CloseStdin = true
	c.emit(report.Done())
}

func (c *conversation) send(line []byte) { c.reaction.Stdin = append(c.reaction.Stdin, line...) }

func (c *conversation) emit(events []sdk.Event) {
	c.reaction.Events = append(c.reaction.Events, events...)
}

func (c *conversation) react() sdk.Reaction {
	reaction := c.reaction
	c.reaction = sdk.Reaction{}
	return reaction
}
