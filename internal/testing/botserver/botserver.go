// Package botserver is a stand-in for Telegram's Bot API that enforces the real one's limits, for tests.
package botserver

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf16"
	"unicode/utf8"
)

// Token is the one bot's token.
const Token = "4242:AAE-not-a-real-secret-at-all"

const (
	botID   = 4242
	maxText = 4096
)

// Message is a message from the bot.
type Message struct {
	ID    int
	Chat  int64
	Topic int
	Text  string
	// Buttons has the callback data of each button.
	Buttons []string
	Time    time.Time
}

// Refusal is an error of the API.
type Refusal struct {
	Code        int
	Description string
	Parameters  map[string]any
}

// Server is an http.Handler. Its zero value is ready to use.
type Server struct {
	mu      sync.Mutex
	updates []map[string]any
	lastID  int
	sent    []Message
	typing  int
	refuse  func(method string, m Message) *Refusal
}

// Refuse has refuse look at each later request, and fail it by returning an error.
func (s *Server) Refuse(refuse func(method string, m Message) *Refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refuse = refuse
}

// Write is a user's message in their private chat.
func (s *Server) Write(user int64, text string) { s.WriteIn(user, 0, user, text) }

// WriteIn is a user's message in any chat, and in one of its topics unless that is 0.
func (s *Server) WriteIn(chat int64, topic int, user int64, text string) {
	for _, piece := range cutAsDesktopDoes(text) {
		s.Post(chat, topic, user, map[string]any{"text": piece})
	}
}

// Reply is a user's reply to one of the bot's messages.
func (s *Server) Reply(user int64, to Message, text string) {
	earlier := map[string]any{"message_id": to.ID, "date": to.Time.Unix(), "from": map[string]any{"id": botID, "is_bot": true}, "text": to.Text}
	for _, piece := range cutAsDesktopDoes(text) {
		s.Post(to.Chat, to.Topic, user, map[string]any{"text": piece, "reply_to_message": earlier})
	}
}

// Post is one message with any content, by the keys of the Bot API's Message.
func (s *Server) Post(chat int64, topic int, user int64, content map[string]any) {
	kind := "supergroup"
	if chat == user {
		kind = "private"
	}
	message := map[string]any{"date": time.Now().Unix(), "from": map[string]any{"id": user}, "chat": map[string]any{"id": chat, "type": kind}}
	if topic != 0 {
		message["message_thread_id"] = topic
		message["is_topic_message"] = true
		// Whatever is written in a topic is a reply to its making.
		message["reply_to_message"] = map[string]any{"message_id": topic, "from": map[string]any{"id": user}, "forum_topic_created": map[string]any{"name": "Topic"}}
	}
	maps.Copy(message, content)
	s.add("message", message)
}

// cutAsDesktopDoes cuts a long text at the last of the best places in the second half of the limit, and trims each piece.
func cutAsDesktopDoes(text string) []string {
	var pieces []string
	for utf8.RuneCountInString(text) > maxText {
		window := string([]rune(text)[:maxText])
		end := len(window)
		for _, place := range []string{" ", "\n", "\n\n"} {
			if at := strings.LastIndex(window, place); at > len(window)/2 {
				end = at
			}
		}
		pieces = append(pieces, strings.TrimSpace(text[:end]))
		text = text[end:]
	}
	return append(pieces, strings.TrimSpace(text))
}

// Press is a user's press on a button.
func (s *Server) Press(user int64, data string) {
	s.add("callback_query", map[string]any{"id": data, "from": map[string]any{"id": user}, "data": data})
}

func (s *Server) add(kind string, content map[string]any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	content["message_id"] = s.lastID
	s.updates = append(s.updates, map[string]any{"update_id": s.lastID, kind: content})
}

// Sent returns the bot's messages that hold text, oldest first.
func (s *Server) Sent(text string) []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.sent), func(m Message) bool { return !strings.Contains(m.Text, text) })
}

// Typing counts the typing indicators.
func (s *Server) Typing() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.typing
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	result, refusal := s.call(r)
	response := map[string]any{"ok": true, "result": result}
	if refusal != nil {
		w.WriteHeader(refusal.Code)
		response = map[string]any{"ok": false, "error_code": refusal.Code, "description": refusal.Description, "parameters": refusal.Parameters}
	}
	_ = json.NewEncoder(w).Encode(response)
}

func (s *Server) call(r *http.Request) (any, *Refusal) {
	method, ours := strings.CutPrefix(r.URL.Path, "/bot"+Token+"/")
	if !ours {
		return nil, &Refusal{Code: http.StatusUnauthorized, Description: "Unauthorized"}
	}
	m := messageOf(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refuse != nil {
		if refusal := s.refuse(method, m); refusal != nil {
			return nil, refusal
		}
	}
	switch method {
	case "getUpdates":
		return s.poll(r), nil
	case "getMe":
		return map[string]any{"id": botID, "username": "apx_bot"}, nil
	case "sendChatAction":
		s.typing++
	case "sendMessage":
		if problem := invalid(r, m); problem != "" {
			return nil, &Refusal{Code: http.StatusBadRequest, Description: "Bad Request: " + problem}
		}
		s.lastID++
		m.ID = s.lastID
		m.Text = strings.TrimSpace(m.Text)
		s.sent = append(s.sent, m)
		return map[string]any{"message_id": m.ID}, nil
	}
	return true, nil
}

func messageOf(r *http.Request) Message {
	m := Message{Text: r.FormValue("text"), Time: time.Now()}
	m.Chat, _ = strconv.ParseInt(r.FormValue("chat_id"), 10, 64)
	m.Topic, _ = strconv.Atoi(r.FormValue("message_thread_id"))
	var markup struct {
		Rows [][]struct {
			Data string `json:"callback_data"`
		} `json:"inline_keyboard"`
	}
	_ = json.Unmarshal([]byte(r.FormValue("reply_markup")), &markup)
	for _, button := range slices.Concat(markup.Rows...) {
		m.Buttons = append(m.Buttons, button.Data)
	}
	return m
}

func invalid(r *http.Request, m Message) string {
	switch {
	case strings.TrimSpace(m.Text) == "":
		return "message text is empty"
	case len(utf16.Encode([]rune(m.Text))) > maxText:
		return "message is too long"
	case r.FormValue("parse_mode") != "":
		return "can't parse entities"
	case m.Topic == 1:
		return "message thread not found"
	case slices.ContainsFunc(m.Buttons, func(data string) bool { return len(data) > 64 }):
		return "BUTTON_DATA_INVALID"
	}
	return ""
}

// poll confirms the updates before the offset, and waits a while for others. The caller holds the lock.
func (s *Server) poll(r *http.Request) []map[string]any {
	offset, _ := strconv.Atoi(r.FormValue("offset"))
	s.updates = slices.DeleteFunc(s.updates, func(update map[string]any) bool { return update["update_id"].(int) < offset })
	for deadline := time.Now().Add(time.Second); len(s.updates) == 0 && r.Context().Err() == nil && time.Now().Before(deadline); {
		s.mu.Unlock()
		time.Sleep(2 * time.Millisecond)
		s.mu.Lock()
	}
	return append([]map[string]any{}, s.updates[:min(len(s.updates), 100)]...)
}
