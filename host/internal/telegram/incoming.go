package telegram

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/apx-runtimes/apx/host/internal/delivery"
)

// incoming is a message as Telegram sends it. The library's type would refuse all of one for a single kind of formatting that is newer than it.
type incoming struct {
	ID   int64 `json:"message_id"`
	Date int64
	From struct{ ID int64 }
	Chat struct {
		ID   int64
		Type string
	}
	Thread  int  `json:"message_thread_id"`
	IsTopic bool `json:"is_topic_message"`

	Text, Caption   string
	Entities        []entity
	CaptionEntities []entity   `json:"caption_entities"`
	Rich            *richBlock `json:"rich_message"`
	Album           string     `json:"media_group_id"`

	ForwardOrigin json.RawMessage `json:"forward_origin"`
	ReplyTo       *incoming       `json:"reply_to_message"`
	Quote         struct{ Text string }

	attachment string
}

// entity is a stretch of formatted text, measured in UTF-16 units.
type entity struct {
	Offset, Length int
	URL            string
}

// attachments are the keys of all that a person can send but text. A message with neither is one of Telegram's own, such as "X has joined".
// Where a message has two, the first names it better.
var attachments = []string{
	"animation", "live_photo", "photo", "video", "video_note", "voice", "audio", "document", "paid_media", "sticker", "story",
	"contact", "venue", "location", "poll", "checklist", "dice", "game", "widget",
}

func parseIncoming(raw json.RawMessage) (incoming, error) {
	var in incoming
	if err := json.Unmarshal(raw, &in); err != nil {
		return incoming{}, err
	}
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(raw, &keys); err != nil {
		return incoming{}, err
	}
	if i := slices.IndexFunc(attachments, func(key string) bool { return keys[key] != nil }); i >= 0 {
		in.attachment = strings.ReplaceAll(attachments[i], "_", " ")
	} else if in.Rich != nil {
		in.attachment = in.Rich.attachment()
	}
	return in, nil
}

func (in incoming) message(channel, botID string) message {
	m := message{
		Key:        fmt.Sprintf("%d/%d/%d", in.Chat.ID, in.ID, in.Date),
		From:       delivery.Address{Bot: channel, Chat: delivery.ChatID(in.Chat.ID)},
		User:       in.From.ID,
		Text:       in.words(),
		Received:   time.Now(),
		Forwarded:  in.ForwardOrigin != nil,
		Attachment: in.attachment,
		Quote:      in.Quote.Text,
	}
	if in.IsTopic { // a plain reply has a thread id too
		m.From.Topic = in.Thread
	}
	m.Last = &piece{Length: units(in.Text), Album: in.Album, Sent: in.Date, Received: m.Received}
	m.Last.Full = m.Last.Length == maxPart || utf8.RuneCountInString(in.Text) == maxPart
	if earlier := in.ReplyTo; earlier != nil {
		m.Answers = earlier.words()
		if strconv.FormatInt(earlier.From.ID, 10) == botID && earlier.ForwardOrigin == nil {
			m.Session = sessionOf(earlier.Text)
		}
	}
	return m
}

// words is all the text of a message, wherever Telegram has put it.
func (in incoming) words() string {
	if in.Text == "" && in.Rich != nil {
		return strings.TrimSpace(in.Rich.markdown())
	}
	return cmp.Or(withLinks(in.Text, in.Entities), withLinks(in.Caption, in.CaptionEntities))
}

// withLinks writes each link's address after its words, since the text has only those.
func withLinks(text string, entities []entity) string {
	rest := utf16.Encode([]rune(text))
	done := 0
	var written strings.Builder
	for _, e := range entities {
		ahead := e.Offset + e.Length - done
		if e.URL == "" || ahead <= 0 || ahead > len(rest) {
			continue
		}
		fmt.Fprintf(&written, "%s (%s)", string(utf16.Decode(rest[:ahead])), e.URL)
		rest = rest[ahead:]
		done += ahead
	}
	return written.String() + string(utf16.Decode(rest))
}

// units measures text as Telegram's clients do.
func units(text string) int { return len(utf16.Encode([]rune(text))) }
