// Package api is the daemon's HTTP surface. docs/openapi.yaml describes it, and a test holds the two together.
package api

import (
	"bytes"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/web"
)

const maxBody = 2 << 20

type server struct {
	service service.Service
	token   string
	log     hclog.Logger
	started time.Time
	gate    *web.Gate
	// questions has a channel for each open confirmation, by id.
	questions sync.Map
}

// handler returns what to send as JSON, or nil if it has written the response itself.
type handler func(*call) (any, error)

// call is one request.
type call struct {
	*server
	*http.Request
	w      http.ResponseWriter
	status int
}

// with makes a handler that first finds what its route names, such as a session, and then acts on that.
func with[T any](find func(*call) (T, error), act func(*call, T) (any, error)) handler {
	return func(c *call) (any, error) {
		found, err := find(c)
		if err != nil {
			return nil, err
		}
		return act(c, found)
	}
}

func routes() map[string]handler {
	return map[string]handler{
		"GET /api/health":     (*call).health,
		"GET /api/runtimes":   with((*call).catalog, (*call).runtimes),
		"GET /api/env/detect": with((*call).catalog, (*call).detect),

		"GET /api/metrics": (*call).metrics,
		"GET /api/plugins": with((*call).catalog, (*call).plugins),
		"GET /api/usage":   (*call).usage,

		"GET /api/runs": with((*call).filter, (*call).runs),

		"GET /api/pools":        (*call).pools,
		"GET /api/pools/{name}": (*call).pool,

		"POST /api/web/link":           (*call).link,
		"POST /api/web/sign-in":        (*call).signIn,
		"POST /api/web/markdown":       (*call).markdown,
		"POST /api/confirmations/{id}": (*call).answer,

		"GET /api/projects":              (*call).projects,
		"POST /api/projects":             (*call).addProject,
		"GET /api/projects/{pid}/agents": with((*call).project, (*call).agents),

		"GET /api/projects/{pid}/agent-warnings": with((*call).project, (*call).agentWarnings),

		"POST /api/projects/{pid}/runtime":               with((*call).place, (*call).run),
		"POST /api/projects/{pid}/agents/{slug}/runtime": with((*call).place, (*call).run),
		"GET /api/projects/{pid}/outlook":                with((*call).place, (*call).outlook),
		"GET /api/repositories":                          (*call).repositories,

		"GET /api/runtime-sessions":                               with((*call).filter, (*call).sessions),
		"GET /api/runtime-sessions/{id}":                          with((*call).record, (*call).session),
		"GET /api/runtime-sessions/{id}/events":                   with((*call).record, (*call).events),
		"GET /api/runtime-sessions/{id}/chain":                    with((*call).record, (*call).chain),
		"GET /api/runtime-sessions/{id}/overview":                 with((*call).record, (*call).overview),
		"GET /api/runtime-sessions/{id}/diff":                     with((*call).record, (*call).diff),
		"GET /api/runtime-sessions/{id}/files":                    with((*call).record, (*call).changedFiles),
		"POST /api/runtime-sessions/{id}/continue":                with((*call).record, (*call).followUp),
		"POST /api/runtime-sessions/{id}/cancel":                  with((*call).record, (*call).cancel),
		"POST /api/runtime-sessions/{id}/answer":                  with((*call).record, (*call).answerRun),
		"POST /api/runtime-sessions/{id}/retry":                   with((*call).record, (*call).retry),
		"POST /api/runtime-sessions/{id}/apply":                   with((*call).record, (*call).apply),
		"DELETE /api/runtime-sessions/{id}":                       with((*call).record, (*call).remove),
		"GET /api/projects/{pid}/runtime-sessions":                with((*call).filter, (*call).sessions),
		"GET /api/projects/{pid}/runtime-sessions/{id}":           with((*call).record, (*call).session),
		"POST /api/projects/{pid}/runtime-sessions/{id}/continue": with((*call).record, (*call).followUp),

		"POST /api/projects/{pid}/batches":               with((*call).project, (*call).startBatch),
		"GET /api/projects/{pid}/batches":                with((*call).project, (*call).batches),
		"GET /api/projects/{pid}/batches/{name}":         with((*call).namedBatch, (*call).batch),
		"POST /api/projects/{pid}/batches/{name}/cancel": with((*call).namedBatch, (*call).cancelBatch),
		"POST /api/projects/{pid}/batches/{name}/apply":  (*call).applyBatch,
		"POST /api/projects/{pid}/batches/{name}/land":   (*call).landBatch,
		"POST /api/projects/{pid}/batches/{name}/accept": deciding(batch.Accepted),
		"POST /api/projects/{pid}/batches/{name}/reject": deciding(batch.Rejected),
		"GET /api/projects/{pid}/batches/{name}/export":  with((*call).namedBatch, (*call).exportBatch),

		"GET /api/projects/{pid}/batches/{name}/review":       with((*call).namedBatch, (*call).reviewBatch),
		"GET /api/projects/{pid}/batches/{name}/tasks/{task}": with((*call).namedBatch, (*call).batchTask),
		"POST /api/projects/{pid}/batches/{name}/pulls":       with((*call).namedBatch, (*call).openPull),

		"POST /api/projects/{pid}/agents/{slug}/exec":      (*call).ask,
		"POST /api/projects/{pid}/super-agent/chat":        (*call).ask,
		"POST /api/projects/{pid}/super-agent/chat/stream": (*call).askStreaming,
	}
}

