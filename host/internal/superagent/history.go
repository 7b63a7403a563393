package superagent

// What a turn is told of earlier ones, and what it leaves for later ones.

import (
	"context"
	"errors"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/conversation"
	"github.com/apx-runtimes/apx/host/internal/engine"
	"github.com/apx-runtimes/apx/host/internal/plain"
)

const (
	notCalled   = "the turn was interrupted before this call"
	interrupted = "it was interrupted"
)

func (d *dialogue) recall(ctx context.Context, earlier []conversation.Turn) {
	for _, turn := range earlier {
		for i, message := range turn.Messages {
			if turn.Engine != d.Engine {
				message = message.Portable()
			}
			if message.Role == engine.ToolRole {
				message.Content = d.refreshed(ctx, message.Content)
			}
			turn.Messages[i] = message
		}
		d.history = append(d.history, turn.Messages)
	}
}

// draft stores the turn so far, with latest, as it is to be remembered if it gets no further.
func (d *dialogue) draft(latest ...engine.Message) {
	if d.Repeats {
		return
	}
	messages := unanswered(slices.Concat(d.said, latest), interrupted)
	d.noteUnsaved(d.log.Draft(d.Engine, d.storable(messages)))
}

// remember stores the turn, however it has ended: "try again" means nothing without the message that failed.
func (d *dialogue) remember(ctx context.Context, failure error) {
	messages := d.said
	switch {
	case failure == nil:
	case ctx.Err() != nil && d.Repeats:
		return
	case ctx.Err() != nil:
		messages = unanswered(messages, interrupted)
	case len(messages) == 1 && (errors.Is(failure, engine.ErrTooLong) || errors.Is(failure, engine.ErrBlocked)):
		d.warn("this message is left out of the conversation, where it would make the next ones fail too")
		return
	default:
		messages = unanswered(messages, plain.Line(failure.Error(), 500))
	}
	err := d.log.Add(d.Engine, d.storable(messages))
	d.Stored = err == nil
	d.noteUnsaved(err)
}

func (d *dialogue) noteUnsaved(err error) {
	if err != nil {
		d.warn("the conversation could not be saved: " + err.Error())
	}
}

// unanswered ends a turn in a way that every provider takes: each call has a result, and the last word is the model's.
func unanswered(messages []engine.Message, reason string) []engine.Message {
	messages = slices.Clone(messages)
	results := 0
	for messages[len(messages)-1-results].Role == engine.ToolRole {
		results++
	}
	for _, call := range messages[len(messages)-1-results].ToolCalls[results:] {
		messages = append(messages, toolResult(call, failure(notCalled)))
	}
	return append(messages, engine.Message{Role: engine.Assistant, Content: "[A note from apx: this turn has no answer, because " + reason + "]"})
}

func (d *dialogue) storable(messages []engine.Message) []engine.Message {
	redact := d.Service.Redactor()
	stored := make([]engine.Message, len(messages))
	for i, message := range messages {
		stored[i] = message.Lasting().Redacted(redact)
	}
	return stored
}
