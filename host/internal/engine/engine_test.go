package engine

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/host/internal/home"
)

func complete(t *testing.T, provider string, handle http.HandlerFunc) (Reply, error) {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	e, err := Open(map[string]home.EngineConfig{provider: {BaseURL: server.URL, APIKey: "secret-key"}}, provider+":m")
	if err != nil {
		t.Fatal(err)
	}
	return e.Complete(t.Context(), Request{Messages: []Message{{Role: User, Content: "go"}}})
}

func responding(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func finishedBy(reason string) string {
	return events(`{"choices":[{"delta":{"content":"fine"},"finish_reason":"`+reason+`"}]}`, "[DONE]")
}

func TestARateLimitIsTriedAgain(t *testing.T) {
	requests := 0
	reply, err := complete(t, "gemini", func(w http.ResponseWriter, _ *http.Request) {
		requests++
		if requests < 3 {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		fmt.Fprint(w, finishedBy("stop"))
	})
	if err != nil || reply.Content != "fine" {
		t.Errorf("%+v, %v", reply, err)
	}
}

func TestAStreamAsServersReallyWriteIt(t *testing.T) {
	for _, body := range []string{
		finishedBy("eos_token"),
		strings.Replace(finishedBy("stop"), `"fine"`, `[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]},{"type":"text","text":"fine"}]`, 1),
		events(`{"choices":[{"delta":{"content":null}}]}`, `{"choices":[{"delta":{"content":[]}}]}`) + finishedBy("stop"),
		strings.ReplaceAll(finishedBy("stop"), "\n", "\r\n"),
		strings.ReplaceAll(finishedBy("stop"), "data: ", "data:"),
		strings.Repeat("\n", 1000) + strings.TrimSuffix(finishedBy("stop"), "\n\n"),
		strings.ReplaceAll(finishedBy("stop"), "\n\n", "\n"),
		strings.TrimSuffix(finishedBy("stop"), "\ndata: [DONE]\n\n"),
		strings.Replace(finishedBy("stop"), `[{`, "[\ndata: {", 1),
		events(`{"choices":[],"prompt_filter_results":[],"error":null}`, "") + finishedBy("stop"),
	} {
		if reply, err := complete(t, "gemini", responding(http.StatusOK, body)); err != nil || reply.Content != "fine" {
			t.Errorf("%q gave %+v, %v", body, reply, err)
		}
	}
}

func TestAFailureNamesItsCauseAndTheNextStep(t *testing.T) {
	half := events(`{"choices":[{"delta":{"content":"hal"}}]}`)
	for _, c := range []struct {
		status     int
		body, want string
		kind       error
	}{
		{401, `{"error":{"message":"bad key secret-key"}}`, "HTTP 401: bad key [redacted]; set engines.gemini.api_key in config.json or GEMINI_API_KEY", nil},
		{404, `no such model`, "HTTP 404: no such model; check the model's name", nil},
		{404, `{"detail":"Not Found"}`, "HTTP 404: Not Found; check base_url", nil},
		{404, `{"error":{"message":"No endpoints found that support tool use."}}`, "a model that can call tools", nil},
		{404, `{"error":{"message":"No endpoints found for m."}}`, "check the model's name", nil},
		{404, `{"error":{"code":"DeploymentNotFound","message":"The API deployment for this resource does not exist."}}`, "check the model's name", nil},
		{403, `{"error":{"code":"model_not_found","message":"Project p does not have access to model m"}}`, "check the model's name", nil},
		{400, `{"error":{"message":"The maximum context length is 8192 tokens (10 of text input, 60000 in the output)."}}`, "lower --max-tokens", ErrTooLong},
		{402, `{"error":{"message":"Insufficient Balance"}}`, "add credit", nil},
		{400, `{"error":{"message":"Unsupported value: 'temperature' does not support 0.2 with this model."}}`, "leave out --temperature", nil},
		{400, `{"error":{"message":"m does not support tools"}}`, "a model that can call tools", nil},
		{400, `{"error":{"message":"Provider returned error","metadata":{"provider_name":"Acme","raw":"{\"error\":{\"message\":\"no seats\"}}"}}}`, "(Acme: no seats)", nil},
		{400, `{"error":{"message":"Provider returned error","metadata":{"raw":{"message":"prompt is too long"}}}}`, "too long for the model's context", ErrTooLong},
		{400, `[{"error":{"message":"The input token count (2000000) exceeds the maximum number of tokens allowed (1048576)."}}]`, "too long", ErrTooLong},
		{400, `{"error":{"message":"the request exceeds the available context size, try increasing it"}}`, "too long", ErrTooLong},
		{413, `<html>Request Entity Too Large</html>`, "too long", ErrTooLong},
		{400, `{"error":{"message":"The response was filtered","code":"content_filter"}}`, "refused: HTTP 400: The response was filtered", ErrBlocked},
		{400, `{"error":{"message":"Your input was flagged"}}`, "start a new conversation", ErrBlocked},
		{200, half, "broke off", nil},
		{200, half + `data: {"choices":[{"del`, "broke off", nil},
		{200, "<html>Sign in to this network</html>", "is not a Chat Completions stream", nil},
		{200, `{"error":"Unexpected endpoint"}`, "failed: Unexpected endpoint;", nil},
		{200, half + events(`{"error":"overloaded"}`), "failed: overloaded;", nil},
		{200, half + `data: {"error":{"message":"overloaded"}}`, "failed: overloaded;", nil},
		{200, half + "error: {\"error\":{\"message\":\"overloaded\"}}\n\n", "failed: overloaded;", nil},
		{200, half + "event: error\ndata: overloaded\n\n", "failed: overloaded;", nil},
		{200, half + events(`{"choices":[{"error":{"message":"overloaded"},"finish_reason":"error"}]}`), "failed: overloaded;", nil},
		{200, half + events("upstream timed out"), "cannot read: upstream timed out", nil},
		{200, finishedBy("error"), `ended the answer with "error"`, nil},
		{200, finishedBy("insufficient_system_resource"), "insufficient_system_resource", nil},
		{200, finishedBy("content_filter: PROHIBITED_CONTENT"), "refused: the provider's content filter", nil},
		{200, strings.Repeat(events(`{"choices":[{"delta":{"content":"`+strings.Repeat("a", 1<<20)+`"}}]}`), 17), "over the limit of 16 MiB", nil},
	} {
		_, err := complete(t, "gemini", responding(c.status, c.body))
		if err == nil || !strings.Contains(err.Error(), c.want) || !errors.Is(errors.Unwrap(err), c.kind) {
			t.Errorf("%.200s gave %v", c.body, err)
		}
	}
}

// onlyChat is a server that answers a request for any other API with other.
func onlyChat(chat, other http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", "0")
		if strings.HasSuffix(r.URL.Path, "/chat/completions") {
			chat(w, r)
			return
		}
		other(w, r)
	}
}

func TestAServerThatHasOnlyChatCompletionsUnderAProvidersName(t *testing.T) {
	const advice = `set engines.openai.api in config.json to "chat"`
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{200, `{"error":"Unexpected endpoint or method. (POST /v1/responses)"}`, "fine"},
		{500, `{"error":{"message":"not implemented"}}`, "fine"},
		{200, `<html>Welcome</html>`, advice},
		{400, `{"error":{"message":"unknown path"}}`, advice},
		{403, `{"error":{"message":"route not allowed"}}`, advice},
	} {
		reply, err := complete(t, "openai", onlyChat(responding(http.StatusOK, finishedBy("stop")), responding(c.status, c.body)))
		if got := fmt.Sprint(reply.Content, err); !strings.Contains(got, c.want) {
			t.Errorf("%s gave %s", c.body, got)
		}
	}
}

