package providermock

// Anthropic's Messages API.

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

type messagesRequest struct {
	Model    string
	System   []messagesBlock
	Messages []messagesTurn
	Tools    []struct {
		Name, Description string
		InputSchema       object `json:"input_schema"`
	}
	Stream      bool
	Temperature float64
	MaxTokens   int `json:"max_tokens"`
}

type messagesTurn struct {
	Role    string
	Content []messagesBlock
}

type messagesBlock struct {
	Type, Text, Thinking, Signature, ID, Name, Content string
	Input                                              object
	ToolUseID                                          string `json:"tool_use_id"`
	CacheControl                                       object `json:"cache_control"`
}

var toolUseID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

func messagesError(kind, message string) object {
	return object{"type": "error", "error": object{"type": kind, "message": message}}
}

func (x *exchange) messages() {
	if x.header.Get("X-Api-Key") != Key {
		x.fail(http.StatusUnauthorized, messagesError("authentication_error", "invalid x-api-key"))
		return
	}
	var r messagesRequest
	if problem := x.checkMessages(&r); problem != "" {
		x.fail(http.StatusBadRequest, messagesError("invalid_request_error", problem))
		return
	}
	x.answerMessages(r)
}

// signature binds a thought to the system prompt and to the first n messages, but for their cache marks.
func (r messagesRequest) signature(n int) string {
	sum := sha256.New()
	for _, turn := range append([]messagesTurn{{Content: r.System}}, r.Messages[:n]...) {
		for _, b := range turn.Content {
			b.CacheControl = nil
			fmt.Fprint(sum, b)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

func (x *exchange) checkMessages(r *messagesRequest) (problem string) {
	if err := x.decode(r); err != nil {
		return err.Error()
	}
	switch {
	case x.header.Get("Anthropic-Version") == "":
		return "anthropic-version: header is required"
	case r.MaxTokens == 0:
		return "max_tokens: Field required"
	case len(x.body) > Context:
		return "prompt is too long: 30000 tokens > 25000 maximum"
	case strings.Count(string(x.body), `"cache_control"`) > 4:
		return "A maximum of 4 blocks with cache_control may be provided."
	}
	var unanswered []string
	for i, turn := range r.Messages {
		asked := unanswered
		unanswered = nil
		for _, b := range turn.Content {
			switch {
			case b.Type == "text" && strings.TrimSpace(b.Text) == "":
				return "text content blocks must contain non-whitespace text"
			case b.Type == "text" && turn.Role == "user":
				x.userSays(b.Text)
			case b.Type == "thinking" && (b.Thinking != thought || b.Signature != r.signature(i)):
				return "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
			case b.Type == "tool_use" && (!toolUseID.MatchString(b.ID) || b.Input == nil):
				return "tool_use.id: String should match pattern, and tool_use.input: Input should be a valid dictionary"
			case b.Type == "tool_use":
				unanswered = append(unanswered, b.ID)
			case b.Type == "tool_result":
				x.results++
				asked = slices.DeleteFunc(asked, func(id string) bool { return id == b.ToolUseID })
			}
		}
		if len(asked) > 0 {
			return "`tool_use` ids were found without `tool_result` blocks immediately after: " + asked[0]
		}
	}
	return ""
}

func (x *exchange) answerMessages(r messagesRequest) {
	usage := object{"input_tokens": inputTokens - 70, "cache_read_input_tokens": 50, "cache_creation_input_tokens": 20, "output_tokens": 1}
	x.event(object{"type": "message_start", "message": object{"role": "assistant", "content": []object{}, "usage": usage}})
	x.keepAlive("event: ping\ndata: {\"type\": \"ping\"}\n\n")
	index := 0
	block := func(start object, deltas ...object) {
		x.event(object{"type": "content_block_start", "index": index, "content_block": start})
		for _, delta := range deltas {
			x.event(object{"type": "content_block_delta", "index": index, "delta": delta})
		}
		x.event(object{"type": "content_block_stop", "index": index})
		index++
	}
	pieces := func(kind, key, text string) []object {
		return []object{{"type": kind, key: halves(text)[0]}, {"type": kind, key: halves(text)[1]}}
	}
	call := func(name, arguments string) {
		block(object{"type": "tool_use", "id": fmt.Sprint("toolu_", index), "name": name, "input": object{}}, pieces("input_json_delta", "partial_json", arguments)...)
	}
	signature := object{"type": "signature_delta", "signature": r.signature(len(r.Messages))}
	block(object{"type": "thinking", "thinking": "", "signature": ""}, append(pieces("thinking_delta", "thinking", thought), signature)...)
	end := object{"stop_reason": "end_turn"}
	switch {
	case x.does("tool"):
		block(object{"type": "text", "text": ""}, object{"type": "text_delta", "text": "\n\n"})
		for _, name := range toolsCalled {
			call(name, "")
		}
		end["stop_reason"] = "tool_use"
	case x.does("cut"):
		call("call_runtime", cutArguments)
		end["stop_reason"] = "max_tokens"
	case x.does("refuse"), x.does("filter"):
		end = object{"stop_reason": "refusal", "stop_details": object{"type": "refusal", "category": "cyber", "explanation": Refusal}}
	case x.does("break"):
		x.event(messagesError("overloaded_error", Cause))
		return
	default:
		block(object{"type": "text", "text": ""}, pieces("text_delta", "text", Answer)...)
	}
	x.event(object{"type": "message_delta", "delta": end, "usage": object{"output_tokens": outputTokens}})
	x.event(object{"type": "message_stop"})
}
