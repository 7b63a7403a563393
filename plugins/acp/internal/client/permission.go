package client

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

// question is a request for permission that has no answer yet.
type question struct {
	id      string
	request json.RawMessage
	options []permissionOption
	call    *trackedCall
}

type permissionOption struct{ OptionID, Kind string }

func (c *conversation) onPermission(m message) {
	params := Decode[struct {
		ToolCall json.RawMessage
		Options  []permissionOption
	}](m.Params)
	c.endHistory()
	asked := Decode[ToolCall](params.ToolCall)
	call := c.track(asked.ToolCallID)
	asked = asked.over(call.ToolCall)
	a := c.client.action(asked, call.ToolCall)
	c.releaseHeld()
	c.show(call, asked)
	c.asked++
	q := question{id: strconv.Itoa(c.asked), request: m.ID, options: params.Options, call: call}
	found := c.links.follow(q.id, a.Paths)
	needed := c.plan.Policy.needs(a, found, c.client)
	// Cline asks about all the calls of one answer before it runs any, so the command could yet turn the path into a link.
	if a.isChange() && c.links != nil && c.isCommandRunning() {
		needed = sdk.Full
	}
	// A person's answer does not count here, since a replay does not know when it came.
	call.mayRun = a.Kind == KindExecute && (c.plan.Policy.allows(needed) || c.plan.Ask)
	switch {
	case c.stopped:
		c.cancel(q)
	case c.plan.Policy.allows(needed):
		c.decide(q, true)
	case c.plan.Ask:
		c.questions = append(c.questions, q)
		text := cmp.Or(a.text(), string(params.ToolCall)) + c.linkNotes(a, found)
		c.reaction.Questions = append(c.reaction.Questions, sdk.Question{ID: q.id, Tool: a.Tool, Text: text, Needs: needed})
	default:
		c.decide(q, false)
	}
}

func (c *conversation) isCommandRunning() bool {
	for _, call := range c.calls {
		if call.mayRun && !call.ended {
			return true
		}
	}
	return false
}

// linkNotes tells a person of each path that is not what it seems.
func (c *conversation) linkNotes(a Action, found targets) string {
	var notes strings.Builder
	for i, target := range found.Paths[:min(len(found.Paths), len(a.Paths))] {
		named, _ := Within(c.plan.Policy.Dirs, a.Paths[i])
		reached, inDir := Within(c.plan.Policy.Dirs, target)
		if target != "" && target != a.Paths[i] && (!inDir || named != reached) {
			notes.WriteString("\n" + a.Paths[i] + " leads to " + target)
		}
	}
	return notes.String()
}

func (c *conversation) Answer(questionID string, allowed bool) sdk.Reaction {
	at := slices.IndexFunc(c.questions, func(q question) bool { return q.id == questionID })
	if at >= 0 {
		c.decide(c.questions[at], allowed)
		c.questions = slices.Delete(c.questions, at, at+1)
	}
	return c.react()
}

// decide takes the first option of the kind, as Qwen Code's second also changes the mode. One that lasts is never taken.
func (c *conversation) decide(q question, allowed bool) {
	kind := "reject_once"
	if allowed {
		kind = "allow_once"
	}
	at := slices.IndexFunc(q.options, func(option permissionOption) bool { return option.Kind == kind })
	if !allowed || at < 0 {
		q.call.refused = true
		c.turn.denied = true
		c.report.Deny(*q.call.shown)
	}
	if at < 0 {
		c.cancel(q)
		return
	}
	c.send(response(q.request, Object{"outcome": Object{"outcome": "selected", "optionId": q.options[at].OptionID}}))
}

func (c *conversation) cancel(q question) {
	c.send(response(q.request, Object{"outcome": Object{"outcome": "cancelled"}}))
}

// withdraw ends the questions that no answer could matter to any more.
func (c *conversation) withdraw(isOver func(question) bool) {
	for _, q := range c.questions {
		if isOver(q) {
			c.cancel(q)
			c.reaction.Withdrawn = append(c.reaction.Withdrawn, q.id)
		}
	}
	c.questions = slices.DeleteFunc(c.questions, isOver)
}
