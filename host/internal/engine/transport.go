package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/tmaxmax/go-sse"

	"github.com/apx-runtimes/apx/sdk"
)

const (
	// silenceLimit is long because a local model may have to be loaded first.
	silenceLimit = 5 * time.Minute
	// answerLimit ends a request that sends keep-alives for ever.
	answerLimit = time.Hour
	// maxStream is far above sdk.MaxReply, because each few letters of an answer come in an event of their own.
	maxStream    = 256 << 20
	maxErrorBody = 64 << 10
)

// response is the body of an answer. Any byte of it, a keep-alive too, shows that the server is at work.
type response struct {
	body     io.ReadCloser
	live     context.Context
	watchdog *time.Timer
	release  func()
	size     int
	// tail is the end of what has been read.
	tail []byte
}

// post sends a request, and tries again if it may pass the next time. The caller must close the response.
func (e *Engine) post(ctx context.Context, address *url.URL, body object) (*response, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	r := watch(ctx)
	request, err := retryablehttp.NewRequestWithContext(r.live, http.MethodPost, address.String(), encoded)
	if err != nil {
		r.Close()
		return nil, err
	}
	e.setHeaders(request.Header)
	got, err := retryingClient().Do(request)
	if err != nil {
		err = cmp.Or(context.Cause(r.live), err)
		r.Close()
		return nil, err
	}
	r.body = got.Body
	if got.StatusCode != http.StatusOK {
		defer r.Close()
		text, _ := io.ReadAll(io.LimitReader(r, maxErrorBody)) // the status says enough without it
		refused := parseError(text)
		refused.status = got.StatusCode
		return nil, refused
	}
	return r, nil
}

func (e *Engine) setHeaders(header http.Header) {
	header.Set("Content-Type", "application/json")
	if e.dialect.api == messagesAPI {
		header.Set("Anthropic-Version", "2023-06-01")
	}
	if e.config.APIKey == "" {
		return
	}
	if e.dialect.api == messagesAPI && !e.dialect.bearer {
		header.Set("X-Api-Key", e.config.APIKey)
	} else {
		header.Set("Authorization", "Bearer "+e.config.APIKey)
	}
}

func retryingClient() *retryablehttp.Client {
	client := retryablehttp.NewClient()
	client.HTTPClient = &http.Client{CheckRedirect: keepKeyAtHost}
	client.Logger = nil
	client.ErrorHandler = retryablehttp.PassthroughErrorHandler
	client.RetryMax = 3
	client.RetryWaitMin = 500 * time.Millisecond
	client.RetryWaitMax = 30 * time.Second
	client.Backoff = func(least, most time.Duration, attempt int, response *http.Response) time.Duration {
		return min(most, retryablehttp.DefaultBackoff(least, most, attempt, response)) // Retry-After may say hours
	}
	return client
}

// keepKeyAtHost does for X-Api-Key what net/http does for Authorization.
func keepKeyAtHost(next *http.Request, earlier []*http.Request) error {
	if len(earlier) >= 10 {
		return errors.New("stopped after 10 redirects")
	}
	if next.URL.Host != earlier[0].URL.Host {
		next.Header.Del("X-Api-Key")
	}
	return nil
}

func watch(ctx context.Context) *response {
	bounded, stop := context.WithTimeoutCause(ctx, answerLimit, errors.New("it had not finished after an hour"))
	live, cancel := context.WithCancelCause(bounded)
	watchdog := time.AfterFunc(silenceLimit, func() { cancel(fmt.Errorf("it was silent for %s", silenceLimit)) })
	return &response{body: http.NoBody, live: live, watchdog: watchdog, release: func() {
		watchdog.Stop()
		cancel(nil)
		stop()
	}}
}

func (r *response) Read(buffer []byte) (int, error) {
	n, err := r.body.Read(buffer)
	r.watchdog.Reset(silenceLimit)
	r.size += n
	r.tail = append(r.tail, buffer[:n]...)
	r.tail = r.tail[max(0, len(r.tail)-maxErrorBody):]
	switch {
	case r.size > maxStream:
		return n, errTooBig
	case err == nil || errors.Is(err, io.EOF):
		return n, err
	}
	return n, cmp.Or(context.Cause(r.live), fmt.Errorf("the answer broke off: %w", err))
}

func (r *response) Close() {
	r.release()
	r.body.Close()
}

// whyUnfinished looks for an error that a server has written as bare JSON, in place of the next event or of the whole stream.
func (r *response) whyUnfinished(protocolName string) error {
	rest := r.tail
	if last := bytes.LastIndex(append([]byte("\n"), rest...), []byte("\ndata:")); last >= 0 {
		event, after, _ := bytes.Cut(rest[last:], []byte("\n"))
		rest = after
		if len(bytes.TrimSpace(after)) == 0 { // an event with no blank line after it was not passed on
			rest = event
		}
	}
	if start := bytes.IndexAny(rest, "{["); start >= 0 {
		if found := errorIn(rest[start:]); found != nil {
			return found
		}
	}
	return fmt.Errorf("the answer broke off, or is not a %s stream", protocolName)
}

// readEvents passes take each server-sent event, until take says that it was the last, or the answer is too big.
func (a *answer) readEvents(stream io.Reader, take func(data []byte) (last bool, err error)) error {
	// This ends an event whose blank line is missing, and still not one whose line is cut short.
	stream = io.MultiReader(stream, strings.NewReader("\n"))
	for event, err := range sse.Read(stream, &sse.ReadConfig{MaxEventSize: 2 * sdk.MaxReply}) {
		if err != nil {
			return err
		}
		if event.Type == "error" {
			return parseError([]byte(event.Data))
		}
		for _, data := range payloads(event) {
			if string(data) == "[DONE]" {
				return nil
			}
			last, err := take(data)
			if a.isTooBig() {
				return errTooBig
			}
			if last || err != nil {
				return err
			}
		}
	}
	return nil
}

// payloads returns an event's data. It has several from a server that leaves out the blank line between them.
func payloads(event sse.Event) [][]byte {
	data := bytes.TrimSpace([]byte(event.Data))
	if len(data) == 0 || event.Type == "ping" {
		return nil
	}
	if !bytes.Contains(data, []byte("\n")) || json.Valid(data) {
		return [][]byte{data}
	}
	return bytes.FieldsFunc(data, func(r rune) bool { return r == '\n' })
}

// decodeEvent reads one piece of a stream, which may be an error in place of what was expected.
func decodeEvent(data []byte, into any) error {
	if found := errorIn(data); found != nil {
		return found
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("it sent something that apx cannot read: %s", data)
	}
	return nil
}
