package telegram

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/apx-runtimes/apx/host/internal/delivery"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/poll"
)

const (
	// maxPart is in UTF-16 units, the stricter reading of Telegram's limit.
	maxPart      = 4096
	sendDeadline = 30 * time.Second
	sendTries    = 6
	// answerPatience is how long a question waits before it counts as a no.
	answerPatience = 5 * time.Minute
)

// Split cuts text into messages that Telegram takes, at line ends where it can.
func Split(text string) []string { return splitWithin(text, maxPart) }

func splitWithin(text string, limit int) []string {
	var parts []string
	for text = plain.Text(text); text != ""; {
		end := len(text)
		length := 0
		for i, r := range text {
			length += utf16.RuneLen(r)
			if length > limit {
				end = i
				if cut := strings.LastIndexByte(text[:i], '\n'); cut > i/2 {
					end = cut + 1
				}
				break
			}
		}
		if strings.TrimSpace(text[:end]) != "" {
			parts = append(parts, text[:end])
		}
		text = text[end:]
	}
	return parts
}

// Send sends one part, as plain text. It waits out a rate limit, and tries again a few times after a passing failure.
func (c *Channel) Send(ctx context.Context, to delivery.Address, part string) error {
	return c.send(ctx, to, part, nil)
}

func (c *Channel) send(ctx context.Context, to delivery.Address, part string, buttons models.ReplyMarkup) error {
	// One at a time for a chat, so that they share one wait after a 429.
	leave, err := c.chat(delivery.Address{Chat: to.Chat}).sending.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	for failures := 0; ; {
		// A request that has gone out is seen to its end, or a stop would leave it unknown whether it arrived.
		request, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendDeadline)
		_, err := c.api.SendMessage(request, &bot.SendMessageParams{
			ChatID: int64(c.currentID(to.Chat)), MessageThreadID: to.Topic, Text: part, ReplyMarkup: buttons,
			LinkPreviewOptions: &models.LinkPreviewOptions{IsDisabled: new(true)}, // a preview would fetch whatever address a runtime printed
		})
		cancel()
		var pause time.Duration
		limited, isLimited := errors.AsType[*bot.TooManyRequestsError](err)
		migrated, isMigrated := errors.AsType[*bot.MigrateError](err)
		switch {
		case err == nil:
			return nil
		case isLimited:
			pause = time.Duration(max(limited.RetryAfter, 1)) * time.Second
		case isMigrated && c.currentID(to.Chat) != delivery.ChatID(migrated.MigrateToChatID):
			c.mu.Lock()
			c.moved[to.Chat] = delivery.ChatID(migrated.MigrateToChatID)
			c.mu.Unlock()
		case to.Topic != 0 && errors.Is(err, bot.ErrorBadRequest): // the topic may be closed or deleted
			to.Topic = 0
		case errors.Is(err, bot.ErrorForbidden), errors.Is(err, bot.ErrorBadRequest):
			return fmt.Errorf("%w: %s", delivery.ErrUndeliverable, c.blank(err))
		case errors.Is(err, bot.ErrorUnauthorized), failures == sendTries-1:
			return errors.New(c.blank(err))
		default:
			pause = 100 * time.Millisecond << failures
			failures++
		}
		if !poll.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// currentID follows a group that has become a supergroup.
func (c *Channel) currentID(id delivery.ChatID) delivery.ChatID {
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(c.moved[id], id)
}

// say sends text of any length, and tells whether it all went. It gives up only on a chat that refuses for good.
func (c *Channel) say(ctx context.Context, to delivery.Address, text string) bool {
	for _, part := range Split(c.service.Redactor()(text)) {
		for err := c.Send(ctx, to, part); err != nil; err = c.Send(ctx, to, part) {
			c.log.Warn("a reply was not sent", "chat_id", to.Chat, "error", err)
			if errors.Is(err, delivery.ErrUndeliverable) || !poll.Sleep(ctx, 5*time.Second) {
				return false
			}
		}
	}
	return true
}

// typing shows the indicator until stop is called. It lasts five seconds at a time.
func (c *Channel) typing(ctx context.Context, to delivery.Address) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		for ticks := time.Tick(4 * time.Second); ; {
			_, _ = c.api.SendChatAction(ctx, &bot.SendChatActionParams{ChatID: int64(c.currentID(to.Chat)), MessageThreadID: to.Topic, Action: models.ChatActionTyping})
			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
		}
	}()
	return stop
}

// confirm asks a question with two buttons.
func (c *Channel) confirm(ctx context.Context, to delivery.Address, question string) bool {
	id, answer := rand.Text(), make(chan bool, 1)
	c.questions.Store(id, answer)
	defer c.questions.Delete(id)
	parts := Split(c.service.Redactor()(question))
	buttons := models.InlineKeyboardMarkup{InlineKeyboard: [][]models.InlineKeyboardButton{{{Text: "Allow", CallbackData: "y" + id}, {Text: "Refuse", CallbackData: "n" + id}}}}
	if !c.say(ctx, to, strings.Join(parts[:len(parts)-1], "")) || c.send(ctx, to, parts[len(parts)-1], buttons) != nil {
		return false
	}
	select {
	case allowed := <-answer:
		return allowed
	case <-time.After(answerPatience):
		c.say(ctx, to, "There was no answer in five minutes, which counts as a no.")
	case <-ctx.Done():
	}
	return false
}

// answerConfirmation takes the data of a button that confirm has sent, and returns what to tell the person.
func (c *Channel) answerConfirmation(data string) string {
	answer, open := c.questions.LoadAndDelete(data[min(1, len(data)):])
	if !open {
		return "This question is no longer open."
	}
	allowed := data[0] == 'y'
	answer.(chan bool) <- allowed
	if allowed {
		return "Allowed."
	}
	return "Refused."
}
