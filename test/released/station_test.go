//go:build released

package released

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/internal/modelserver"
	"github.com/apx-runtimes/apx/internal/testing/botserver"
)

// owner is the Telegram user whom the bot serves.
const owner = 1001

// station is a user with a scripted model and a Telegram bot.
type station struct {
	*user
	model *modelserver.Server
	bot   *botserver.Server
	// url and pid are the daemon's, once it has started.
	url string
	pid int
}

// newStation caps the super-agent at read-only, which is narrower than the script plugin's default.
func newStation(u *user) *station {
	s := &station{user: u, model: new(modelserver.Server), bot: new(botserver.Server)}
	model := httptest.NewServer(s.model)
	u.Cleanup(model.Close)
	bot := httptest.NewServer(s.bot)
	u.Cleanup(bot.Close)
	u.Cleanup(func() { u.apx("daemon", "stop") })

	config := u.decode(u.read(".apx/config.json"))
	config["port"] = 0
	config["delivery"] = object{"interval_s": 1}
	config["engines"] = object{"scripted": object{"base_url": model.URL}}
	config["super_agent"] = object{"model": "scripted:m", "permission": "read-only"}
	config["telegram"] = object{"api_url": bot.URL, "channels": []object{{"name": "main", "bot_token": botserver.Token, "owner_user_id": owner}}}
	u.write(".apx/config.json", string(u.encode(config)))
	return s
}

func (u *user) encode(value object) []byte {
	u.Helper()
	encoded, err := json.Marshal(value)
	u.check(err)
	return encoded
}

func (s *station) startDaemon() {
	s.Helper()
	s.apx("daemon", "start")
	var status struct {
		URL string
		PID int
	}
	s.check(json.Unmarshal([]byte(s.apx("daemon", "status", "--json")), &status))
	s.url = status.URL
	s.pid = status.PID
}

// request sends a body to a route such as "GET /api/health".
func (s *station) request(route string, body object) (status int, reply string) {
	s.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequest(method, s.url+path, bytes.NewReader(s.encode(body)))
	s.check(err)
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(s.read(".apx/daemon.token")))
	client := http.Client{Timeout: patience}
	response, err := client.Do(request)
	s.check(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	s.check(err)
	return response.StatusCode, string(text)
}

// post sends a request that must be answered with that status and a JSON object.
func (s *station) post(wantStatus int, path string, body object) object {
	s.Helper()
	status, reply := s.request("POST "+path, body)
	if status != wantStatus {
		s.Fatalf("POST %s %v: status %d, want %d: %s", path, body, status, wantStatus, reply)
	}
	return s.decode(reply)
}

// message waits for the bot to send a message that holds text.
func (s *station) message(text string) botserver.Message {
	s.Helper()
	s.await("a message with "+text, func() bool { return len(s.bot.Sent(text)) > 0 })
	return s.bot.Sent(text)[0]
}

func (s *station) pendingCallbacks() int {
	s.Helper()
	pending, err := filepath.Glob(s.path(".apx/pending-callbacks/*.json"))
	s.check(err)
	return len(pending)
}

func (s *station) lastModelRequest() modelserver.Request {
	s.Helper()
	requests := s.model.Requests()
	if len(requests) == 0 {
		s.Fatal("the model was never asked")
	}
	return requests[len(requests)-1]
}

// toolCall is the directive that makes the scripted model call a tool.
func (u *user) toolCall(name string, arguments object) string {
	return "<<tool " + name + " " + string(u.encode(arguments)) + ">>"
}
