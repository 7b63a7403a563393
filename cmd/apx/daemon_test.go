package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/internal/modelserver"
	"github.com/apx-runtimes/apx/internal/testing/botserver"
)

const owner, stranger = 1001, 666

type object = map[string]any

// station is a user with a project, a scripted model and a Telegram bot.
type station struct {
	*user
	model  *modelserver.Server
	bot    *botserver.Server
	config object
}

func newStation(t *testing.T) *station {
	t.Parallel()
	s := &station{user: newUser(t), model: new(modelserver.Server), bot: new(botserver.Server)}
	model, bot := httptest.NewServer(s.model), httptest.NewServer(s.bot)
	t.Cleanup(func() {
		s.apx("daemon", "stop")
		model.Close()
		bot.Close()
	})
	s.config = object{
		"port": 0, "projects": []object{{"path": s.home}}, "delivery": object{"interval_s": 1},
		"engines": object{"scripted": object{"base_url": model.URL}}, "super_agent": object{"model": "scripted:m"},
		"telegram": object{
			"api_url": bot.URL, "contacts": []object{{"user_id": stranger, "role": "owner"}},
			"channels": []object{{"name": "main", "bot_token": botserver.Token, "owner_user_id": fmt.Sprint(owner)}},
		},
	}
	s.write(".apc/project.json", `{"name": "Shop", "apx_id": "shop"}`)
	s.write(".apc/agents/cody.md", "Keep diffs small.")
	s.configure(nil)
	return s
}

func (u *user) write(name, text string) {
	u.Helper()
	u.check(os.MkdirAll(filepath.Dir(u.path(name)), 0o700))
	u.check(os.WriteFile(u.path(name), []byte(text), 0o600))
}

func (u *user) read(name string) string {
	text, _ := os.ReadFile(u.path(name))
	return string(text)
}

func (s *station) configure(changes object) {
	maps.Copy(s.config, changes)
	text, err := json.Marshal(s.config)
	s.check(err)
	s.write(".apx/config.json", string(text))
}

type daemonStatus struct {
	PID int
	URL string
}

func (s *station) startDaemon() (status daemonStatus) {
	s.Helper()
	s.apx("daemon", "start")
	s.check(json.Unmarshal([]byte(s.apx("daemon", "status", "--json")), &status))
	return status
}

// message waits for the bot to send a message that holds text.
func (s *station) message(text string) botserver.Message {
	s.Helper()
	if !eventually(func() bool { return len(s.bot.Sent(text)) > 0 }) {
		s.Fatalf("no message has %q among %+v\n%s", text, s.bot.Sent(""), s.read(".apx/daemon.log"))
	}
	return s.bot.Sent(text)[0]
}

func (s *station) awaitDelivery() {
	s.Helper()
	s.await("every callback to be delivered", func() bool {
		pending, _ := filepath.Glob(s.path(".apx/pending-callbacks/*.json"))
		return len(pending) == 0
	})
}

// toolCall is the directive that makes the scripted model call a tool.
func toolCall(name string, arguments object) string {
	encoded, _ := json.Marshal(arguments) // which also escapes any directive inside
	return "<<tool " + name + " " + string(encoded) + ">>"
}

func delegation(script string) string {
	return toolCall("call_runtime", object{"runtime": "script", "prompt": script})
}

func (u *user) want(text string, phrases ...string) {
	u.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			u.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}
