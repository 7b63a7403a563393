//go:build released

package released

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
)

// answer is what a client can rely on in the reply to a request with an empty body.
type answer struct {
	status int
	// keys are those of the reply, if it is a JSON object.
	keys []string
}

func TestEveryRouteIsStillServed(t *testing.T) {
	forEachRelease(t, func(u *user) {
		s := newStation(u)
		// With a real project, agent and session in the path, no route has a reason to answer 404.
		record := s.json(0, "run", "cody", "--runtime", "script", "--worktree", "echo @session n1; echo six >>cart.txt")
		routes := s.documentedRoutes(strings.NewReplacer("{pid}", "1", "{slug}", "cody", "{id}", s.text(record, "id")))
		s.startDaemon()
		before := map[string]answer{}
		for _, route := range routes {
			before[route] = s.answerTo(route)
		}

		s.apx("daemon", "stop")
		s.upgrade()
		s.startDaemon()
		for _, route := range routes {
			now := s.answerTo(route)
			if now.status != before[route].status {
				s.Errorf("%s: status %d, was %d", route, now.status, before[route].status)
			}
			for _, key := range before[route].keys {
				if !slices.Contains(now.keys, key) {
					s.Errorf("%s: the key %q is gone", route, key)
				}
			}
		}
	})
}

func (s *station) documentedRoutes(parameters *strings.Replacer) []string {
	s.Helper()
	document, err := openapi3.NewLoader().LoadFromFile(filepath.Join(s.old.source, "docs/openapi.yaml"))
	s.check(err)
	var routes []string
	for path, item := range document.Paths.Map() {
		for method := range item.Operations() {
			routes = append(routes, method+" "+parameters.Replace(path))
		}
	}
	if len(routes) == 0 {
		s.Fatal("openapi.yaml has no routes")
	}
	// The session is still needed after the first round, so it is not deleted for real.
	for i, route := range routes {
		if strings.HasPrefix(route, http.MethodDelete) {
			routes[i] += "0"
		}
	}
	slices.Sort(routes)
	return routes
}

func (s *station) answerTo(route string) answer {
	s.Helper()
	status, reply := s.request(route, object{})
	if status == http.StatusNotFound {
		// A confirmation that is not open is 404 too, so tell the two apart by what a path with no route is told.
		_, unrouted := s.request(route+"/no/such/route", object{})
		if reply == strings.ReplaceAll(unrouted, "/no/such/route", "") {
			s.Errorf("%s is not served: %s", route, reply)
		}
	}
	got := answer{status: status}
	var fields object
	if json.Unmarshal([]byte(reply), &fields) == nil {
		for key := range fields {
			got.keys = append(got.keys, key)
		}
	}
	return got
}
