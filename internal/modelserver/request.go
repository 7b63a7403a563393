package modelserver

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// Request is what a client sent.
type Request struct {
	Protocol Protocol
	Path     string
	Header   http.Header
	Body     []byte
	// Prompt is the newest user message, and ToolResults has the tools' answers since then.
	Prompt      string
	ToolResults []string

	model  string
	stream bool
	script []step
}

// turn is a user's message or a tool's result.
type turn struct {
	text     string
	fromTool bool
}

func newRequest(d dialect, r *http.Request, body []byte) Request {
	options := decode[struct {
		Model  string
		Stream bool
	}](body)
	request := Request{
		Protocol: d.protocol, Path: r.URL.Path, Header: r.Header.Clone(), Body: body,
		model: options.Model, stream: options.Stream,
	}
	for _, t := range d.turns(body) {
		if t.fromTool {
			request.ToolResults = append(request.ToolResults, t.text)
		} else {
			request.Prompt, request.ToolResults = t.text, nil
		}
	}
	return request
}

// Text joins every string in the body, so that a test can look for text without knowing the protocol.
func (r Request) Text() string {
	return strings.Join(stringsIn(decode[any](r.Body)), "\n")
}

func (r Request) offers(tool string) bool {
	return slices.Contains(stringsIn(decode[struct{ Tools any }](r.Body).Tools), tool)
}

func stringsIn(value any) (found []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case []any:
		for _, item := range value {
			found = append(found, stringsIn(item)...)
		}
	case object:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			found = append(found, stringsIn(value[key])...)
		}
	}
	return found
}

// decode leaves fields of another type empty: each protocol has several spellings of one thing.
func decode[T any](data []byte) (value T) {
	_ = json.Unmarshal(data, &value)
	return value
}

// textOf reads content that is either a string or a list of parts with text.
func textOf(content json.RawMessage) string {
	var texts []string
	for _, part := range decode[[]struct{ Text string }](content) {
		texts = append(texts, part.Text)
	}
	return decode[string](content) + strings.Join(texts, "\n")
}
