package engine

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// transport retries a request that may pass the next time, and puts back what the library drops from messages.
type transport struct {
	client   *http.Client
	messages []Message
}

func newTransport(messages []Message) transport {
	retrying := retryablehttp.NewClient()
	retrying.HTTPClient, retrying.Logger, retrying.ErrorHandler = http.DefaultClient, nil, retryablehttp.PassthroughErrorHandler
	retrying.RetryMax, retrying.RetryWaitMin, retrying.RetryWaitMax = 3, 500*time.Millisecond, 30*time.Second
	retrying.Backoff = func(least, most time.Duration, attempt int, response *http.Response) time.Duration {
		return min(most, retryablehttp.DefaultBackoff(least, most, attempt, response)) // Retry-After may say hours
	}
	return transport{retrying.StandardClient(), messages}
}

func (t transport) Do(request *http.Request) (*http.Response, error) {
	hasExtra := func(m Message) bool {
		return slices.ContainsFunc(m.ToolCalls, func(call ToolCall) bool { return call.Extra != nil })
	}
	if slices.ContainsFunc(t.messages, hasExtra) {
		body, err := t.withExtras(request.Body)
		if err != nil {
			return nil, err
		}
		request.Body, request.ContentLength, request.GetBody = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	}
	return t.client.Do(request)
}

func (t transport) withExtras(body io.Reader) ([]byte, error) {
	var request files.Object
	var messages []files.Object
	if err := json.NewDecoder(body).Decode(&request); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(request["messages"], &messages); err != nil {
		return nil, err
	}
	for i, message := range t.messages {
		var calls []files.Object
		if json.Unmarshal(messages[i]["tool_calls"], &calls) != nil {
			continue
		}
		for j, call := range message.ToolCalls {
			if call.Extra != nil {
				calls[j]["extra_content"] = call.Extra
			}
		}
		messages[i].With("tool_calls", calls)
	}
	return json.Marshal(request.With("messages", messages))
}
