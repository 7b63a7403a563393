package providermock

// OpenAI's Responses API.

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

type responsesRequest struct {
	Model, Instructions string
	Input               []responsesItem
	Tools               []struct {
		Type, Name, Description string
		Parameters              struct {
			Type       string
			Properties object
			Required   []string
		}
		Strict *bool
	}
	Stream          bool
	Store           *bool
	Include         []string
	Temperature     float64
	MaxOutputTokens int `json:"max_output_tokens"`
}

type responsesItem struct {
	Type, ID, Role, Status, Phase string
	Content                       any
	Summary                       []object
	Encrypted                     string `json:"encrypted_content"`
	CallID                        string `json:"call_id"`
	Name, Arguments, Output       string
}

func (x *exchange) responses() {
	if x.header.Get("Authorization") != "Bearer "+Key {
		x.fail(http.StatusUnauthorized, object{"error": object{"message": "Incorrect API key provided", "code": "invalid_api_key"}})
		return
	}
	if len(x.body) > Context {
		cause := object{"code": "context_length_exceeded", "message": "Your input exceeds the context window of this model."}
		x.event(object{"type": "error", "error": cause})
		return
	}
	var r responsesRequest
	if problem := x.checkResponses(&r); problem != "" {
		x.fail(http.StatusBadRequest, object{"error": object{"message": problem, "type": "invalid_request_error"}})
		return
	}
	x.answerResponses(r)
}

func (x *exchange) checkResponses(r *responsesRequest) (problem string) {
	if err := x.decode(r); err != nil {
		return err.Error()
	}
	if len(r.Include) > 0 && strings.HasPrefix(r.Model, "gpt-4") {
		return "Encrypted content is not supported with this model."
	}
	for _, tool := range r.Tools {
		if tool.Parameters.Properties == nil {
			return "Invalid schema for function '" + tool.Name + "': object schema missing properties."
		}
	}
	reasoned := strings.HasPrefix(r.Model, "gpt-4")
	var unanswered []string
	for _, item := range r.Input {
		switch item.Type {
		case "reasoning":
			if item.Encrypted != "sealed" {
				return "Item with id '" + item.ID + "' not found. Items are not persisted when `store` is set to false."
			}
			reasoned = true
		case "function_call":
			if item.ID != "" && !reasoned {
				return "Item '" + item.ID + "' of type 'function_call' was provided without its required 'reasoning' item."
			}
			unanswered = append(unanswered, item.CallID)
		case "function_call_output":
			x.results++
			unanswered = slices.DeleteFunc(unanswered, func(id string) bool { return id == item.CallID })
		}
		if text, ok := item.Content.(string); ok && item.Role == "user" {
			x.userSays(text)
		}
	}
	if len(unanswered) > 0 {
		return "No tool output found for function call " + unanswered[0]
	}
	return ""
}

func (x *exchange) answerResponses(r responsesRequest) {
	x.event(object{"type": "response.created", "response": object{"status": "in_progress", "error": nil}})
	x.keepAlive("event: keepalive\ndata: {\"type\":\"keepalive\"}\n\n")
	var output []object
	add := func(item object) {
		output = append(output, item)
		x.event(object{"type": "response.output_item.done", "item": item})
	}
	say := func(part object) {
		add(object{"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "phase": "final_answer", "content": []object{part}})
	}
	if !strings.HasPrefix(r.Model, "gpt-4") {
		reasoning := object{"type": "reasoning", "id": "rs_1", "summary": []object{}}
		if slices.Contains(r.Include, "reasoning.encrypted_content") {
			reasoning["encrypted_content"] = "sealed"
		}
		add(reasoning)
	}
	response := object{"status": "completed", "error": nil, "usage": object{"input_tokens": inputTokens, "output_tokens": outputTokens}}
	incomplete := func(reason string) {
		response["status"] = "incomplete"
		response["incomplete_details"] = object{"reason": reason}
	}
	switch {
	case x.does("tool"):
		for i, name := range toolsCalled {
			add(object{"type": "function_call", "id": fmt.Sprint("fc_", i), "call_id": fmt.Sprint("call_", i), "name": name, "arguments": "{}"})
		}
	case x.does("cut"):
		add(object{"type": "function_call", "id": "fc_0", "call_id": "call_0", "name": "call_runtime", "arguments": cutArguments, "status": "incomplete"})
		incomplete("max_output_tokens")
	case x.does("refuse"):
		say(object{"type": "refusal", "refusal": Refusal})
	case x.does("filter"):
		x.event(object{"type": "response.output_text.delta", "item_id": "msg_1", "delta": "Half of"})
		incomplete("content_filter")
	case x.does("break"):
		response["status"] = "failed"
		response["error"] = object{"code": "server_error", "message": Cause}
	default:
		for _, half := range halves(Answer) {
			x.event(object{"type": "response.output_text.delta", "item_id": "msg_1", "delta": half})
		}
		say(object{"type": "output_text", "text": Answer, "annotations": []object{}})
	}
	response["output"] = output
	x.event(object{"type": fmt.Sprint("response.", response["status"]), "response": response})
}
