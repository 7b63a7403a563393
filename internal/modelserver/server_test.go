package modelserver

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

// post sends a conversation in Chat Completions: a prompt, then some tool results.
func post(s *Server, prompt string, toolResults int) *httptest.ResponseRecorder {
	messages := []object{{"role": "user", "content": "<<http 500>>"}, {"role": "user", "content": prompt}}
	for range toolResults {
		messages = append(messages, object{"role": "tool", "content": "ok"})
	}
	return send(s, "/v1/chat/completions", string(encode(object{"messages": messages})))
}

func send(s *Server, path, body string) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	s.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)))
	return recorder
}

func TestDirectives(t *testing.T) {
	const script = `<<say ignored>> <<shell ls>><<write a.txt two words>><<tool mine {"a":1}>>`
	for _, c := range []struct {
		prompt      string
		toolResults int
		want        string
	}{
		{"hello", 0, DefaultReply},
		{`<<say one\ntwo>>`, 0, `"one\ntwo"`},
		{"<<http 429>>", 0, "scripted failure 429"},
		{"<<tool mine {>>", 0, "scripted failure 400"},
		{script, 0, `\"command\":\"ls\"`},
		{script, 1, `\"content\":\"two words\",\"file_path\":\"a.txt\"`},
		{script, 2, `"name":"mine"`},
		{script, 3, DoneReply},
	} {
		if got := post(new(Server), c.prompt, c.toolResults).Body.String(); !strings.Contains(got, c.want) {
			t.Errorf("%s after %d results: got %s, want %s in it", c.prompt, c.toolResults, got, c.want)
		}
	}
}

func TestEachProtocolIsReadAndForcedAlone(t *testing.T) {
	requests := map[Protocol][2]string{
		Anthropic: {"/v1/messages?beta=true", `{"messages":[{"role":"user","content":"P"},{"role":"user","content":[{"type":"tool_result","content":"R"}]}]}`},
		Responses: {"/v1/responses", `{"input":[{"role":"user","content":[{"text":"P"}]},{"type":"function_call_output","output":"R"}]}`},
		Chat:      {"/v1/chat/completions", `{"messages":[{"role":"user","content":"P"},{"role":"tool","content":"R"}]}`},
		Gemini:    {"/v1beta/models/m:generateContent", `{"contents":[{"parts":[{"text":"P"}]},{"parts":[{"functionResponse":{"response":{"output":"R"}}}]}]}`},
	}
	var s Server
	s.Force(Responses, http.StatusUnauthorized)
	for protocol, request := range requests {
		response := send(&s, request[0], request[1])
		if forced := response.Code == http.StatusUnauthorized; forced != (protocol == Responses) || forced == strings.Contains(response.Body.String(), DefaultReply) {
			t.Errorf("%s: %d %s", protocol, response.Code, response.Body)
		}
		kept := s.Requests()
		if last := kept[len(kept)-1]; last.Protocol != protocol || last.Prompt != "P" || !slices.Equal(last.ToolResults, []string{"R"}) {
			t.Errorf("%s: kept %+v", protocol, last)
		}
	}
}
