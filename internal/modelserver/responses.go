package modelserver

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

func responsesTurns(body []byte) (turns []turn) {
	input := decode[struct{ Input json.RawMessage }](body).Input
	if text := decode[string](input); text != "" {
		return []turn{{text: text}}
	}
	type item struct {
		Type, Role      string
		Content, Output json.RawMessage
	}
	for _, it := range decode[[]item](input) {
		if strings.HasSuffix(it.Type, "_call_output") {
			turns = append(turns, turn{text: textOf(it.Output), fromTool: true})
		} else if it.Role == "user" {
			turns = append(turns, turn{text: textOf(it.Content)})
		}
	}
	return turns
}

func codexTools() toolbox {
	shell := func(command string) toolCall { return toolCall{"exec_command", encode(object{"cmd": command})} }
	return toolbox{
		shell: shell,
		// Codex takes this command for a call of its patch tool, whichever model is in use.
		write: func(path, text string) toolCall {
			return shell(fmt.Sprintf("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: %s\n+%s\n*** End Patch\nEOF\n",
				path, strings.ReplaceAll(text, "\n", "\n+")))
		},
	}
}

func answerResponses(w http.ResponseWriter, r Request, s step) {
	item := object{
		"type": "message", "id": newID("msg"), "role": "assistant", "status": "completed",
		"content": []object{{"type": "output_text", "text": s.text, "annotations": []object{}}},
	}
	emptyItem := with(item, object{"content": []object{}})
	delta := object{"type": "response.output_text.delta", "content_index": 0, "delta": s.text}
	if s.call != nil {
		call := s.call(codexTools())
		item = object{
			"type": "function_call", "id": newID("fc"), "call_id": newID("call"), "status": "completed",
			"name": call.name, "arguments": string(call.arguments),
		}
		if namespace, name, found := strings.Cut(call.name, "."); found {
			item["namespace"], item["name"] = namespace, name
		}
		emptyItem = with(item, object{"arguments": ""})
		delta = object{"type": "response.function_call_arguments.delta", "delta": string(call.arguments)}
	}
	started := object{"id": newID("resp"), "object": "response", "created_at": 1, "model": r.model, "status": "in_progress", "output": []object{}}
	finished := with(started, object{"status": "completed", "output": []object{item}, "usage": object{
		"input_tokens": InputTokens, "input_tokens_details": object{"cached_tokens": CachedTokens},
		"output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens,
	}})
	if !r.stream {
		sendJSON(w, http.StatusOK, finished)
		return
	}
	sendEvents(w,
		object{"type": "response.created", "response": started},
		object{"type": "response.output_item.added", "output_index": 0, "item": emptyItem},
		with(delta, object{"item_id": item["id"], "output_index": 0}),
		object{"type": "response.output_item.done", "output_index": 0, "item": item},
		object{"type": "response.completed", "response": finished},
	)
}
