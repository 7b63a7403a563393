package engine

// Ollama's own API. Its copy of Chat Completions cannot ask for a context, and drops what does not fit in silence.

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

// ollamaContext is the least context that apx asks for, in tokens. On most machines Ollama's own default is 4,096.
const ollamaContext = 32768

// ollamaVariable reads a variable as Ollama does, which allows for quotes that a shell or a service file has left in.
func ollamaVariable(name string) string {
	return strings.TrimSpace(strings.Trim(strings.TrimSpace(os.Getenv(name)), `"'`))
}

// ollamaURL takes an address by Ollama's rules for OLLAMA_HOST, and returns the base of its Chat Completions.
func ollamaURL(address string) string {
	if address == "ollama.com" {
		address = "https://ollama.com"
	}
	scheme, rest, hasScheme := strings.Cut(address, "://")
	if !hasScheme {
		scheme = "http"
		rest = address
	}
	defaultPort := "11434"
	if hasScheme {
		defaultPort = map[string]string{"http": "80", "https": "443"}[strings.ToLower(scheme)]
	}
	authority, path, _ := strings.Cut(rest, "/")
	login := authority[:strings.LastIndex(authority, "@")+1]
	authority = strings.TrimPrefix(authority, login)
	host, port, err := net.SplitHostPort(authority)
	if err != nil {
		host = strings.Trim(authority, "[]")
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		port = defaultPort
	}
	switch host { // these are where the server listens, and no address to call
	case "", "0.0.0.0":
		host = "127.0.0.1"
	case "::":
		host = "::1"
	}
	path = strings.TrimSuffix(strings.TrimRight("/"+path, "/"), "/v1")
	return scheme + "://" + login + net.JoinHostPort(host, port) + path + "/v1"
}

func ollamaAddress(base *url.URL) *url.URL { return withoutVersion(base).JoinPath("api/chat") }

func (e *Engine) ollamaBody(request Request) object {
	messages := []object{{"role": "system", "content": request.System}}
	toolNames := map[string]string{}
	for _, m := range request.Messages {
		message := object{"role": m.Role, "content": m.Content, "thinking": m.verbatim.ollamaThinking}
		var calls []object
		for _, call := range m.ToolCalls {
			toolNames[call.ID] = call.Name
			calls = append(calls, object{"id": call.ID, "function": object{"name": call.Name, "arguments": call.sendableArguments()}})
		}
		if calls != nil {
			message["tool_calls"] = calls
		}
		if m.Role == ToolRole {
			message["tool_call_id"] = m.ToolCallID
			message["tool_name"] = toolNames[m.ToolCallID]
		}
		messages = append(messages, message)
	}
	options := object{"num_ctx": cmp.Or(e.config.ContextTokens, contextFor(request))}
	e.tune(options, request.Tuning, "num_predict")
	body := object{"model": e.model, "messages": messages, "stream": true, "truncate": false, "options": options}
	if len(request.Tools) > 0 {
		body["tools"] = chatTools(request.Tools)
	}
	return body
}

// contextFor grows only for the present turn, and by doubling, because a context takes memory and each change reloads the model.
// Ollama lowers it to what the model was trained for.
func contextFor(request Request) int {
	const (
		bytesPerToken  = 3
		toolsAndAnswer = 4096
	)
	size := len(request.System)
	for _, m := range slices.Backward(request.Messages) {
		size += len(m.Content)
		if m.Role == User {
			break
		}
	}
	tokens := ollamaContext
	for tokens < size/bytesPerToken+toolsAndAnswer {
		tokens *= 2
	}
	return tokens
}

type ollamaChunk struct {
	Message struct {
		Content, Thinking string
		ToolCalls         []struct {
			ID       string
			Function struct {
				Name      string
				Arguments json.RawMessage
			}
		} `json:"tool_calls"`
	}
	Done         bool
	DoneReason   string `json:"done_reason"`
	InputTokens  int    `json:"prompt_eval_count"`
	OutputTokens int    `json:"eval_count"`
}

func readOllama(stream io.Reader, a *answer) error {
	var thinking strings.Builder
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, 2*sdk.MaxReply)
	for !a.finished && lines.Scan() {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		var chunk ollamaChunk
		if err := decodeEvent(lines.Bytes(), &chunk); err != nil {
			return err
		}
		a.add(&thinking, chunk.Message.Thinking)
		chunk.addTo(a)
		if a.isTooBig() {
			return errTooBig
		}
	}
	if a.finished {
		a.message.verbatim.ollamaThinking = thinking.String()
		return nil
	}
	return lines.Err()
}

func (chunk ollamaChunk) addTo(a *answer) {
	for _, call := range chunk.Message.ToolCalls {
		a.add(&a.startCall(call.ID, call.Function.Name).arguments, string(call.Function.Arguments))
	}
	a.finished = chunk.Done
	a.cut = chunk.DoneReason == "length"
	a.usage = Usage{InputTokens: chunk.InputTokens, OutputTokens: chunk.OutputTokens}
	a.addText(chunk.Message.Content)
}
