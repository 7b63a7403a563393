// Package modelserver is a scripted stand-in for the model services that coding CLIs talk to, for `apx doctor` and for tests.
//
// The last directive in the newest user message decides the answer:
//
//	<<say TEXT>>         answer TEXT, where \n is a line break
//	<<shell CMD>>        call the CLI's shell tool
//	<<write PATH TEXT>>  call the CLI's file tool
//	<<tool NAME JSON>>   call any tool; NAME may be NAMESPACE.NAME for OpenAI Responses
//	<<http CODE>>        fail with that status
//	<<hang>>             answer nothing until the client leaves
//
// Tools are called even if the request does not offer them. Directives that touch, with nothing
// between them, are one script: each tool result moves on to the next. After a script's last tool
// call the answer is [DoneReply]; with no directive it is [DefaultReply].
//
// Under the prefix /brief-waits, a 429 asks the client to wait only a second.
package modelserver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/sdk"
)

// Protocol names a model API.
type Protocol string

// The protocols that the server speaks.
const (
	Anthropic Protocol = "anthropic"
	Responses Protocol = "responses"
	Chat      Protocol = "chat"
	Gemini    Protocol = "gemini"
)

// Every answer reports this usage. InputTokens includes CachedTokens.
const (
	InputTokens  = 120
	CachedTokens = 40
	OutputTokens = 15
)

// Server is an http.Handler. Its zero value is ready to use.
type Server struct {
	mu       sync.Mutex
	requests []Request
	forced   map[Protocol]int
	// forcedAll is for the protocols that have no status of their own in forced.
	forcedAll int
	answers   []sdk.Answer
	rewrite   func(string) string
}

// Requests returns the requests for an answer so far, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Force makes every request in one protocol fail with status. Status 0 undoes that.
func (s *Server) Force(protocol Protocol, status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.forced == nil {
		s.forced = map[Protocol]int{}
	}
	s.forced[protocol] = status
}

// ForceAll is Force for every protocol.
func (s *Server) ForceAll(status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forcedAll = status
}

// Script gives these answers to every prompt, as if it had them as directives. With none, directives count again.
func (s *Server) Script(answers ...sdk.Answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers = answers
}

// Rewrite passes each later prompt through rewrite before its directives are read.
func (s *Server) Rewrite(rewrite func(prompt string) string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rewrite = rewrite
}

func (s *Server) script(prompt string) []step {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.answers) > 0 {
		return stepsOf(s.answers)
	}
	if s.rewrite != nil {
		prompt = s.rewrite(prompt)
	}
	return parseScript(prompt)
}

// dialect is one protocol's way to read a request and write an answer.
type dialect struct {
	protocol Protocol
	turns    func(body []byte) []turn
	answer   func(w http.ResponseWriter, r Request, s step)
}

func dialectOf(path string) (dialect, bool) {
	switch {
	case strings.HasSuffix(path, "/messages"):
		return dialect{Anthropic, anthropicTurns, answerAnthropic}, true
	case strings.HasSuffix(path, "/responses"):
		return dialect{Responses, responsesTurns, answerResponses}, true
	case strings.HasSuffix(path, "/chat/completions"):
		return dialect{Chat, chatTurns, answerChat}, true
	case strings.HasSuffix(path, ":generateContent"), strings.HasSuffix(path, ":streamGenerateContent"):
		return dialect{Gemini, geminiTurns, answerGemini}, true
	}
	return dialect{}, false
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "/count_tokens") || strings.HasSuffix(r.URL.Path, ":countTokens") {
		sendJSON(w, http.StatusOK, object{"input_tokens": InputTokens, "totalTokens": InputTokens})
		return
	}
	d, known := dialectOf(r.URL.Path)
	if !known || r.Method != http.MethodPost {
		sendError(w, http.StatusNotFound)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil || !json.Valid(body) {
		sendError(w, http.StatusBadRequest)
		return
	}
	request := newRequest(d, r, body)
	request.script = s.script(request.Prompt)
	next := nextStep(request.script, len(request.ToolResults))
	if status := s.record(request); status != 0 {
		next = step{status: status}
	}
	switch {
	case next.hang:
		<-r.Context().Done()
	case next.status != 0:
		if next.status == http.StatusTooManyRequests && strings.HasPrefix(r.URL.Path, "/brief-waits/") {
			w.Header().Set("Retry-After", "1")
		}
		sendError(w, next.status)
	default:
		d.answer(w, request, next)
	}
}

// record keeps the request, and returns the status that is forced on it.
func (s *Server) record(r Request) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r)
	return cmp.Or(s.forced[r.Protocol], s.forcedAll)
}

type object = map[string]any

// sendError uses a shape that the clients of all four protocols can read.
func sendError(w http.ResponseWriter, status int) {
	detail := object{"type": "api_error", "code": status, "message": fmt.Sprintf("scripted failure %d", status)}
	sendJSON(w, status, object{"type": "error", "error": detail})
}

func sendJSON(w http.ResponseWriter, status int, value object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(value))
}

// sendEvents writes server-sent events, each named by its "type" if it has one.
func sendEvents(w http.ResponseWriter, events ...object) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		if name, ok := event["type"]; ok {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", encode(event))
	}
}

func encode(value object) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // only this package's own literals come here
	}
	return data
}

// with returns a copy of base that also has the changes.
func with(base, changes object) object {
	merged := maps.Clone(base)
	maps.Copy(merged, changes)
	return merged
}
