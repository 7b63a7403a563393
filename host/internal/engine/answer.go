package engine

import (
	"cmp"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

var errTooBig = errors.New("the answer is over the limit of 16 MiB")

// answer collects what any protocol streams.
type answer struct {
	onText func(string)

	// message lacks the text and the calls, which come in pieces.
	message Message
	text    strings.Builder
	refusal strings.Builder
	calls   []*partialCall
	usage   Usage
	size    int

	// finished tells that the provider has marked the end, and cut that the limit on tokens was the reason.
	finished, cut bool
	// stopped is set if the reason was a failure.
	stopped error
}

type partialCall struct {
	ToolCall
	arguments strings.Builder
}

// isTooBig is for a reader to ask after each event, and then to stop with errTooBig.
func (a *answer) isTooBig() bool { return a.size > sdk.MaxReply }

// add appends a piece to one part of the answer, unless that makes the answer too big.
func (a *answer) add(part *strings.Builder, piece string) {
	a.size += len(piece)
	if !a.isTooBig() {
		part.WriteString(piece)
	}
}

func (a *answer) addText(piece string) {
	a.add(&a.text, piece)
	if a.onText != nil && piece != "" && !a.isTooBig() {
		a.onText(piece)
	}
}

func (a *answer) startCall(id, name string) *partialCall {
	call := &partialCall{ToolCall: ToolCall{ID: id, Name: name}}
	a.calls = append(a.calls, call)
	return call
}

// failure is why a finished answer cannot be used, if it cannot.
func (a *answer) failure() error {
	if a.refusal.Len() > 0 {
		return &refusal{reason: a.refusal.String()}
	}
	return a.stopped
}

func (a *answer) reply() Reply {
	reply := Reply{Message: a.message, Usage: a.usage, Cut: a.cut}
	reply.Role = Assistant
	reply.Content = a.text.String()
	for i, partial := range a.calls {
		call := partial.ToolCall
		call.ID = cmp.Or(call.ID, "call_"+rand.Text())
		call.Arguments = strings.TrimSpace(partial.arguments.String())
		if call.Arguments == "" || call.Arguments == "null" {
			// A tool may take none, but a cut may also have come before the first.
			call.Broken = a.cut && i == len(a.calls)-1
		} else {
			call.Broken = !isObject(call.Arguments)
		}
		call.Arguments = string(call.sendableArguments())
		if call.Broken {
			reply.verbatim = verbatim{}
		}
		reply.ToolCalls = append(reply.ToolCalls, call)
	}
	return reply
}
