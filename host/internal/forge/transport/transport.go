// Package transport carries the requests of each forge's client: it guards the token, spares the rate limit, and explains failures.
package transport

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/forge"
)

const (
	timeLimit    = time.Minute
	maxReply     = 32 << 20
	maxRepeats   = 2
	maxRedirects = 5
	firstPause   = 500 * time.Millisecond
)

// Transport is an http.RoundTripper that reads each reply in full. It turns one of 400 or above into an error,
// so that a failure is the same whichever library has made the request.
type Transport struct {
	access    forge.Access
	api       *url.URL
	next      http.RoundTripper
	cache     *cache
	timeLimit time.Duration
	sleep     func(context.Context, time.Duration) error

	mutex     sync.Mutex
	restUntil time.Time
}

// New makes one that sends the token only to the scheme, host and port of api.
func New(access forge.Access, api string) (*Transport, error) {
	parsed, err := url.Parse(api)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, fault.Usage.Errorf("the forge's address %q is not one for HTTP; correct its url in the settings", access.Site)
	}
	if access.Token == "" || strings.ContainsFunc(access.Token, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }) {
		return nil, fault.Usage.Errorf("the token from %s is empty, or has a space or another character that no token has; set it again", access.TokenSource)
	}
	return &Transport{access: access, api: parsed, next: http.DefaultTransport, cache: newCache(), timeLimit: timeLimit, sleep: sleep}, nil
}

// Client follows a redirect to another origin only for a log.
func (t *Transport) Client() *http.Client {
	return &http.Client{Transport: t, CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		if len(earlier) > maxRedirects || next.Method != earlier[0].Method || !t.isOwn(next) && !isForLog(next) {
			return fault.Usage.Errorf("%s redirects to %s; if the forge or the repository has moved, give origin its new address with `git remote set-url origin URL`",
				t.api.Host, t.quote(origin(next.URL)+next.URL.Path))
		}
		return nil
	}}
}

func origin(address *url.URL) string {
	port := cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme])
	return address.Scheme + "://" + strings.ToLower(address.Hostname()) + ":" + port
}

// isOwn tells whether a request, and each one that has led to it, is for the API's origin.
func (t *Transport) isOwn(request *http.Request) bool {
	return origin(request.URL) == origin(t.api) && (request.Response == nil || t.isOwn(request.Response.Request))
}

// RoundTrip repeats only a GET.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		defer request.Body.Close()
	}
	ctx, patience := request.Context(), maxRest
	for repeats := 0; ; repeats++ {
		if err := t.rest(ctx, &patience); err != nil {
			return nil, err
		}
		response, err := t.send(request)
		if err != nil && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		unavailable, mayPass := errors.AsType[*forge.Unavailable](err)
		if !mayPass || request.Method != http.MethodGet || repeats == maxRepeats {
			return response, err
		}
		if unavailable.Until.IsZero() {
			if err := t.sleep(ctx, firstPause<<repeats); err != nil {
				return nil, err
			}
		}
	}
}

// send makes one try.
func (t *Transport) send(asked *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(asked.Context(), t.timeLimit)
	defer cancel()
	request, isOwn := asked.Clone(ctx), t.isOwn(asked)
	request.Header.Set("User-Agent", "apx")
	request.Header.Del("Authorization")
	if isOwn {
		request.Header.Set("Authorization", "Bearer "+t.access.Token)
	}
	known := t.cache.makeConditional(request)
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, t.unreachable(request, err)
	}
	defer response.Body.Close()
	var body []byte
	if isForLog(request) {
		body, err = readTail(response.Body)
	} else {
		body, err = io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	}
	switch {
	case err != nil:
		return nil, t.unreachable(request, err)
	case len(body) > maxReply:
		return nil, fault.Other.Errorf("%s has sent a reply of more than %d MiB, which apx does not read", request.URL.Host, maxReply>>20)
	case response.StatusCode >= http.StatusBadRequest:
		return nil, t.failure(request, response, body)
	case response.StatusCode == http.StatusNotModified && known != nil:
		body = known.revive(response)
	default:
		t.cache.keep(request, response, body)
	}
	response.Request, response.Body, response.ContentLength = asked, io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return response, nil
}

// unreachable does not wrap its cause, lest the time limit of one request be taken for the caller's own.
func (t *Transport) unreachable(request *http.Request, cause error) error {
	if _, isUntrusted := errors.AsType[*tls.CertificateVerificationError](cause); isUntrusted {
		return fault.Usage.Errorf("the certificate of %s is not trusted (%s); add its authority to this machine's certificates", request.URL.Host, t.quote(cause.Error()))
	}
	if request.Context().Err() != nil {
		return &forge.Unavailable{Err: fmt.Errorf("%s has not answered within %s; try again later", request.URL.Host, t.timeLimit)}
	}
	return &forge.Unavailable{Err: fmt.Errorf("%s cannot be reached (%s); check the network, and try again", request.URL.Host, t.quote(cause.Error()))}
}

func (t *Transport) failure(request *http.Request, response *http.Response, body []byte) error {
	refused := &refusal{status: response.StatusCode, words: t.quote(wordsOf(response, body)), needs: t.quote(response.Header.Get("X-Accepted-GitHub-Permissions"))}
	if until := limitedUntil(response, refused.words); !until.IsZero() && t.isOwn(request) {
		t.mutex.Lock()
		defer t.mutex.Unlock()
		t.restUntil = until
		return t.limited(until)
	}
	if refused.status >= http.StatusInternalServerError || refused.status == http.StatusRequestTimeout || refused.status == http.StatusTooManyRequests {
		return &forge.Unavailable{Err: fmt.Errorf("%s has failed with status %d (%s); try again later", request.URL.Host, refused.status, refused.words)}
	}
	return refused
}
