package telegram

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-telegram/bot/models"

	"github.com/apx-runtimes/apx/host/internal/delivery"
	"github.com/apx-runtimes/apx/host/internal/poll"
)

const (
	longPoll = 40 * time.Second
	// shortPoll is for while a message waits for its next piece.
	shortPoll = time.Second
	// fullBatch is how many updates Telegram sends at most.
	fullBatch       = 100
	shortestBackoff = 100 * time.Millisecond
	longestBackoff  = 5 * time.Second
)

// update is decoded in two steps, so that one that apx cannot read costs no other.
type update struct {
	ID      int64           `json:"update_id"`
	Message json.RawMessage `json:"message"`
	Press   json.RawMessage `json:"callback_query"`
}

// pollRefusal is Telegram's error for a poll.
type pollRefusal struct {
	Code        int `json:"error_code"`
	Description string
	Parameters  struct {
		RetryAfter int `json:"retry_after"`
	}
}

func (r *pollRefusal) Error() string {
	switch r.Code {
	case http.StatusUnauthorized, http.StatusNotFound:
		return "Telegram refuses the token; correct bot_token in config.json and restart"
	case http.StatusConflict:
		return "another program is polling this bot, or it has a webhook; stop that one (" + r.Description + ")"
	}
	return fmt.Sprintf("Telegram answered %d: %s", r.Code, r.Description)
}

// poll takes in updates until ctx is done. The library's own loop would not do: it confirms an update as soon as a handler starts,
// and a message must be on disk before that. Nor can it tell that no more has come.
func (c *Channel) poll(ctx context.Context) {
	var offset int64
	backoff := shortestBackoff
	for {
		next, err := c.pollOnce(ctx, offset)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			c.onProblem("")
			offset = next
			backoff = shortestBackoff
			continue
		}
		c.onProblem(c.blank(err))
		pause := backoff
		if refusal, ok := errors.AsType[*pollRefusal](err); ok {
			pause = max(pause, time.Duration(refusal.Parameters.RetryAfter)*time.Second)
		}
		poll.Sleep(ctx, pause)
		backoff = min(2*backoff, longestBackoff)
	}
}

// pollOnce confirms the updates before offset, and stores those that come. It returns the offset that confirms them, or 0 if none came,
// since after a quiet week Telegram's ids may start lower.
func (c *Channel) pollOnce(ctx context.Context, offset int64) (next int64, err error) {
	patience := longPoll
	if c.inbox.awaitsPieces() {
		patience = shortPoll
	}
	updates, err := c.getUpdates(ctx, offset, patience)
	if err != nil {
		return 0, err
	}
	var messages []message
	for _, u := range updates {
		next = u.ID + 1
		if m, wanted := c.take(ctx, u); wanted {
			messages = append(messages, m)
		}
	}
	whole, err := c.inbox.add(messages, time.Now(), len(updates) < fullBatch)
	if err != nil {
		return 0, fmt.Errorf("messages cannot be stored: %w", err)
	}
	for _, m := range whole {
		c.dispatch(ctx, m)
	}
	return next, nil
}

func (c *Channel) getUpdates(ctx context.Context, offset int64, patience time.Duration) ([]update, error) {
	ctx, cancel := context.WithTimeout(ctx, patience+20*time.Second)
	defer cancel()
	form := url.Values{
		"offset":  {strconv.FormatInt(offset, 10)},
		"timeout": {strconv.Itoa(int(patience.Seconds()))},
		// Without this, whatever was last set for the bot would apply.
		"allowed_updates": {`["message","callback_query"]`},
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.apiURL+"/bot"+c.token+"/getUpdates", strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var body struct {
		OK     bool
		Result []update
		pollRefusal
	}
	if err := json.NewDecoder(response.Body).Decode(&body); err != nil {
		return nil, fmt.Errorf("Telegram's answer, of status %d, cannot be read: %w", response.StatusCode, err) //nolint:staticcheck // a name
	}
	if !body.OK {
		return nil, &body.pollRefusal
	}
	return body.Result, nil
}

// take deals with an update, and returns its message if that is to be answered.
func (c *Channel) take(ctx context.Context, u update) (m message, wanted bool) {
	var press models.CallbackQuery
	if json.Unmarshal(u.Press, &press) == nil && slices.Contains(c.allowed, press.From.ID) {
		c.takePress(ctx, &press)
	}
	if u.Message == nil {
		return message{}, false
	}
	in, err := parseIncoming(u.Message)
	if err != nil {
		c.log.Warn("a message cannot be read", "update_id", u.ID, "error", err)
		return message{}, false
	}
	m = in.message(c.Name, c.botID())
	private := in.Chat.Type == "private"
	isService := m.Text == "" && m.Attachment == ""
	switch {
	case isService || in.From.ID == 0:
		return message{}, false
	case !slices.Contains(c.allowed, m.User):
		if private || m.isCommand() {
			c.turnAway(ctx, m.From, m.User)
		}
		return message{}, false
	}
	return m, private || m.Text != ""
}

// turnAway tells a stranger their id, which is what the owner needs to let them in. It does so once in a while, so that they cannot use up the bot's rate.
func (c *Channel) turnAway(ctx context.Context, to delivery.Address, user int64) {
	const pause, most = 10 * time.Minute, 100
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.strangers, func(_ int64, told time.Time) bool { return time.Since(told) > pause })
	if _, told := c.strangers[user]; told || len(c.strangers) >= most {
		return
	}
	c.strangers[user] = time.Now()
	c.log.Info("turned a stranger away", "user_id", user)
	c.work.Go(func() { c.say(ctx, to, fmt.Sprintf("This bot is private. Your user id is %d.", user)) })
}
