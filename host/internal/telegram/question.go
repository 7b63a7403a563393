package telegram

// The questions of runs with --ask. A button has all that its answer needs, so it still works after a restart.

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/apx-runtimes/apx/host/internal/delivery"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Ask sends a run's question, whole, with its buttons under the last part.
func (c *Channel) Ask(ctx context.Context, to delivery.Address, r session.Record, q session.Question) error {
	button := func(text string, answer session.Answer) models.InlineKeyboardButton {
		return models.InlineKeyboardButton{Text: text, CallbackData: strings.Join([]string{string(answer), r.ID, q.ID}, " ")}
	}
	buttons := models.InlineKeyboardMarkup{InlineKeyboard: [][]models.InlineKeyboardButton{{button("Allow", session.Allow), button("Deny", session.Deny)}}}
	// Each line of the command is marked, so that none can pass for apx's own.
	command := "| " + strings.ReplaceAll(q.Text, "\n", "\n| ")
	parts := Split(c.service.Redactor()(fmt.Sprintf("❓ %s (%s) asks to use %s:\n\n%s", who(r), r.ID, q.Tool, command)))
	if len(parts) == 1 {
		return c.send(ctx, to, parts[0], buttons)
	}
	for _, part := range parts {
		if err := c.Send(ctx, to, part); err != nil {
			return err
		}
	}
	return c.send(ctx, to, fmt.Sprintf("❓ Allow all that is in the %d messages above?", len(parts)), buttons)
}

// takePress stores the answer to a run's question before it returns, and so before Telegram is told that the press has arrived.
func (c *Channel) takePress(ctx context.Context, press *models.CallbackQuery) {
	var note string
	if words := strings.Fields(press.Data); len(words) == 3 {
		reply := service.Reply{Answer: words[0], Question: words[2], By: fmt.Sprintf("user %d (Telegram)", press.From.ID)}
		note = c.answerRun(ctx, words[1], reply)
	} else {
		note = c.answerConfirmation(press.Data)
	}
	c.work.Go(func() {
		const longestNote = 190 // Telegram takes 200 characters
		// The answer stands without it.
		_, _ = c.api.AnswerCallbackQuery(ctx, &bot.AnswerCallbackQueryParams{CallbackQueryID: press.ID, Text: plain.Line(note, longestNote)})
	})
}

// answerRun returns what to tell the person.
func (c *Channel) answerRun(ctx context.Context, id string, reply service.Reply) string {
	r, err := c.service.Get(ctx, id, "")
	if err != nil {
		return err.Error()
	}
	q, err := c.service.Answer(ctx, r, reply)
	if err != nil {
		return err.Error()
	}
	if q.Answer == session.Allow {
		return "Allowed."
	}
	return "Denied."
}
