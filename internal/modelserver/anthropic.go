package modelserver

import (
	"encoding/json"
	"net/http"
)

func anthropicTurns(body []byte) (turns []turn) {
	type block struct {
		Type    string
		Content json.RawMessage
	}
	for _, message := range decode[struct{ Messages []chatMessage }](body).Messages {
		if message.Role != "user" {
			continue
		}
		var results []turn
		for _, b := range decode[[]block](message.Content) {
			if b.Type == "tool_result" {
				results = append(results, turn{text: textOf(b.Content), fromTool: true})
			}
		}
		if results == nil {
			turns = append(turns, turn{text: textOf(message.Content)})
		}
		turns = append(turns, results...)
	}
	return turns
}

func anthropicTools(r Request) toolbox {
	if r.offers("read") { // OpenCode; Claude Code's tools have capitals
		return plainTools("bash", "write", "filePath")
	}
	return plainTools("Bash", "Write", "file_path")
}

func answerAnthropic(w http.ResponseWriter, r Request, s step) {
	block, emptyBlock := object{"type": "text", "text": s.text}, object{"type": "text", "text": ""}
	delta, stop := object{"type": "text_delta", "text": s.text}, "end_turn"
	if s.call != nil {
		call := s.call(anthropicTools(r))
		block = object{"type": "tool_use", "id": newID("toolu"), "name": call.name, "input": call.arguments}
		emptyBlock = with(block, object{"input": object{}})
		delta, stop = object{"type": "input_json_delta", "partial_json": string(call.arguments)}, "tool_use"
	}
	usage := object{"input_tokens": InputTokens - CachedTokens, "cache_read_input_tokens": CachedTokens, "output_tokens": OutputTokens}
	message := object{"id": newID("msg"), "type": "message", "role": "assistant", "model": r.model, "content": []object{}, "usage": usage}
	if !r.stream {
		sendJSON(w, http.StatusOK, with(message, object{"content": []object{block}, "stop_reason": stop}))
		return
	}
	sendEvents(w,
		object{"type": "message_start", "message": message},
		object{"type": "content_block_start", "index": 0, "content_block": emptyBlock},
		object{"type": "content_block_delta", "index": 0, "delta": delta},
		object{"type": "content_block_stop", "index": 0},
		object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		object{"type": "message_stop"},
	)
}