// queryKeys has the keys that a route takes in its query. Most take none.
func queryKeys(route string) []string {
	switch route {
	case "GET /api/runs", "GET /api/runtime-sessions", "GET /api/projects/{pid}/runtime-sessions":
		return []string{"project", "repository", "agent", "runtime", "status", "outcome", "since", "until", "zone", "grep", "file", "label", "limit", "offset"}
	case "GET /api/env/detect":
		return []string{"project", "refresh"}
	case "GET /api/runtimes", "GET /api/plugins":
		return []string{"project"}
	case "POST /api/projects/{pid}/runtime", "POST /api/projects/{pid}/agents/{slug}/runtime":
		return []string{"repository"}
	case "GET /api/projects/{pid}/outlook":
		return []string{"repository", "agent", "runtime", "permission", "worktree", "project_check"}
	case "GET /api/usage":
		return []string{"days", "project", "repository"}
	case "GET /api/runtime-sessions/{id}/diff":
		return []string{"file"}
	case "DELETE /api/runtime-sessions/{id}":
		return []string{"force"}
	case "GET /api/projects/{pid}/batches/{name}/export":
		return []string{"repository", "format"}
	}
	if strings.Contains(route, "/batches/{name}") {
		return []string{"repository"}
	}
	return nil
}

// strict refuses a query key that the route would ignore. One that starts with _ is a client's way around a cache.
func strict(route string, handle handler) handler {
	known := queryKeys(route)
	return func(c *call) (any, error) {
		for key := range c.URL.Query() {
			if !slices.Contains(known, key) && !strings.HasPrefix(key, "_") && route != "GET /api/health" {
				return nil, fault.Usage.Errorf("this route takes no %q in its query (keys: %s); correct it or leave it out", key, fault.Choices(known))
			}
		}
		return handle(c)
	}
}

