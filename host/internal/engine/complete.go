package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	openai "github.com/sashabaranov/go-openai"

	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/sdk"
)

// silenceLimit is long because a local model may have to be loaded first.
const silenceLimit = 5 * time.Minute

// The roles of a Message.
const (
	System    = openai.ChatMessageRoleSystem
	User      = openai.ChatMessageRoleUser
	Assistant = openai.ChatMessageRoleAssistant
	ToolRole  = openai.ChatMessageRoleTool
)

// Message is one entry of a conversation, as it is stored.
type Message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	ToolCalls  []ToolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

// ToolCall is a model's request to use a tool.
type ToolCall struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	// Extra must go back to the provider unchanged; Gemini refuses a history without it.
	Extra json.RawMessage `json:"extra_content,omitempty"`
}

// Tool describes a tool to a model.
type Tool struct {
	Name, Description string
	Schema            map[string]any
}

// Usage counts tokens.
type Usage struct {
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
}

// Tuning is what a caller may set about an answer. Zero values leave it to the provider.
type Tuning struct {
	Temperature *float32
	MaxTokens   int
}

// Reply is a model's answer. Cut tells that it ran into the limit on tokens.
type Reply struct {
	Message
	Usage Usage
	Cut   bool
}

// Complete asks for the next message, and passes its text to onText as it arrives.
func (e *Engine) Complete(ctx context.Context, messages []Message, tools []Tool, tuning Tuning, onText func(string)) (Reply, error) {
	live, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(silenceLimit, func() { cancel(fmt.Errorf("it was silent for %s", silenceLimit)) })
	defer watchdog.Stop()

	config := openai.DefaultConfig(e.config.APIKey)
	config.BaseURL, config.HTTPClient = e.config.BaseURL, newTransport(messages)
	stream, err := openai.NewClientWithConfig(config).CreateChatCompletionStream(live, e.request(messages, tools, tuning))
	var answer assembly
	if err == nil {
		defer stream.Close()
	}
	for err == nil {
		var chunk []byte
		if chunk, err = stream.RecvRaw(); err == nil {
			watchdog.Reset(silenceLimit)
			err = answer.add(chunk, onText)
		}
	}
	switch {
	case ctx.Err() != nil:
		return Reply{}, ctx.Err()
	case errors.Is(err, io.EOF) && answer.finish != "":
		return answer.reply(), nil
	case errors.Is(err, io.EOF):
		err = errors.New("the answer broke off, or is not a Chat Completions stream")
	}
	return Reply{}, e.explain(cmp.Or(context.Cause(live), err))
}

func (e *Engine) request(messages []Message, tools []Tool, tuning Tuning) openai.ChatCompletionRequest {
	request := openai.ChatCompletionRequest{Model: e.model, StreamOptions: &openai.StreamOptions{IncludeUsage: true}}
	if limit := cmp.Or(tuning.MaxTokens, e.config.MaxTokens); e.provider == "openai" {
		request.MaxCompletionTokens = limit
	} else {
		request.MaxTokens = limit //nolint:staticcheck // the other providers know only this key
	}
	if tuning.Temperature != nil { // the library leaves out a zero
		request.Temperature = max(*tuning.Temperature, math.SmallestNonzeroFloat32)
	}
	for _, m := range messages {
		message := openai.ChatCompletionMessage{Role: m.Role, Content: m.Content, ToolCallID: m.ToolCallID}
		for _, call := range m.ToolCalls {
			message.ToolCalls = append(message.ToolCalls, openai.ToolCall{
				ID: call.ID, Type: openai.ToolTypeFunction, Function: openai.FunctionCall{Name: call.Name, Arguments: call.Arguments},
			})
		}
		request.Messages = append(request.Messages, message)
	}
	for _, tool := range tools {
		request.Tools = append(request.Tools, openai.Tool{
			Type: openai.ToolTypeFunction, Function: &openai.FunctionDefinition{Name: tool.Name, Description: tool.Description, Parameters: tool.Schema},
		})
	}
	return request
}

func (e *Engine) explain(err error) error {
	status, message := 0, err.Error()
	if refused, ok := errors.AsType[*openai.RequestError](err); ok {
		status, message = refused.HTTPStatusCode, string(refused.Body)
	} else if api, ok := errors.AsType[*openai.APIError](err); ok {
		status, message = api.HTTPStatusCode, api.Message
	}
	unreachable := false
	for failed, ok := errors.AsType[*url.Error](err); ok; failed, ok = errors.AsType[*url.Error](failed.Err) {
		message, unreachable = failed.Err.Error(), true // the URL may hold a password
	}
	next := "try again later, or use another model"
	switch kind := sdk.Classify(status, message); {
	case unreachable:
		next = "check the network, and engines." + e.provider + ".base_url in config.json"
	case kind == sdk.KindAuth:
		next = e.keyAdvice
	case status == http.StatusNotFound || kind == sdk.KindInvalidRequest:
		next = "check the model's name and engines." + e.provider + " in config.json"
	}
	if status != 0 {
		message = fmt.Sprintf("HTTP %d: %s", status, message)
	}
	if len(e.config.APIKey) >= 8 {
		message = strings.ReplaceAll(message, e.config.APIKey, "[redacted]")
	}
	return fmt.Errorf("%s failed: %s; %s", e.Name(), plain.Line(message, 500), next)
}
