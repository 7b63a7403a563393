package providermock

// Ollama's own API, which reads a model's tool calls itself, and has no filter.

import (
	"fmt"
	"net/http"
)

type ollamaRequest struct {
	Model    string
	Messages []struct {
		Role, Content, Thinking string
		ToolName                string `json:"tool_name"`
		ToolCallID              string `json:"tool_call_id"`
		ToolCalls               []struct {
			ID       string
			Function struct {
				Name      string
				Arguments object
			}
		} `json:"tool_calls"`
	}
	Tools    []object
	Stream   bool
	Truncate *bool
	Options  object
}

func (x *exchange) ollama() {
	var r ollamaRequest
	if err := x.decode(&r); err != nil {
		x.fail(http.StatusBadRequest, object{"error": err.Error()})
		return
	}
	if r.Model == "missing" {
		x.fail(http.StatusNotFound, object{"error": "model 'missing' not found"})
		return
	}
	// By default it cuts the input, and says nothing.
	if len(x.body) > Context && r.Truncate != nil && !*r.Truncate {
		x.fail(http.StatusBadRequest, object{"error": "the input length exceeds the context length"})
		return
	}
	for _, m := range r.Messages {
		switch m.Role {
		case "user":
			x.userSays(m.Content)
		case "tool":
			x.results++
		}
	}
	x.answerOllama()
}

func (x *exchange) answerOllama() {
	x.Header().Set("Content-Type", "application/x-ndjson")
	say := func(message object) { fmt.Fprintln(x, encode(object{"message": message, "done": false})) }
	say(object{"thinking": thought})
	switch {
	case x.does("tool"):
		for i, name := range toolsCalled {
			say(object{"tool_calls": []object{{"id": fmt.Sprint("call_", i), "function": object{"index": i, "name": name, "arguments": object{}}}}})
		}
	case x.does("break"):
		fmt.Fprintln(x, encode(object{"error": Cause}))
		return
	default:
		for _, half := range halves(Answer) {
			say(object{"content": half})
		}
	}
	fmt.Fprintln(x, encode(object{"message": object{}, "done": true, "done_reason": "stop", "prompt_eval_count": inputTokens, "eval_count": outputTokens}))
}
