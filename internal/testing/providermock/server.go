// Package providermock stands in for the services that the super-agent calls, for tests. Unlike modelserver, which takes anything,
// each one refuses what the real service is documented or reported to refuse, in its words.
//
// The first part of a path picks the service, and the last word of the newest user message what the model does:
//
//	tool     reason, call list_projects and list_runtimes, and then answer
//	cut      run into the limit on tokens in the middle of a call, and then answer
//	slow     send 500 keep-alives first
//	break    fail in the middle of the answer
//	filter   be stopped by a content filter in the middle of the answer
//	refuse   refuse
//
// Anything else gets [Answer].
package providermock

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
)

// What the models say.
const (
	Answer  = "All done."
	Refusal = "I cannot help with that."
	// Cause is in the error that breaks an answer.
	Cause = "the cluster is overloaded"
)

// Key is the API key of every service.
const Key = "sk-mock-0123456789"

// Context is how many bytes a request may have.
const Context = 120_000

const (
	thought      = "First I will look around."
	cutArguments = `{"runtime": "script", "prompt": "touch pla`
	inputTokens  = 100
	outputTokens = 10
)

var toolsCalled = []string{"list_projects", "list_runtimes"}

type object = map[string]any

// Request is what a client sent.
type Request struct{ Path, Body string }

// Server is an http.Handler. Its zero value is ready to use.
type Server struct {
	mu       sync.Mutex
	requests []Request
}

// Requests returns those so far, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]Request{}, s.requests...)
}

// exchange is one request and its response.
type exchange struct {
	http.ResponseWriter
	service string
	header  http.Header
	body    []byte
	// order is the last word of the newest user message, and results counts the tool results since then.
	order   string
	results int
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // half of one is refused as JSON
	s.mu.Lock()
	s.requests = append(s.requests, Request{Path: r.URL.Path, Body: string(body)})
	s.mu.Unlock()
	service, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	x := &exchange{ResponseWriter: w, service: service, header: r.Header, body: body}
	switch r.URL.Path {
	case "/openai/v1/responses", "/azure/v1/responses":
		x.responses()
	case "/anthropic/v1/messages":
		x.messages()
	case "/ollama/api/chat":
		x.ollama()
	case "/openai/v1/chat/completions", "/azure/v1/chat/completions", "/openrouter/v1/chat/completions",
		"/deepseek/v1/chat/completions", "/gemini/v1/chat/completions", "/groq/v1/chat/completions":
		x.chat()
	default:
		http.NotFound(w, r)
	}
}

// decode refuses a request with a key that the service does not know.
func (x *exchange) decode(into any) error {
	decoder := json.NewDecoder(strings.NewReader(string(x.body)))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func (x *exchange) userSays(text string) {
	x.order = text[strings.LastIndexAny(text, " \n")+1:]
	x.results = 0
}

// does tells whether the model is to carry out this order now.
func (x *exchange) does(order string) bool { return x.order == order && x.results == 0 }

func (x *exchange) fail(status int, body any) {
	x.Header().Set("Content-Type", "application/json")
	x.WriteHeader(status)
	fmt.Fprint(x, encode(body))
}

// event sends a server-sent event, with its type as its name if it has one.
func (x *exchange) event(data object) {
	x.Header().Set("Content-Type", "text/event-stream")
	if name, found := data["type"]; found {
		fmt.Fprintf(x, "event: %s\n", name)
	}
	fmt.Fprintf(x, "data: %s\n\n", encode(data))
}

func (x *exchange) keepAlive(line string) {
	if x.does("slow") {
		fmt.Fprint(x, strings.Repeat(line, 500))
	}
}

func encode(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // only what was JSON before, and this package's own literals
	}
	return string(data)
}

func halves(text string) []string { return []string{text[:len(text)/2], text[len(text)/2:]} }

func isObject(text string) bool {
	var value object
	return json.Unmarshal([]byte(text), &value) == nil && value != nil
}
