package engine

// Anthropic's Messages API.

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/url"
	"strings"
)

// messagesLimit is the default for max_tokens, which this API requires. Thinking counts toward it.
const messagesLimit = 16384

func messagesAddress(base *url.URL) *url.URL { return withoutVersion(base).JoinPath("v1/messages") }

type messagesTurn struct {
	Role    string   `json:"role"`
	Content []object `json:"content"`
}

func (e *Engine) messagesBody(request Request) object {
	turns := messagesTurns(request.Messages)
	body := object{"model": e.model, "messages": turns, "stream": true, "max_tokens": messagesLimit}
	// One mark caches the tools and the system prompt for every conversation, and one this conversation for its next request.
	if strings.TrimSpace(request.System) != "" {
		body["system"] = []object{cached(object{"type": "text", "text": request.System})}
	}
	if len(turns) > 0 {
		last := turns[len(turns)-1].Content
		last[len(last)-1] = cached(last[len(last)-1])
	}
	var tools []object
	for _, tool := range request.Tools {
		tools = append(tools, object{"name": tool.Name, "description": tool.Description, "input_schema": tool.Schema})
	}
	if tools != nil {
		body["tools"] = tools
	}
	e.tune(body, request.Tuning, "max_tokens")
	return body
}

func cached(block object) object {
	marked := maps.Clone(block)
	marked["cache_control"] = object{"type": "ephemeral"}
	return marked
}

// messagesTurns joins neighbours of one role, since all the results of an answer's calls must be in the next message.
func messagesTurns(messages []Message) []messagesTurn {
	var turns []messagesTurn
	for _, m := range messages {
		blocks := messagesBlocks(m)
		if len(blocks) == 0 {
			continue
		}
		role := User
		if m.Role == Assistant {
			role = Assistant
		}
		if len(turns) == 0 || turns[len(turns)-1].Role != role {
			turns = append(turns, messagesTurn{Role: role})
		}
		last := &turns[len(turns)-1]
		last.Content = append(last.Content, blocks...)
	}
	return turns
}

func messagesBlocks(m Message) []object {
	if m.verbatim.messageBlocks != nil {
		return m.verbatim.messageBlocks
	}
	if m.Role == ToolRole {
		return []object{{"type": "tool_result", "tool_use_id": toolUseID(m.ToolCallID), "content": m.Content}}
	}
	var blocks []object
	if strings.TrimSpace(m.Content) != "" { // a blank text is refused
		blocks = append(blocks, object{"type": "text", "text": m.Content})
	}
	for _, call := range m.ToolCalls {
		blocks = append(blocks, toolUse(call))
	}
	return blocks
}

func toolUse(call ToolCall) object {
	return object{"type": "tool_use", "id": toolUseID(call.ID), "name": call.Name, "input": call.sendableArguments()}
}

// toolUseID makes another provider's id fit this one's pattern.
func toolUseID(id string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r >= '0' && r <= '9' || r >= 'A' && r <= 'Z' || r >= 'a' && r <= 'z' {
			return r
		}
		return '_'
	}, id)
}

// messagesUsage has running totals. An event may leave any of them out.
type messagesUsage struct {
	Input      int `json:"input_tokens"`
	CacheRead  int `json:"cache_read_input_tokens"`
	CacheWrite int `json:"cache_creation_input_tokens"`
	Output     int `json:"output_tokens"`
}

type messagesEvent struct {
	Type    string
	Index   int
	Message struct{ Usage *messagesUsage }
	Usage   *messagesUsage
	Block   struct {
		Type, ID, Name, Text, Thinking, Signature, Data string
		Input                                           json.RawMessage
	} `json:"content_block"`
	Delta struct {
		Text, Thinking, Signature string
		PartialJSON               string                       `json:"partial_json"`
		StopReason                string                       `json:"stop_reason"`
		StopDetails               struct{ Explanation string } `json:"stop_details"`
	}
}

// block is one piece of an answer: a text, a thought or a call.
type block struct {
	kind            string
	text, signature strings.Builder
	// data is a redacted thought.
	data string
	call *partialCall
}

type messagesReader struct {
	*answer
	blocks  []*block
	byIndex map[int]*block
	totals  messagesUsage
}

func readMessages(stream io.Reader, a *answer) error {
	r := messagesReader{answer: a, byIndex: map[int]*block{}}
	err := a.readEvents(stream, r.take)
	if err != nil {
		return err
	}
	for _, b := range r.blocks {
		if sent := b.toSendBack(); sent != nil {
			a.message.verbatim.messageBlocks = append(a.message.verbatim.messageBlocks, sent)
		}
	}
	return nil
}

func (r *messagesReader) take(data []byte) (last bool, err error) {
	event := messagesEvent{Usage: &r.totals}
	event.Message.Usage = &r.totals
	if err := decodeEvent(data, &event); err != nil {
		return false, err
	}
	r.usage = Usage{InputTokens: r.totals.Input + r.totals.CacheRead + r.totals.CacheWrite, OutputTokens: r.totals.Output}
	switch event.Type {
	case "content_block_start":
		r.startBlock(event)
	case "content_block_delta":
		if b := r.byIndex[event.Index]; b != nil {
			r.extend(b, event.Delta.Text+event.Delta.Thinking+event.Delta.PartialJSON, event.Delta.Signature)
		}
	case "message_delta":
		r.finish(event.Delta.StopReason, event.Delta.StopDetails.Explanation)
	}
	return event.Type == "message_stop", nil
}

func (r *messagesReader) startBlock(event messagesEvent) {
	b := &block{kind: event.Block.Type, data: event.Block.Data}
	r.blocks = append(r.blocks, b)
	r.byIndex[event.Index] = b
	start := event.Block.Text + event.Block.Thinking
	if b.kind == "tool_use" {
		b.call = r.startCall(toolUseID(event.Block.ID), event.Block.Name)
		if !isEmpty(event.Block.Input) { // a gateway may send it whole
			start = string(event.Block.Input)
		}
	}
	r.extend(b, start, event.Block.Signature)
}

func (r *messagesReader) extend(b *block, piece, signature string) {
	r.add(&b.signature, signature)
	switch b.kind {
	case "tool_use":
		r.add(&b.call.arguments, piece)
	case "text":
		b.text.WriteString(piece)
		r.addText(piece)
	default:
		r.add(&b.text, piece)
	}
}

func (r *messagesReader) finish(reason, explanation string) {
	r.finished = r.finished || reason != ""
	switch reason {
	case "max_tokens":
		r.cut = true
	case "refusal":
		r.stopped = &refusal{reason: cmp.Or(explanation, errPolicy.reason), blocked: true}
	case "model_context_window_exceeded":
		r.stopped = &serviceError{message: "the answer ran into the end of the context window"}
	}
}

// toSendBack is nil for a block that the API would refuse, or that apx does not know.
func (b *block) toSendBack() object {
	switch {
	case b.kind == "text" && strings.TrimSpace(b.text.String()) != "":
		return object{"type": "text", "text": b.text.String()}
	case b.kind == "thinking":
		return object{"type": "thinking", "thinking": b.text.String(), "signature": b.signature.String()}
	case b.kind == "redacted_thinking":
		return object{"type": "redacted_thinking", "data": b.data}
	case b.kind == "tool_use":
		return toolUse(ToolCall{ID: b.call.ID, Name: b.call.Name, Arguments: b.call.arguments.String()})
	}
	return nil
}
