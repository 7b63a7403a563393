package engine

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/host/internal/home"
)

func serving(t *testing.T, handle func(w http.ResponseWriter, body string)) *Engine {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		handle(w, string(body))
	}))
	t.Cleanup(server.Close)
	e, err := Open(map[string]home.EngineConfig{"gemini": {BaseURL: server.URL, APIKey: "secret-key"}}, "gemini:m")
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func complete(t *testing.T, e *Engine, messages ...Message) (Reply, error) {
	return e.Complete(t.Context(), messages, nil, Tuning{}, func(string) {})
}

const answer = `data: {"choices":[{"delta":{"content":"fine"},"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n"

func TestExtraContentGoesBackUnchanged(t *testing.T) {
	const extra = `"extra_content":{"google":{"thought_signature":"c2ln+/=="}}`
	e := serving(t, func(w http.ResponseWriter, body string) {
		switch {
		case !strings.Contains(body, `"tool_calls"`): // two calls with one index, as Gemini sends them
			fmt.Fprintf(w, `data: {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a",%s,"function":{"name":"one","arguments":"{\"x\":"}}]}}]}`+"\n\n", extra)
			fmt.Fprint(w, `data: {"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"1}"}},{"index":0,"id":"b","function":{"name":"two"}}]},"finish_reason":"stop"}]}`+"\n\n")
		case strings.Count(body, "extra_content") == 1 && strings.Contains(body, extra):
			fmt.Fprint(w, answer)
		default:
			http.Error(w, `[{"error":{"message":"missing a thought_signature"}}]`, http.StatusBadRequest)
		}
	})
	question := Message{Role: User, Content: "go"}
	first, err := complete(t, e, question)
	if err != nil || len(first.ToolCalls) != 2 || first.ToolCalls[0].Arguments != `{"x":1}` || first.ToolCalls[1].Arguments != "{}" {
		t.Fatalf("%+v, %v", first, err)
	}
	if second, err := complete(t, e, question, first.Message, Message{Role: ToolRole, ToolCallID: "a", Content: "1"}); err != nil || second.Content != "fine" {
		t.Errorf("%+v, %v", second, err)
	}
}

func TestARateLimitIsTriedAgain(t *testing.T) {
	requests := 0
	e := serving(t, func(w http.ResponseWriter, _ string) {
		if requests++; requests < 3 {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		fmt.Fprint(w, answer)
	})
	if reply, err := complete(t, e); err != nil || reply.Content != "fine" {
		t.Errorf("%+v, %v", reply, err)
	}
}

func TestAFailureSaysWhatToDoAndKeepsTheKey(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{401, `{"error":{"message":"bad key secret-key"}}`, "HTTP 401: bad key [redacted]; set GEMINI_API_KEY"},
		{404, `no such model`, "HTTP 404: no such model; check the model's name"},
		{200, `data: {"choices":[{"delta":{"content":"hal"}}]}` + "\n\n", "broke off"},
		{200, `data: {"error":{"message":"overloaded"}}` + "\n\n", "overloaded"},
	} {
		e := serving(t, func(w http.ResponseWriter, _ string) {
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})
		if _, err := complete(t, e); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave %v", c.body, err)
		}
	}
}

func TestOpen(t *testing.T) {
	t.Setenv("OLLAMA_HOST", "box")
	t.Setenv("ANTHROPIC_API_KEY", "key")
	t.Setenv("GROQ_API_KEY", "")
	engines := map[string]home.EngineConfig{"Local": {BaseURL: "http://localhost:1/v1/"}}
	for name, want := range map[string]string{
		"ollama:llama3.2:3b": "ollama:llama3.2:3b http://box:11434/v1", "claude-x": "anthropic:claude-x https://api.anthropic.com/v1",
		"local:m": "local:m http://localhost:1/v1", "groq:m": "needs an API key", "nope:m": "with one of anthropic", "llama": "write provider:model",
	} {
		e, err := Open(engines, name)
		got := fmt.Sprint(err)
		if err == nil {
			got = e.Name() + " " + e.config.BaseURL
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gave %s", name, got)
		}
	}
}