func TestAGatewayThatAsksForResponsesAndLacksThem(t *testing.T) {
	asks := responding(http.StatusBadRequest, `{"error":{"message":"To use function tools, use /v1/responses"}}`)
	for _, provider := range []string{"gateway", "openai"} {
		_, err := complete(t, provider, onlyChat(asks, http.NotFound))
		if err == nil || !strings.Contains(err.Error(), "To use function tools") || !strings.Contains(err.Error(), "on a server that offers that API") {
			t.Errorf("%s gave %v", provider, err)
		}
	}
}

func TestCallsWithNoUsableArguments(t *testing.T) {
	for _, c := range []struct {
		arguments, finish string
		broken            bool
	}{
		{``, "tool_calls", false}, {`null`, "tool_calls", false}, {`{}`, "length", false},
		{``, "length", true}, {`[1]`, "tool_calls", true}, {`{\"a\":`, "tool_calls", true},
	} {
		body := events(`{"choices":[{"delta":{"tool_calls":[{"function":{"name":"t","arguments":"` + c.arguments + `"}}]},"finish_reason":"` + c.finish + `"}]}`)
		reply, err := complete(t, "gemini", responding(http.StatusOK, body))
		if err != nil {
			t.Fatal(err)
		}
		if call := reply.ToolCalls[0]; call.Broken != c.broken || call.Arguments != "{}" || call.ID == "" {
			t.Errorf("%+v gave %+v", c, call)
		}
	}
}

