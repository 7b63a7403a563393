package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/forge"
)

const token = "a-secret-token"

// rig is a transport to a server of its own. It only notes how long it would have slept.
type rig struct {
	*Transport
	url      string
	requests atomic.Int32
	slept    time.Duration
}

func newRig(t *testing.T, serve http.HandlerFunc) *rig {
	r := &rig{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		serve(w, request)
	}))
	t.Cleanup(server.Close)
	var err error
	if r.Transport, err = New(forge.Access{Token: token, TokenSource: "THE_VARIABLE"}, server.URL); err != nil {
		t.Fatal(err)
	}
	r.url = server.URL
	r.sleep = func(_ context.Context, duration time.Duration) error {
		r.slept += duration
		return nil
	}
	return r
}

func (r *rig) ask(method, path string) (string, error) {
	request, _ := http.NewRequest(method, r.url+path, nil)
	response, err := r.Client().Do(request)
	if err != nil {
		return "", r.Explain(err, "ask")
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func isUnavailable(err error) bool {
	_, is := errors.AsType[*forge.Unavailable](err)
	return is
}

func TestTheTokenStaysWithItsOrigin(t *testing.T) {
	var own *rig
	other := newRig(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("another port got the token")
		}
		http.Redirect(w, r, own.url+"/echo", http.StatusFound)
	})
	own = newRig(t, func(w http.ResponseWriter, r *http.Request) {
		if target := map[string]string{"/away": other.url + "/?sig=private", "/near": "/echo"}[r.URL.Path]; target != "" {
			http.Redirect(w, r, target, http.StatusFound)
			return
		}
		fmt.Fprint(w, "got ", r.Header.Get("Authorization"))
	})
	if got, err := own.ask("GET", "/near"); got != "got Bearer "+token {
		t.Errorf("within the origin: %q, %v", got, err)
	}
	if _, err := own.ask("GET", "/away"); fault.KindOf(err) != fault.Usage || other.requests.Load() != 0 || strings.Contains(err.Error(), "private") {
		t.Errorf("to another origin: %v", err)
	}
	if got, err := own.Log(t.Context(), "away"); got != "got " {
		t.Errorf("there and back: %q, %v", got, err)
	}
	if _, err := own.ask("POST", "/near"); err == nil {
		t.Error("a POST became a GET")
	}
}

func TestOnlyAGetIsRepeated(t *testing.T) {
	for name, fail := range map[string]http.HandlerFunc{
		"5xx":    func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		"broken": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"limit": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		},
	} {
		for method, want := range map[string]int32{"GET": 3, "POST": 1, "PATCH": 1} {
			r := newRig(t, fail)
			if _, err := r.ask(method, "/"); !isUnavailable(err) || r.requests.Load() != want {
				t.Errorf("%s, %s: %d requests, %v", name, method, r.requests.Load(), err)
			}
		}
	}
}

func TestOnlyAShortRateLimitIsWaitedOut(t *testing.T) {
	const date, seconds = "Thu, 01 Jan 1970 00:16:40 GMT", 1000
	for _, test := range []struct {
		header http.Header
		words  string
		rest   time.Duration
	}{
		{http.Header{"Retry-After": {"30"}}, "", 30 * time.Second},
		{http.Header{"Retry-After": {"120"}}, "", 2 * time.Minute},
		{http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {fmt.Sprint(seconds + 20)}}, "", 20 * time.Second},
		{http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {fmt.Sprint(seconds + 600)}}, "", 10 * time.Minute},
		{nil, "You have exceeded a secondary rate limit.", time.Minute},
	} {
		var r *rig
		r = newRig(t, func(w http.ResponseWriter, _ *http.Request) {
			if r.requests.Load() == 1 {
				for name := range test.header {
					w.Header().Set(name, test.header.Get(name))
				}
				w.Header().Set("Date", date)
				http.Error(w, fmt.Sprintf(`{"message": %q}`, test.words), http.StatusForbidden)
			}
		})
		_, err := r.ask("GET", "/")
		rest := r.slept
		if limited, isLimited := errors.AsType[*forge.Unavailable](err); isLimited {
			rest = time.Until(limited.Until)
			if _, err := r.ask("GET", "/"); err == nil || r.requests.Load() != 1 {
				t.Errorf("%v: a request was sent during the limit", test)
			}
		}
		if (err == nil) != (test.rest <= time.Minute) || (rest-test.rest).Abs() > 5*time.Second {
			t.Errorf("%v: %s, %v", test, rest, err)
		}
	}
}

func TestTheCacheAlwaysAsksAndIsBounded(t *testing.T) {
	var unchanged atomic.Int32
	body := strings.Repeat("x", maxCached/3)
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("ETag", `"one"`)
		w.Header().Set("Cache-Control", "max-age=60")
		if request.Header.Get("If-None-Match") == `"one"` {
			unchanged.Add(1)
			w.WriteHeader(http.StatusNotModified)
			return
		}
		fmt.Fprint(w, body)
	})
	for _, path := range []string{"/a", "/a", "/b", "/c", "/a"} {
		if got, err := r.ask("GET", path); got != body {
			t.Fatalf("%s: %d bytes, %v", path, len(got), err)
		}
	}
	if r.requests.Load() != 5 || unchanged.Load() != 1 {
		t.Errorf("%d requests, of which %d were conditional", r.requests.Load(), unchanged.Load())
	}
}

func TestAReplyHasLimitsOfTimeAndSize(t *testing.T) {
	stalled := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		w.(http.Flusher).Flush()
		<-request.Context().Done()
	})
	stalled.timeLimit = 20 * time.Millisecond
	if _, err := stalled.ask("GET", "/"); !isUnavailable(err) || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("stalled: %v", err)
	}
	huge := newRig(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("x", maxReply), "end") })
	if _, err := huge.ask("GET", "/"); err == nil || isUnavailable(err) {
		t.Errorf("huge: %v", err)
	}
	if log, err := huge.Log(t.Context()); len(log) != forge.MaxLog || !strings.HasSuffix(log, "end") {
		t.Errorf("a huge log: %d bytes, %v", len(log), err)
	}
}

func TestAnErrorHasNoTokenAndNoEscapes(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"message": "no such\n\u001b[31mtoken: `+token+`"}`, http.StatusUnauthorized)
	})
	if _, err := r.ask("GET", "/"); fault.KindOf(err) != fault.Usage || !strings.Contains(err.Error(), "(no such token: [token])") {
		t.Errorf("got %v", err)
	}
	if _, err := New(forge.Access{Token: token + "\n"}, r.url); err == nil || strings.Contains(err.Error(), token) {
		t.Errorf("a token with a newline: %v", err)
	}
}
