package engine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/sdk"
)

// An error of Complete can be one of these. Each will come again for as long as the same messages are sent.
var (
	// ErrTooLong is a request that does not fit the model's context.
	ErrTooLong = errors.New("too long for the model's context")
	// ErrBlocked is a request that the provider's policy stops.
	ErrBlocked = errors.New("blocked by the provider")
)

var (
	errFiltered = &refusal{reason: "the provider's content filter stopped the answer"}
	errPolicy   = &refusal{reason: "the request is against the provider's usage policy", blocked: true}
)

// refusal is an answer that a model or its provider would not give.
type refusal struct {
	reason string
	// blocked tells that the request itself is what the provider objects to.
	blocked bool
}

func (r *refusal) Error() string { return r.reason }

// serviceError is an error that a provider has sent. Its status is 0 if it came in the middle of an answer.
type serviceError struct {
	status        int
	code, message string
}

func (s *serviceError) Error() string {
	if s.status == 0 {
		return s.message
	}
	return fmt.Sprintf("HTTP %d: %s", s.status, cmp.Or(s.message, http.StatusText(s.status)))
}

func (s *serviceError) mentions(phrases ...string) bool {
	text := strings.ToLower(s.code + " " + s.message)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

func (s *serviceError) tooLong() bool {
	if s.status == http.StatusTooManyRequests { // a limit on tokens a minute is worded alike
		return false
	}
	return s.status == http.StatusRequestEntityTooLarge || s.mentions(
		"context_length_exceeded", "context length", "context window", "contextwindowexceeded", "context size", "context limit",
		"prompt is too long", "input is too long", "maximum prompt length", "input token count", "reduce the length of the messages",
	)
}

func (s *serviceError) blocked() bool {
	return s.mentions("content_filter", "invalid_prompt", "bio_policy", "policy_violation", "contentpolicyviolation", "was flagged")
}

// errorBody has the ways in which providers spell an error.
type errorBody struct {
	// Error is a text, or another errorBody.
	Error                 json.RawMessage
	Message, Detail, Type any
	Code                  any
	// Metadata is OpenRouter's, whose own message is only "Provider returned error".
	Metadata struct {
		ProviderName string `json:"provider_name"`
		Raw          json.RawMessage
	}
}

// errorIn returns the error that a piece of a stream holds, or nil.
func errorIn(data []byte) *serviceError {
	var body errorBody
	_ = json.Unmarshal(firstOfList(data), &body) // what is no object is no error
	if isEmpty(body.Error) && body.Type != "error" {
		return nil
	}
	return parseError(data)
}

func isEmpty(value json.RawMessage) bool {
	return slices.Contains([]string{"", "null", `""`, "{}", "false"}, string(value))
}

// firstOfList unwraps the list of one in which Gemini sends an error.
func firstOfList(data []byte) []byte {
	var list []json.RawMessage
	if bytes.HasPrefix(data, []byte("[")) && json.Unmarshal(data, &list) == nil && len(list) > 0 {
		return list[0]
	}
	return data
}

// parseError finds the cause in an error of any shape. What it does not know, it keeps whole.
func parseError(data []byte) *serviceError {
	data = firstOfList(bytes.TrimSpace(data[:min(len(data), maxErrorBody)]))
	var text string
	if json.Unmarshal(data, &text) == nil && text != "" { // which may be JSON again
		return parseError([]byte(text))
	}
	var body errorBody
	_ = json.Unmarshal(data, &body) // a proxy sends a page
	message, _ := body.Message.(string)
	detail, _ := body.Detail.(string)
	if !isEmpty(body.Error) && message == "" {
		return parseError(body.Error)
	}
	code, _ := body.Code.(string)
	found := &serviceError{code: code, message: cmp.Or(message, detail, string(data))}
	if !isEmpty(body.Metadata.Raw) {
		cause := parseError(body.Metadata.Raw)
		found.code = cmp.Or(cause.code, found.code)
		found.message = fmt.Sprintf("%s (%s: %s)", found.message, cmp.Or(body.Metadata.ProviderName, "cause"), cause.message)
	}
	return found
}

// explained is an error in the user's words. It leaves its cause behind, which may hold a secret.
type explained struct {
	text string
	kind error
}

func (e *explained) Error() string { return e.text }
func (e *explained) Unwrap() error { return e.kind }

// explain names the model, the cause and the next step.
func (e *Engine) explain(err error) error {
	if refused, ok := errors.AsType[*refusal](err); ok {
		if !refused.blocked {
			return e.explained(nil, "refused", refused.reason, "word the request differently, or use another model")
		}
		// The cause may be in the history, where no other wording helps.
		return e.explained(ErrBlocked, "refused", refused.reason, "word the request differently, start a new conversation, or use another model")
	}
	if unreachable, ok := errors.AsType[*url.Error](err); ok { // whose URL may hold a password
		return e.explained(nil, "failed", unreachable.Err.Error(), "check the network, and "+e.setting("base_url"))
	}
	refused, ok := errors.AsType[*serviceError](err)
	if !ok {
		return e.explained(nil, "failed", err.Error(), "try again later, or use another model"+e.orChat())
	}
	switch {
	case refused.tooLong():
		next := "this is too long for the model's context: shorten the message, or use a model with a larger one"
		if refused.mentions("max_tokens", "in the output", "in the completion") { // the room for the answer counts too
			next += ", or lower --max-tokens"
		}
		if e.dialect.api == ollamaAPI {
			next += ", or raise " + e.setting("context_tokens")
		}
		return e.explained(ErrTooLong, "failed", refused.Error(), next)
	case refused.blocked():
		return e.explain(&refusal{reason: refused.Error(), blocked: true})
	}
	return e.explained(nil, "failed", refused.Error(), e.adviceOn(refused))
}

func (e *Engine) adviceOn(refused *serviceError) string {
	kind := sdk.Classify(refused.status, refused.code+" "+refused.message)
	checkModel := "check the model's name and engines." + e.provider + " in config.json"
	switch {
	case refused.code == "model_not_found": // with status 403, if the key is good but not for this model
		return checkModel
	case refused.status == http.StatusForbidden && kind == sdk.KindAuth:
		return e.keyAdvice + e.orChat()
	case kind == sdk.KindAuth:
		return e.keyAdvice
	case refused.status == http.StatusPaymentRequired || refused.mentions("insufficient_quota", "credit balance"):
		return "add credit to the account, or use another model"
	case refused.mentions("v1/responses", "responses api") && e.dialect.api == chatAPI:
		return "set " + e.setting("api") + ` to "responses", on a server that offers that API, or use another model`
	case lacksRoute(refused, e.model):
		return "check base_url and api of engines." + e.provider + " in config.json"
	case refused.mentions("temperature"):
		return "leave out --temperature, or change it"
	case refused.mentions("max_tokens", "max_completion_tokens", "max_output_tokens"):
		return "change --max-tokens, or " + e.setting("default_max_tokens")
	case refused.mentions("support tools", "support tool use"):
		return "the super-agent needs a model that can call tools"
	case refused.status == http.StatusNotFound || kind == sdk.KindInvalidRequest && refused.mentions("model"):
		return checkModel
	case kind == sdk.KindInvalidRequest:
		return "start a new conversation, or use another model" + e.orChat()
	}
	return "try again later, or use another model"
}

// orChat is more advice for a failure that may be how a server says that it lacks the provider's own API.
func (e *Engine) orChat() string {
	isGuess := e.config.API == "" && e.mayBeAnotherServer && e.dialect.api == providers[e.provider].api
	if !isGuess || e.dialect.api != responsesAPI && e.dialect.api != messagesAPI {
		return ""
	}
	return "; if this server offers only Chat Completions, set " + e.setting("api") + ` to "chat"`
}

func (e *Engine) explained(kind error, verb, cause, next string) error {
	if len(e.config.APIKey) >= 8 {
		cause = strings.ReplaceAll(cause, e.config.APIKey, "[redacted]")
	}
	cause = strings.TrimSuffix(plain.Line(cause, 1000), ".")
	return &explained{kind: kind, text: fmt.Sprintf("%s %s: %s; %s", e.Name(), verb, cause, next)}
}
