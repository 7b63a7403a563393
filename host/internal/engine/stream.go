package engine

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

// assembly joins the chunks of one answer. It reads them itself, because the library's types drop extra_content.
type assembly struct {
	text   strings.Builder
	calls  []*partialCall
	usage  Usage
	finish string
	size   int
}

type partialCall struct {
	ToolCall
	index     int
	arguments strings.Builder
}

type callDelta struct {
	Index    int
	ID       string
	Function struct{ Name, Arguments string }
	Extra    json.RawMessage `json:"extra_content"`
}

func (a *assembly) add(data []byte, onText func(string)) error {
	var chunk struct {
		Choices []struct {
			Delta struct {
				Content   string
				ToolCalls []callDelta `json:"tool_calls"`
			}
			FinishReason string `json:"finish_reason"`
		}
		Usage *struct {
			PromptTokens     int `json:"prompt_tokens"`
			CompletionTokens int `json:"completion_tokens"`
		}
		Error *struct{ Message string }
	}
	if err := json.Unmarshal(data, &chunk); err != nil {
		return err
	}
	if chunk.Error != nil {
		return errors.New(chunk.Error.Message)
	}
	if chunk.Usage != nil {
		a.usage = Usage{chunk.Usage.PromptTokens, chunk.Usage.CompletionTokens}
	}
	for _, choice := range chunk.Choices {
		a.finish = cmp.Or(choice.FinishReason, a.finish)
		if text := choice.Delta.Content; text != "" {
			a.size += len(text)
			a.text.WriteString(text)
			onText(text)
		}
		for _, delta := range choice.Delta.ToolCalls {
			a.size += len(delta.Function.Arguments) + len(delta.ID)
			a.addCall(delta)
		}
	}
	if a.size > sdk.MaxReply {
		return errors.New("the answer is over the limit of 16 MiB")
	}
	return nil
}

// addCall goes by id as well as by index, because Gemini gives every call the index 0.
func (a *assembly) addCall(delta callDelta) {
	var call *partialCall
	for _, earlier := range slices.Backward(a.calls) {
		if earlier.index == delta.Index {
			call = earlier
			break
		}
	}
	if call == nil || delta.ID != "" && delta.ID != call.ID || delta.ID == "" && delta.Function.Name != "" && json.Valid([]byte(call.arguments.String())) {
		call = &partialCall{ToolCall: ToolCall{ID: delta.ID}, index: delta.Index}
		a.calls = append(a.calls, call)
	}
	call.Name = cmp.Or(call.Name, delta.Function.Name)
	call.arguments.WriteString(delta.Function.Arguments)
	if len(delta.Extra) > 0 && string(delta.Extra) != "null" {
		call.Extra = delta.Extra
	}
}

func (a *assembly) reply() Reply {
	reply := Reply{Message: Message{Role: Assistant, Content: a.text.String()}, Usage: a.usage, Cut: a.finish == "length"}
	for _, call := range a.calls {
		call.ID, call.Arguments = cmp.Or(call.ID, "call_"+rand.Text()), cmp.Or(call.arguments.String(), "{}")
		reply.ToolCalls = append(reply.ToolCalls, call.ToolCall)
	}
	return reply
}
