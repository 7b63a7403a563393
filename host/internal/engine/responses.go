package engine

// OpenAI's Responses API, the only one in which its current models can both reason and call tools.

import (
	"encoding/json"
	"fmt"
	"io"
	"net/url"
)

func responsesAddress(base *url.URL) *url.URL { return base.JoinPath("responses") }

func (e *Engine) responsesBody(request Request) object {
	input := []any{}
	for _, m := range request.Messages {
		input = append(input, responsesItems(m)...)
	}
	// The provider is to keep nothing, so reasoning has to travel with each request.
	body := object{"model": e.model, "instructions": request.System, "input": input, "stream": true, "store": false}
	if !e.dialect.noEncryption {
		body["include"] = []string{"reasoning.encrypted_content"}
	}
	var tools []object
	for _, tool := range request.Tools {
		// Strict is the default, and would make every argument a required one.
		tools = append(tools, object{"type": "function", "name": tool.Name, "description": tool.Description, "parameters": tool.Schema, "strict": false})
	}
	if tools != nil {
		body["tools"] = tools
	}
	e.tune(body, request.Tuning, "max_output_tokens")
	return body
}

func responsesItems(m Message) []any {
	var items []any
	for _, item := range m.verbatim.responseItems {
		items = append(items, item)
	}
	if items != nil {
		return items
	}
	if m.Role == ToolRole {
		return []any{object{"type": "function_call_output", "call_id": m.ToolCallID, "output": m.Content}}
	}
	// These have no id, since an item with one is refused without the reasoning that came before it.
	if m.Content != "" {
		message := object{"type": "message", "role": m.Role, "content": m.Content}
		if m.Phase != "" {
			message["phase"] = m.Phase
		}
		items = append(items, message)
	}
	for _, call := range m.ToolCalls {
		items = append(items, object{"type": "function_call", "call_id": call.ID, "name": call.Name, "arguments": string(call.sendableArguments())})
	}
	return items
}

type responsesEvent struct {
	Type     string
	ItemID   string `json:"item_id"`
	Delta    any
	Item     json.RawMessage
	Response struct {
		Output            []json.RawMessage
		Error             json.RawMessage
		IncompleteDetails struct{ Reason string } `json:"incomplete_details"`
		Usage             Usage
	}
}

type responsesItem struct {
	Type, Phase     string
	CallID          string `json:"call_id"`
	Name, Arguments string
	Encrypted       string `json:"encrypted_content"`
	Content         []struct{ Text, Refusal string }
}

type responsesReader struct {
	*answer
	items []json.RawMessage
	// speaking is the id of the message whose text is arriving.
	speaking string
}

func readResponses(stream io.Reader, a *answer) error {
	r := responsesReader{answer: a}
	return a.readEvents(stream, func(data []byte) (bool, error) {
		err := r.take(data)
		return a.finished, err
	})
}

func (r *responsesReader) take(data []byte) error {
	var event responsesEvent
	if err := decodeEvent(data, &event); err != nil {
		return err
	}
	switch event.Type {
	case "response.output_text.delta":
		text, _ := event.Delta.(string)
		if event.ItemID != r.speaking && r.text.Len() > 0 {
			text = "\n\n" + text
		}
		r.speaking = event.ItemID
		r.addText(text)
	case "response.output_item.done":
		r.items = append(r.items, event.Item)
	case "response.completed", "response.incomplete", "response.failed":
		return r.finish(event)
	}
	return nil
}

func (r *responsesReader) finish(event responsesEvent) error {
	r.finished = true
	r.usage = event.Response.Usage
	reason := event.Response.IncompleteDetails.Reason
	switch {
	case !isEmpty(event.Response.Error):
		return parseError(event.Response.Error)
	case reason == "max_output_tokens":
		r.cut = true
	case reason == "content_filter":
		r.stopped = errFiltered
	case event.Type != "response.completed":
		return fmt.Errorf("the provider ended the answer with %s %s", event.Type, reason)
	}
	if len(event.Response.Output) > len(r.items) { // an item that is cut short may get no event of its own
		r.items = event.Response.Output
	}
	return r.takeItems()
}

func (r *responsesReader) takeItems() error {
	streamed := r.text.Len() > 0
	replayable := true
	for _, raw := range r.items {
		var item responsesItem
		if err := json.Unmarshal(raw, &item); err != nil {
			return fmt.Errorf("it sent something that apx cannot read: %s", raw)
		}
		switch item.Type {
		case "reasoning": // with only an id it points at what the provider was told not to keep
			replayable = replayable && (item.Encrypted != "" || len(item.Content) > 0)
		case "function_call":
			r.add(&r.startCall(item.CallID, item.Name).arguments, item.Arguments)
		case "message":
			r.takeMessage(item, streamed)
		}
	}
	if replayable {
		r.message.verbatim.responseItems = r.items
	}
	return nil
}

func (r *responsesReader) takeMessage(item responsesItem, streamed bool) {
	r.message.Phase = item.Phase
	for _, part := range item.Content {
		r.add(&r.refusal, part.Refusal)
		if !streamed {
			r.addText(part.Text)
		}
	}
}
