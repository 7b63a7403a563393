package modelserver

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

type chatMessage struct {
	Role    string
	Content json.RawMessage
}

func chatTurns(body []byte) (turns []turn) {
	for _, message := range decode[struct{ Messages []chatMessage }](body).Messages {
		if message.Role == "user" || message.Role == "tool" {
			turns = append(turns, turn{text: textOf(message.Content), fromTool: message.Role == "tool"})
		}
	}
	return turns
}

// fromAider knows aider by how its system prompts start.
func fromAider(r Request) bool {
	messages := decode[struct{ Messages []chatMessage }](r.Body).Messages
	return len(messages) > 0 && strings.HasPrefix(textOf(messages[0].Content), "Act as an expert")
}

// asAiderText spells a script as one answer in aider's diff format. aider has no tools, so no result would move the script on.
func asAiderText(script []step, s step) string {
	blocks := toolbox{ // each call's name is all of its text
		shell: func(command string) toolCall { return toolCall{name: "```bash\n" + command + "\n```\n\n"} },
		write: func(path, text string) toolCall {
			return toolCall{name: path + "\n```\n<<<<<<< SEARCH\n=======\n" + text + "\n>>>>>>> REPLACE\n```\n\n"}
		},
	}
	var text strings.Builder
	for done := 1; s.call != nil; done++ {
		text.WriteString(s.call(blocks).name)
		s = nextStep(script, done)
	}
	return text.String() + s.text
}

func answerChat(w http.ResponseWriter, r Request, s step) {
	if fromAider(r) {
		s = step{text: asAiderText(r.script, s)}
	}
	message, finish := object{"role": "assistant", "content": s.text}, "stop"
	var deltas []object
	if s.call != nil {
		call := s.call(geminiTools()) // Qwen Code kept the tools of Gemini CLI
		function := object{"name": call.name, "arguments": string(call.arguments)}
		message = object{"role": "assistant", "tool_calls": []object{{"index": 0, "id": newID("call"), "type": "function", "function": function}}}
		deltas, finish = []object{message}, "tool_calls"
	} else {
		for _, half := range halves(s.text) {
			deltas = append(deltas, with(message, object{"content": half}))
		}
	}
	usage := object{
		"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens,
		"prompt_tokens_details": object{"cached_tokens": CachedTokens},
	}
	head := object{"id": newID("chatcmpl"), "object": "chat.completion", "created": 1, "model": r.model}
	if !r.stream {
		choice := object{"index": 0, "message": message, "finish_reason": finish}
		sendJSON(w, http.StatusOK, with(head, object{"choices": []object{choice}, "usage": usage}))
		return
	}
	head["object"] = "chat.completion.chunk"
	for _, delta := range deltas {
		sendEvents(w, with(head, object{"choices": []object{{"index": 0, "delta": delta}}}))
	}
	sendEvents(w,
		with(head, object{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": finish}}}),
		with(head, object{"choices": []object{}, "usage": usage}),
	)
	fmt.Fprint(w, "data: [DONE]\n\n")
}