func TestMessagesHasItsKeyInOneHeader(t *testing.T) {
	answer := events(`{"type":"message_start","message":{}}`, `{"type":"content_block_start","content_block":{"type":"text","text":""}}`,
		`{"type":"content_block_delta","delta":{"type":"text_delta","text":"fine"}}`,
		`{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`, `{"type":"message_stop"}`)
	for header, want := range map[string]string{"X-Api-Key": "fine<nil>", "Authorization": "fine<nil>", "Neither": "refused as secret"} {
		reply, err := complete(t, "anthropic", func(w http.ResponseWriter, r *http.Request) {
			key, token := r.Header.Get("X-Api-Key"), r.Header.Get("Authorization")
			if key != "" && token != "" || r.Header.Get(header) == "" {
				responding(http.StatusUnauthorized, `{"error":{"message":"refused as `+(key + token)[:6]+`"}}`)(w, r)
				return
			}
			fmt.Fprint(w, answer)
		})
		if got := fmt.Sprint(reply.Content, err); !strings.Contains(got, want) {
			t.Errorf("a server that takes %s gave %s", header, got)
		}
	}
}

func TestARedirectTakesNoKeyToAnotherServer(t *testing.T) {
	keys := make(chan string, 1)
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { keys <- r.Header.Get("X-Api-Key") }))
	defer other.Close()
	_, _ = complete(t, "anthropic", http.RedirectHandler(other.URL, http.StatusTemporaryRedirect).ServeHTTP)
	if key := <-keys; key != "" {
		t.Errorf("it got %s", key)
	}
}

func addressOf(engines map[string]home.EngineConfig, name string) string {
	e, err := Open(engines, name)
	if err != nil {
		return err.Error()
	}
	return e.Name() + " " + protocols[e.dialect.api].address(e.base).String()
}

func TestOpen(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "key")
	t.Setenv("OPENAI_API_KEY", "key")
	t.Setenv("GROQ_API_KEY", "")
	engines := map[string]home.EngineConfig{
		"Local":   {BaseURL: "http://localhost:1/v1/"},
		"gateway": {BaseURL: "https://gateway.test/anthropic", API: "messages"},
		"azure":   {BaseURL: "https://azure.test/openai/v1?api-version=preview", API: "responses"},
		"bare":    {BaseURL: "localhost:8080"},
	}
	for name, want := range map[string]string{
		"claude-x":  "anthropic:claude-x https://api.anthropic.com/v1/messages",
		"gpt-x":     "openai:gpt-x https://api.openai.com/v1/responses",
		"local:m":   "local:m http://localhost:1/v1/chat/completions",
		"gateway:m": "https://gateway.test/anthropic/v1/messages",
		"azure:m":   "https://azure.test/openai/v1/responses?api-version=preview",
		"bare:m":    "engines.bare.base_url in config.json is not an http or https address",
		"groq:m":    "needs an API key",
		"nope:m":    "with one of anthropic",
		"llama":     "write provider:model",
	} {
		if got := addressOf(engines, name); !strings.Contains(got, want) {
			t.Errorf("%s gave %s", name, got)
		}
	}
}

func TestOllamaHostIsReadAsOllamaReadsIt(t *testing.T) {
	for variable, want := range map[string]string{
		"":                        "http://127.0.0.1:11434",
		"box":                     "http://box:11434",
		":1234":                   "http://127.0.0.1:1234",
		"0.0.0.0":                 "http://127.0.0.1:11434",
		"[::1]":                   "http://[::1]:11434",
		"::1":                     "http://[::1]:11434",
		"[::]:1234":               "http://[::1]:1234",
		"box:99999":               "http://box:11434",
		"box/ollama":              "http://box:11434/ollama",
		"http://box":              "http://box:80",
		"https://box/ollama/":     "https://box:443/ollama",
		"http://box:11434/v1":     "http://box:11434",
		"http://me:pw@box:1":      "http://me:pw@box:1",
		"ollama.com":              "https://ollama.com:443",
		` "box:1234" `:            "http://box:1234",
		`' http://[::1]:1234/a '`: "http://[::1]:1234/a",
	} {
		t.Setenv("OLLAMA_HOST", variable)
		if got := addressOf(nil, "ollama:llama3.2:3b"); got != "ollama:llama3.2:3b "+want+"/api/chat" {
			t.Errorf("%q gave %s", variable, got)
		}
	}
}