// New returns the API of one apx home.
func New(svc service.Service, token string, log hclog.Logger) http.Handler {
	s := &server{service: svc, token: token, log: log, started: time.Now(), gate: web.NewGate(token)}
	mux := http.NewServeMux()
	for pattern, handle := range routes() {
		handle = strict(pattern, handle)
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, handle) })
	}
	mux.Handle("/", web.Page())
	mux.HandleFunc("/api/", func(w http.ResponseWriter, r *http.Request) {
		s.serve(w, r, func(*call) (any, error) {
			return nil, fault.NotFound.Errorf("no route for %s %s", r.Method, r.URL.Path)
		})
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		if problem := foreign(r); problem != "" {
			writeError(w, http.StatusForbidden, problem)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// foreign keeps out pages of other sites, and names that have been pointed at this machine.
func foreign(r *http.Request) (problem string) {
	if host := (&url.URL{Host: r.Host}).Hostname(); !slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, strings.ToLower(host)) {
		return "the Host header must name this machine: 127.0.0.1 or localhost"
	}
	if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host {
		return "requests from another origin are refused"
	}
	return ""
}

// tokenOnly are the routes that the page's sign-in does not open. It must not renew itself, and the page has no use for the others,
// which delete, take commands, or apply many changes unseen.
var tokenOnly = []string{
	"POST /api/web/link",
	"DELETE /api/runtime-sessions/{id}",
	"POST /api/projects/{pid}/batches",
	"POST /api/projects/{pid}/batches/{name}/apply",
}

func (s *server) authorized(r *http.Request) bool {
	if r.Pattern == "GET /api/health" || r.Pattern == "POST /api/web/sign-in" {
		return true
	}
	return s.hasToken(r) || s.gate.Admits(r) && !slices.Contains(tokenOnly, r.Pattern)
}

func (s *server) hasToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) == 1
}

func (s *server) serve(w http.ResponseWriter, r *http.Request, handle handler) {
	if !s.authorized(r) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		writeError(w, http.StatusUnauthorized, "unauthorized")
		return
	}
	c := &call{server: s, Request: r, w: w, status: http.StatusOK}
	body, err := handle(c)
	if err != nil {
		status := statusOf(err)
		if status == http.StatusInternalServerError {
			s.log.Error("request failed", "route", r.Pattern, "error", err)
		}
		writeJSON(w, status, c.worded(map[string]string{"error": err.Error()}))
	} else if body != nil {
		writeJSON(w, c.status, c.worded(body))
	}
}

func statusOf(err error) int {
	if _, tooBig := errors.AsType[*http.MaxBytesError](err); tooBig {
		return http.StatusRequestEntityTooLarge
	} else if errors.Is(err, context.Canceled) {
		return http.StatusServiceUnavailable
	}
	switch fault.KindOf(err) {
	case fault.Usage, fault.Missing:
		return http.StatusBadRequest
	case fault.NotFound:
		return http.StatusNotFound
	case fault.Conflict, fault.Unfit:
		return http.StatusConflict
	case fault.TimedOut:
		return http.StatusGatewayTimeout
	}
	return http.StatusInternalServerError
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

func writeError(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, map[string]string{"error": message})
}

// decode reads the JSON body. It refuses a key that v has no field for, because a misspelt limit must not be ignored.
func (c *call) decode(v any) error {
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.Body, maxBody))
	if err != nil {
		return fmt.Errorf("the body, which may be 2 MiB, cannot be read: %w", err)
	}
	if err := files.DecodeJSON("body", string(body), v); err != nil {
		return err
	}
	// The first pass explains bad syntax and types, so only an unknown key is left to fail here.
	strict := json.NewDecoder(bytes.NewReader(body))
	strict.DisallowUnknownFields()
	if err := strict.Decode(v); err != nil && !errors.Is(err, io.EOF) {
		return fault.Usage.Errorf("body: %w; correct it or leave it out (docs/openapi.yaml lists the keys)", err)
	}
	return nil
}

// stream starts a response that is sent in pieces, and returns the function that sends one.
func (c *call) stream(contentType string) func(format string, args ...any) {
	c.w.Header().Set("Content-Type", contentType)
	flush := http.NewResponseController(c.w).Flush
	_ = flush() // a client that has gone cancels the request's context
	return func(format string, args ...any) {
		fmt.Fprintf(c.w, format, args...)
		_ = flush()
	}
}

func oneLine(v any) []byte {
	line, _ := json.Marshal(v) // these are plain data
	return line
}
