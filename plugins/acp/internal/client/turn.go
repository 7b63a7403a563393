package client

// What the agent says between the prompt and its answer to that.

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
)

// maxUnsent is how much of one line is held back from the events, of which apx keeps no more.
const maxUnsent = 64 << 10

// maxDoubted is more than the notices that follow a reply.
const maxDoubted = 8

// Some agents end the turn at a denied request, without a word to the model. It is then told to go on, so many times at most.
const (
	maxResumptions = 10
	resumePrompt   = "That action was denied, because this run does not have the permission for it. Nobody has cancelled the task. " +
		"Go on with it without that action. If it cannot be finished that way, say so as your instructions ask."
)

// TextKind is whose words a chunk of a message has. Agents send their notices as they send the model's text.
type TextKind int

const (
	ModelText TextKind = iota
	NoticeText
	RetryText
	// A model could write the last two as well. They count as the model's if its text goes on straight after them.
	LikelyNotice
	LikelyError
)

type turn struct {
	begun bool
	// unsent is the end of the text that is not in an event yet.
	unsent string
	// held is a chunk that is likely the agent's own.
	held     string
	heldKind TextKind
	// doubted are the latest such chunks that were taken for the agent's.
	doubted []string
	// messageID is the latest. A chunk without one goes on with that message.
	messageID string
	// answered tells that the model has written since the last tool call.
	answered  bool
	usedTools bool
	retried   bool
	// denied tells that a request has been denied, and the model has not answered since.
	denied      bool
	resumptions int
	// failed tells that the agent has told of an error in its text.
	failed bool
	// sessionCost is in dollars, with the earlier turns.
	sessionCost *float64
	end         *turnEnd
}

type turnEnd struct {
	StopReason string
	Usage      *usage
}

type update struct {
	SessionUpdate string
	MessageID     string
	Content       json.RawMessage
	Cost          *struct {
		Amount   float64
		Currency string
	}
	Meta struct {
		PiACP struct{ Notify any }
	} `json:"_meta"`
}

func (u update) text() string { return Decode[struct{ Text string }](u.Content).Text }

// onNotification passes over what comes before the prompt, and the history of a loaded session.
func (c *conversation) onNotification(m message) {
	if m.Method != "session/update" {
		return
	}
	raw := Decode[struct{ Update json.RawMessage }](m.Params).Update
	updates := []json.RawMessage{raw}
	if c.history != nil {
		updates = c.history.sift(raw, c.turn.begun)
	}
	for _, raw := range updates {
		switch {
		case c.step == stepPrompt:
			c.onUpdate(raw)
		case c.turn.end != nil: // Some agents end the turn before its last updates are out. Each may be the very last.
			c.onUpdate(raw)
			c.releaseHeld()
			c.flushText()
		}
	}
}

// endHistory is for a sign that the new turn is under way.
func (c *conversation) endHistory() {
	if c.history == nil || c.step != stepPrompt {
		return
	}
	for _, raw := range c.history.release() {
		c.onUpdate(raw)
	}
}

func (c *conversation) onUpdate(raw json.RawMessage) {
	u := Decode[update](raw)
	if u.SessionUpdate == "agent_message_chunk" {
		c.onChunk(u)
		return
	}
	c.releaseHeld()
	switch u.SessionUpdate {
	case "agent_thought_chunk":
		c.emit(c.report.StartAnswer())
	case "tool_call", "tool_call_update":
		c.onToolCall(Decode[ToolCall](raw))
	case "usage_update":
		if u.Cost != nil && u.Cost.Currency == "USD" {
			c.turn.sessionCost = &u.Cost.Amount
		}
	}
}

func (c *conversation) onChunk(u update) {
	text := u.text()
	if text == "" {
		return
	}
	kind := c.sortChunk(u, text)
	if kind == ModelText {
		c.addText(c.turn.held+text, cmp.Or(u.MessageID, c.turn.messageID))
		c.turn.held = ""
		return
	}
	c.releaseHeld()
	switch kind {
	case NoticeText:
		c.emit(report.Notice(strings.TrimSpace(text)))
	case RetryText:
		c.flushText()
		c.turn.answered = false // the model starts its message again
		c.retry(sdk.KindUnavailable, text)
	default:
		c.turn.held = text
		c.turn.heldKind = kind
	}
}

func (c *conversation) sortChunk(u update, text string) TextKind {
	switch {
	case text == c.session.Meta.PiACP.StartupInfo || u.Meta.PiACP.Notify != nil:
		return NoticeText
	case u.MessageID == "" && c.turn.messageID != "" && c.agent.marksModelText():
		return NoticeText
	case c.client.SortText != nil:
		return c.client.SortText(text)
	}
	return ModelText
}

// releaseHeld is for a held chunk that no more text followed.
func (c *conversation) releaseHeld() {
	held := c.turn.held
	c.turn.held = ""
	if held == "" {
		return
	}
	c.turn.doubted = append(c.turn.doubted[max(0, len(c.turn.doubted)-maxDoubted+1):], held)
	if c.turn.heldKind == LikelyError {
		c.turn.failed = true
		c.report.Fail(classify(held), oneLine(held))
		return
	}
	c.emit(report.Notice(held))
}

// addText makes the reply what the model has said since its last tool call.
func (c *conversation) addText(text, messageID string) {
	c.emit(c.report.StartAnswer())
	c.modelWorks()
	if messageID != c.turn.messageID {
		c.flushText()
	}
	switch {
	case !c.turn.answered || c.turn.messageID == "" && messageID != "" && c.agent.marksModelText():
		c.report.SetReply(text)
	case messageID != c.turn.messageID:
		c.report.AddParagraph(text)
	default:
		c.report.AddReply(text)
	}
	c.turn.answered = true
	c.turn.denied = false
	c.turn.messageID = messageID
	c.turn.unsent += text
	if end := strings.LastIndexByte(c.turn.unsent, '\n'); end >= 0 {
		c.emit(report.Text(c.turn.unsent[:end]))
		c.turn.unsent = c.turn.unsent[end+1:]
	}
	if len(c.turn.unsent) > maxUnsent {
		c.flushText()
	}
}

// modelWorks notes that the model has answered: so the session is stored, and earlier errors are past.
func (c *conversation) modelWorks() {
	c.emit(c.report.ConfirmSession())
	c.report.ClearErrors()
	c.turn.failed = false
}

func (c *conversation) flushText() {
	c.emit(report.Text(c.turn.unsent))
	c.turn.unsent = ""
}

func (c *conversation) retry(kind sdk.FailureKind, message string) {
	c.turn.retried = true
	c.emit(c.report.Retry(kind, message))
}

func (c *conversation) onTurnEnd(end turnEnd) {
	c.releaseHeld()
	c.emit(c.report.ConfirmSession())
	if c.turn.isCutByDenial(end) && !c.stopped && c.turn.resumptions < maxResumptions {
		c.turn.resumptions++
		c.turn.denied = false
		c.turn.answered, c.turn.usedTools = false, false // It has to show some sign of work again.
		c.call(stepPrompt, "session/prompt", Object{"sessionId": c.session.SessionID, "prompt": []Object{{"type": "text", "text": resumePrompt}}})
		return
	}
	c.turn.end = &end
	c.finish()
}

func (t turn) isCutByDenial(end turnEnd) bool {
	return t.denied && !t.failed && end.StopReason == "end_turn"
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
