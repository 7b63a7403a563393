package engine

// Chat Completions, as the servers that copy OpenAI's older API speak it.

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
)

func chatAddress(base *url.URL) *url.URL { return base.JoinPath("chat/completions") }

func (e *Engine) chatBody(request Request) object {
	messages := []object{{"role": "system", "content": request.System}}
	for _, m := range request.Messages {
		messages = append(messages, e.chatMessage(m))
	}
	body := object{"model": e.model, "messages": messages, "stream": true, "stream_options": object{"include_usage": true}}
	if len(request.Tools) > 0 {
		body["tools"] = chatTools(request.Tools)
	}
	limitKey := "max_tokens"
	if e.dialect.newLimitKey {
		limitKey = "max_completion_tokens"
	}
	e.tune(body, request.Tuning, limitKey)
	return body
}

func chatTools(tools []Tool) []object {
	var described []object
	for _, tool := range tools {
		function := object{"name": tool.Name, "description": tool.Description, "parameters": tool.Schema}
		described = append(described, object{"type": "function", "function": function})
	}
	return described
}

func (e *Engine) chatMessage(m Message) object {
	message := object{"role": m.Role}
	if m.Content != "" || len(m.ToolCalls) == 0 {
		message["content"] = m.Content
	}
	if m.Role == ToolRole {
		message["tool_call_id"] = m.ToolCallID
	}
	var calls []object
	for _, call := range m.ToolCalls {
		sent := object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": string(call.sendableArguments())}}
		if call.Extra != nil {
			sent["extra_content"] = call.Extra
		}
		calls = append(calls, sent)
	}
	if calls != nil {
		message["tool_calls"] = calls
	}
	if m.ReasoningDetails != nil {
		message["reasoning_details"] = m.ReasoningDetails
	}
	hasReasoning := m.ReasoningContent != "" || m.Role == Assistant && e.dialect.blankReasoning
	if hasReasoning && !e.dialect.noReasoning {
		message["reasoning_content"] = m.ReasoningContent
	}
	return message
}

type chatChunk struct {
	Choices []chatChoice
	Usage   *struct {
		PromptTokens     int `json:"prompt_tokens"`
		CompletionTokens int `json:"completion_tokens"`
	}
}

type chatChoice struct {
	Delta struct {
		Content          chatContent
		Refusal          string
		ToolCalls        []chatCall `json:"tool_calls"`
		ReasoningContent string     `json:"reasoning_content"`
		ReasoningDetails []object   `json:"reasoning_details"`
	}
	FinishReason string `json:"finish_reason"`
	// NativeFinishReason and Error are OpenRouter's.
	NativeFinishReason string `json:"native_finish_reason"`
	Error              json.RawMessage
}

// chatContent is the text of a delta. Mistral's reasoning models send a list of parts, with their thinking among them.
type chatContent string

func (c *chatContent) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Type, Text string }
	err := json.Unmarshal(data, &parts)
	var text strings.Builder
	for _, part := range parts {
		if part.Type == "text" {
			text.WriteString(part.Text)
		}
	}
	*c = chatContent(text.String())
	return err
}

type chatCall struct {
	Index    int
	ID       string
	Function struct{ Name, Arguments string }
	Extra    json.RawMessage `json:"extra_content"`
}

type chatReader struct {
	*answer
	// open is the latest call with each index.
	open      map[int]*partialCall
	reasoning strings.Builder
	details   []*reasoningDetail
}

func readChat(stream io.Reader, a *answer) error {
	r := chatReader{answer: a, open: map[int]*partialCall{}}
	err := a.readEvents(stream, func(data []byte) (bool, error) { return false, r.take(data) })
	if err != nil {
		return err
	}
	a.message.ReasoningContent = r.reasoning.String()
	a.message.ReasoningDetails, err = r.joinDetails()
	return err
}

func (r *chatReader) take(data []byte) error {
	var chunk chatChunk
	if err := decodeEvent(data, &chunk); err != nil {
		return err
	}
	if chunk.Usage != nil {
		r.usage = Usage{InputTokens: chunk.Usage.PromptTokens, OutputTokens: chunk.Usage.CompletionTokens}
	}
	for _, choice := range chunk.Choices {
		if err := r.takeChoice(choice); err != nil {
			return err
		}
	}
	return nil
}

func (r *chatReader) takeChoice(choice chatChoice) error {
	if !isEmpty(choice.Error) {
		return parseError(choice.Error)
	}
	r.addText(string(choice.Delta.Content))
	r.add(&r.refusal, choice.Delta.Refusal)
	r.add(&r.reasoning, choice.Delta.ReasoningContent)
	for _, detail := range choice.Delta.ReasoningDetails {
		r.addDetail(detail)
	}
	for _, piece := range choice.Delta.ToolCalls {
		r.takeCall(piece)
	}
	if choice.FinishReason != "" {
		r.finish(choice.FinishReason, choice.NativeFinishReason)
	}
	return nil
}

// takeCall goes by id and name as well as by index, because Gemini gives every call the index 0.
func (r *chatReader) takeCall(piece chatCall) {
	call := r.open[piece.Index]
	hasNewID := call != nil && piece.ID != "" && piece.ID != call.ID
	followsWholeCall := call != nil && piece.ID == "" && piece.Function.Name != "" && isObject(call.arguments.String())
	if call == nil || hasNewID || followsWholeCall {
		call = r.startCall(piece.ID, "")
		r.open[piece.Index] = call
	}
	call.Name = cmp.Or(call.Name, piece.Function.Name)
	if !isEmpty(piece.Extra) {
		call.Extra = piece.Extra
	}
	r.add(&call.arguments, piece.Function.Arguments)
}

// finish takes any reason that it does not know for a good one, since local servers have many words for "stop".
func (r *chatReader) finish(reason, native string) {
	r.finished = true
	word, _, _ := strings.Cut(reason, ":") // Gemini adds its own reason
	switch {
	case native == "refusal":
		r.stopped = errPolicy
	case word == "length" || word == "model_length":
		r.cut = true
	case word == "content_filter" || word == "sensitive":
		r.stopped = errFiltered
	case slices.Contains([]string{"error", "abort", "aborted", "network_error", "insufficient_system_resource", "function_call_filter"}, word):
		r.stopped = fmt.Errorf("the provider ended the answer with %q", cmp.Or(native, reason))
	}
}

// reasoningDetail is a part of OpenRouter's reasoning. A text comes in pieces, and its signature after the last.
type reasoningDetail struct {
	fields object
	text   strings.Builder
}

func (r *chatReader) addDetail(piece object) {
	text, _ := piece["text"].(string)
	if len(r.details) == 0 || !r.details[len(r.details)-1].goesOnWith(piece) {
		r.details = append(r.details, &reasoningDetail{fields: object{}})
	}
	last := r.details[len(r.details)-1]
	r.add(&last.text, text)
	for key, value := range piece {
		if known := last.fields[key]; known == nil || known == "" {
			last.fields[key] = value
		}
	}
}

func (d *reasoningDetail) goesOnWith(piece object) bool {
	index, _ := d.fields["index"].(float64)
	nextIndex, _ := piece["index"].(float64)
	return d.fields["type"] == "reasoning.text" && piece["type"] == "reasoning.text" && index == nextIndex
}

func (r *chatReader) joinDetails() ([]json.RawMessage, error) {
	var details []json.RawMessage
	for _, detail := range r.details {
		if detail.text.Len() > 0 {
			detail.fields["text"] = detail.text.String()
		}
		encoded, err := json.Marshal(detail.fields)
		if err != nil {
			return nil, err
		}
		details = append(details, encoded)
	}
	return details, nil
}
