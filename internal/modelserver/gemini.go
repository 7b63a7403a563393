package modelserver

import (
	"encoding/json"
	"net/http"
	"strings"
)

func geminiTurns(body []byte) (turns []turn) {
	type content struct {
		Role  string
		Parts json.RawMessage
	}
	for _, c := range decode[struct{ Contents []content }](body).Contents {
		var results []turn
		for _, part := range decode[[]struct{ FunctionResponse *struct{ Response any } }](c.Parts) {
			if result := part.FunctionResponse; result != nil {
				results = append(results, turn{text: strings.Join(stringsIn(result.Response), "\n"), fromTool: true})
			}
		}
		if results == nil && c.Role != "model" {
			turns = append(turns, turn{text: textOf(c.Parts)})
		}
		turns = append(turns, results...)
	}
	return turns
}

func geminiTools() toolbox { return plainTools("run_shell_command", "write_file", "file_path") }

func answerGemini(w http.ResponseWriter, r Request, s step) {
	stream := strings.HasSuffix(r.Path, ":streamGenerateContent")
	last := object{"text": s.text}
	if s.call != nil {
		call := s.call(geminiTools())
		last = object{"functionCall": object{"name": call.name, "args": call.arguments}}
	} else if stream {
		pieces := halves(s.text)
		sendEvents(w, object{"candidates": []object{geminiCandidate(object{"text": pieces[0]})}})
		last = object{"text": pieces[1]}
	}
	response := object{
		"candidates": []object{with(geminiCandidate(last), object{"finishReason": "STOP"})},
		"usageMetadata": object{
			"promptTokenCount": InputTokens, "cachedContentTokenCount": CachedTokens,
			"candidatesTokenCount": OutputTokens, "totalTokenCount": InputTokens + OutputTokens,
		},
	}
	if stream {
		sendEvents(w, response)
	} else {
		sendJSON(w, http.StatusOK, response)
	}
}

func geminiCandidate(part object) object {
	return object{"index": 0, "content": object{"role": "model", "parts": []object{part}}}
}
