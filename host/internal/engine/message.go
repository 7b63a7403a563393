package engine

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// The roles of a Message.
const (
	User      = "user"
	Assistant = "assistant"
	ToolRole  = "tool"
)

// Message is one entry of a conversation. Its exported fields are stored.
type Message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	ToolCalls  []ToolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`

	// These go back to the model that wrote them, which may refuse a history without them.
	ReasoningContent string            `json:"reasoning_content,omitempty"`
	ReasoningDetails []json.RawMessage `json:"reasoning_details,omitempty"`
	Phase            string            `json:"phase,omitempty"`

	verbatim verbatim
}

// verbatim is an answer as its protocol gave it, with the reasoning. It goes back only within the answer's own turn:
// a provider may tie reasoning to everything before it, and from turn to turn the system prompt and the window change.
type verbatim struct {
	responseItems  []json.RawMessage
	messageBlocks  []object
	ollamaThinking string
}

// Lasting returns the message without what holds only while nothing before it changes.
func (m Message) Lasting() Message {
	m.verbatim = verbatim{}
	if slices.ContainsFunc(m.ReasoningDetails, isSigned) {
		m.ReasoningDetails = nil
	}
	return m
}

// isSigned tells whether OpenRouter passes a piece of reasoning to a provider that checks it for any change.
func isSigned(detail json.RawMessage) bool {
	var known struct{ Format string }
	_ = json.Unmarshal(detail, &known) // it need not have a format
	return strings.HasPrefix(known.Format, "anthropic") || strings.HasPrefix(known.Format, "google")
}

// Portable returns the message as another model can take it.
func (m Message) Portable() Message {
	portable := Message{Role: m.Role, Content: m.Content, ToolCallID: m.ToolCallID}
	for _, call := range m.ToolCalls {
		call.Extra = nil
		portable.ToolCalls = append(portable.ToolCalls, call)
	}
	return portable
}

// Redacted returns a copy whose stored text has been through redact.
func (m Message) Redacted(redact func(string) string) Message {
	m.Content = redact(m.Content)
	m.ReasoningContent = redact(m.ReasoningContent)
	m.ToolCalls = slices.Clone(m.ToolCalls)
	for i := range m.ToolCalls {
		m.ToolCalls[i].Arguments = redact(m.ToolCalls[i].Arguments)
	}
	// A provider takes these whole or not at all.
	if slices.ContainsFunc(m.ReasoningDetails, func(detail json.RawMessage) bool { return redact(string(detail)) != string(detail) }) {
		m.ReasoningDetails = nil
	}
	return m
}

// ToolCall is a model's request to use a tool.
type ToolCall struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	// Extra must go back to the provider unchanged; Gemini refuses a history without it.
	Extra json.RawMessage `json:"extra_content,omitempty"`
	// Broken tells that the model's arguments were cut short or were no JSON object, and have been replaced by an empty one.
	Broken bool `json:"-"`
}

// sendableArguments also mends a stored call, since one with broken arguments makes a provider refuse the whole history.
func (c ToolCall) sendableArguments() json.RawMessage {
	if !isObject(c.Arguments) {
		return json.RawMessage("{}")
	}
	return json.RawMessage(c.Arguments)
}

func isObject(text string) bool {
	return strings.HasPrefix(strings.TrimSpace(text), "{") && json.Valid([]byte(text))
}

// Tool describes a tool to a model.
type Tool struct {
	Name, Description string
	// Schema is the JSON Schema of its arguments.
	Schema any
}

// Usage counts tokens. The input includes cached ones.
type Usage struct {
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
}

// Tuning is what a caller may set about an answer. Zero values leave it to the provider.
type Tuning struct {
	Temperature *float32
	MaxTokens   int
}

// Request asks for the next message.
type Request struct {
	System   string
	Messages []Message
	Tools    []Tool
	Tuning
	// OnText, if set, gets the answer's text as it arrives.
	OnText func(string)
}

// Reply is a model's answer. Cut tells that it ran into the limit on tokens.
type Reply struct {
	Message
	Usage Usage
	Cut   bool
}

type object = map[string]any

// tune adds the temperature and the limit on tokens to a request's body, if they are set.
func (e *Engine) tune(body object, tuning Tuning, limitKey string) {
	if tuning.Temperature != nil {
		body["temperature"] = *tuning.Temperature
	}
	if limit := cmp.Or(tuning.MaxTokens, e.config.MaxTokens); limit > 0 {
		body[limitKey] = limit
	}
}
