package providermock

// Chat Completions at OpenAI, Azure, OpenRouter, DeepSeek, Gemini and Groq.

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

type chatRequest struct {
	Model               string
	Messages            []chatMessage
	Tools               []object
	Stream              bool
	StreamOptions       object `json:"stream_options"`
	Temperature         float64
	MaxTokens           int `json:"max_tokens"`
	MaxCompletionTokens int `json:"max_completion_tokens"`
}

type chatMessage struct {
	Role, Content string
	ToolCallID    string `json:"tool_call_id"`
	ToolCalls     []struct {
		ID, Type string
		Function struct{ Name, Arguments string }
		Extra    object `json:"extra_content"`
	} `json:"tool_calls"`
	ReasoningContent *string  `json:"reasoning_content"`
	ReasoningDetails []object `json:"reasoning_details"`
}

var (
	signedThought    = []object{{"type": "reasoning.text", "text": thought, "signature": "c2ln", "format": "anthropic-claude-v1", "index": 0}}
	thoughtSignature = object{"google": object{"thought_signature": "c2ln+/=="}}
)

func (x *exchange) chat() {
	if x.header.Get("Authorization") != "Bearer "+Key {
		x.fail(http.StatusUnauthorized, object{"error": object{"message": "Incorrect API key provided", "code": "invalid_api_key"}})
		return
	}
	problem := x.checkChat()
	switch {
	case problem == "":
		x.answerChat()
	case x.service == "openrouter":
		metadata := object{"provider_name": "Anthropic", "raw": encode(object{"type": "error", "error": object{"message": problem}})}
		x.fail(http.StatusBadRequest, object{"error": object{"message": "Provider returned error", "code": 400, "metadata": metadata}})
	case x.service == "gemini":
		x.fail(http.StatusBadRequest, []object{{"error": object{"message": problem, "code": 400, "status": "INVALID_ARGUMENT"}}})
	default:
		x.fail(http.StatusBadRequest, object{"error": object{"message": problem, "type": "invalid_request_error"}})
	}
}

func (x *exchange) checkChat() (problem string) {
	var r chatRequest
	if err := x.decode(&r); err != nil {
		return err.Error()
	}
	reasons := strings.HasPrefix(r.Model, "gpt-5")
	switch {
	case len(x.body) > Context:
		return "This model's maximum context length is 25000 tokens. Please reduce the length of the messages."
	case reasons && r.MaxTokens > 0:
		return "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
	case reasons && len(r.Tools) > 0:
		return "Function tools with reasoning_effort are not supported for " + r.Model +
			" in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'."
	}
	turnStart := 0
	var unanswered []string
	for i, m := range r.Messages {
		if m.Role == "tool" {
			x.results++
			unanswered = slices.DeleteFunc(unanswered, func(id string) bool { return id == m.ToolCallID })
			continue
		}
		if len(unanswered) > 0 {
			return "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'."
		}
		if m.Role == "user" {
			x.userSays(m.Content)
			turnStart = i
		}
		for _, call := range m.ToolCalls {
			unanswered = append(unanswered, call.ID)
			if !isObject(call.Function.Arguments) {
				return "invalid tool call arguments"
			}
		}
	}
	for i, m := range r.Messages {
		if problem := x.checkReasoning(m, i > turnStart); problem != "" {
			return problem
		}
	}
	return ""
}

func (x *exchange) checkReasoning(m chatMessage, inThisTurn bool) (problem string) {
	calls := len(m.ToolCalls) > 0
	hasExtra := calls && m.ToolCalls[0].Extra != nil
	switch x.service {
	case "deepseek":
		if calls && (m.ReasoningContent == nil || inThisTurn && *m.ReasoningContent != thought) {
			return "The `reasoning_content` in the thinking mode must be passed back to the API."
		}
	case "openrouter":
		if (calls && inThisTurn || m.ReasoningDetails != nil) && encode(m.ReasoningDetails) != encode(signedThought) {
			return "Invalid `signature` in `thinking` block"
		}
	case "gemini":
		if calls && inThisTurn && encode(m.ToolCalls[0].Extra) != encode(thoughtSignature) {
			return "Function call is missing a thought_signature in functionCall parts."
		}
	default:
		if m.ReasoningContent != nil || m.ReasoningDetails != nil || hasExtra {
			return "for 'role:assistant' a property is unsupported"
		}
	}
	return ""
}

func (x *exchange) delta(delta object) {
	x.event(object{"choices": []object{{"index": 0, "delta": delta}}})
}

func (x *exchange) answerChat() {
	x.keepAlive(": PROCESSING\n\n")
	x.reasonInChat()
	finish := "stop"
	switch {
	case x.does("tool"):
		for i, name := range toolsCalled {
			x.callInChat(i, name, "{}")
		}
		finish = "tool_calls"
	case x.does("cut"):
		x.callInChat(0, "call_runtime", cutArguments)
		finish = "length"
	case x.does("refuse"):
		x.delta(object{"refusal": Refusal})
	case x.does("filter"):
		x.delta(object{"content": "Half of"})
		finish = "content_filter"
	case x.does("break"):
		x.delta(object{"content": "Half of"})
		x.breakChat()
		return
	default:
		for _, half := range halves(Answer) {
			x.delta(object{"content": half})
		}
	}
	x.event(object{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": finish}}})
	x.event(object{"choices": []object{}, "usage": object{"prompt_tokens": inputTokens, "completion_tokens": outputTokens}})
	fmt.Fprint(x, "data: [DONE]\n\n")
}

func (x *exchange) reasonInChat() {
	detail := func(key, value string) object {
		return object{"reasoning_details": []object{{"type": "reasoning.text", key: value, "format": "anthropic-claude-v1", "index": 0}}}
	}
	for _, half := range halves(thought) {
		switch x.service {
		case "deepseek":
			x.delta(object{"content": nil, "reasoning_content": half})
		case "openrouter":
			x.delta(detail("text", half))
		}
	}
	if x.service == "openrouter" {
		x.delta(detail("signature", "c2ln"))
	}
}

func (x *exchange) callInChat(index int, name, arguments string) {
	// An id as Moonshot's models make them, which Anthropic would refuse.
	call := object{"index": index, "id": fmt.Sprintf("functions.%s:%d", name, index), "type": "function", "function": object{"name": name, "arguments": ""}}
	if x.service == "gemini" {
		if index == 0 {
			call["extra_content"] = thoughtSignature
		}
		call["index"] = 0
	}
	x.delta(object{"tool_calls": []object{call}})
	for _, half := range halves(arguments) {
		x.delta(object{"tool_calls": []object{{"index": call["index"], "function": object{"arguments": half}}}})
	}
}

func (x *exchange) breakChat() {
	switch x.service {
	case "openrouter":
		cause := object{"code": 502, "message": "Provider returned error", "metadata": object{"provider_name": "Anthropic", "raw": Cause}}
		x.event(object{"error": cause, "choices": []object{{"index": 0, "delta": object{"content": ""}, "finish_reason": "error"}}})
	case "gemini":
		fmt.Fprintf(x, "[{\n  \"error\": {\n    \"code\": 503,\n    \"message\": %q\n  }\n}\n]", Cause)
	case "groq":
		fmt.Fprintf(x, "event: error\ndata: %s\n\n", encode(object{"error": object{"message": Cause}}))
	default:
		x.event(object{"error": object{"message": Cause, "type": "server_error"}})
	}
}
