// Package telegram is the chat surface: it serves one bot's users, and sends what the daemon has to deliver.
package telegram

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-telegram/bot"
	"github.com/hashicorp/go-hclog"

	"github.com/apx-runtimes/apx/host/internal/delivery"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/superagent"
)

// Deliverer starts the runs whose result a chat is owed.
type Deliverer interface {
	// Launch stores the callback and starts the run, unless a run with the request's UUID has been started before.
	Launch(ctx context.Context, callback delivery.Callback, req request.Request) (superagent.Started, error)
	// Finish ends the callback of a run that Launch waited for. If the chat was not told, the result is sent after all.
	Finish(id string, told bool)
}

// Channel is one bot.
type Channel struct {
	Name string

	token, apiURL, project string
	allowed                []int64
	service                service.Service
	log                    hclog.Logger
	api                    *bot.Bot
	inbox                  *inbox
	deliverer              Deliverer
	// onProblem is told why polling fails, and "" once it works.
	onProblem func(string)
	work      sync.WaitGroup

	// questions has a channel for each open confirmation, by id.
	questions sync.Map
	// username is the bot's own, once Telegram has been asked for it.
	username atomic.Value

	mu        sync.Mutex
	chats     map[delivery.Address]*chat
	moved     map[delivery.ChatID]delivery.ChatID
	strangers map[int64]time.Time
}

// Channels checks the configuration and returns its bots. It calls nothing.
func Channels(config home.TelegramConfig, svc service.Service, log hclog.Logger) ([]*Channel, error) {
	if config.Enabled != nil && !*config.Enabled {
		return nil, nil
	}
	var channels []*Channel
	for i, entry := range config.Channels {
		c := &Channel{
			Name: cmp.Or(entry.Name, "default"), project: string(entry.Project), service: svc,
			token:  strings.TrimSpace(cmp.Or(entry.Token, os.Getenv("BOT_TELEGRAM_TOKEN"), os.Getenv("TELEGRAM_BOT_TOKEN"))),
			apiURL: strings.TrimRight(cmp.Or(config.APIURL, "https://api.telegram.org"), "/"),
			chats:  map[delivery.Address]*chat{}, moved: map[delivery.ChatID]delivery.ChatID{}, strangers: map[int64]time.Time{},
		}
		c.log = log.With("channel", c.Name)
		err := c.configure(entry)
		if slices.ContainsFunc(channels, func(other *Channel) bool { return other.Name == c.Name || other.botID() == c.botID() }) {
			err = cmp.Or(err, errors.New("its name or its bot is that of an earlier channel; give each its own"))
		}
		if err != nil {
			return nil, fault.Usage.Errorf("%s: telegram.channels[%d]: %w", svc.Home.ConfigPath(), i, err)
		}
		channels = append(channels, c)
	}
	return channels, nil
}

func (c *Channel) configure(entry home.ChannelConfig) (err error) {
	_, secret, _ := strings.Cut(c.token, ":")
	if _, err := strconv.ParseUint(c.botID(), 10, 64); err != nil || secret == "" || url.PathEscape(secret) != secret {
		return errors.New("bot_token must be the token from @BotFather, which looks like 123456:ABC-DEF")
	}
	for _, typed := range append([]home.Loose{entry.Owner}, entry.Allowed...) {
		if id, err := strconv.ParseInt(string(typed), 10, 64); err == nil {
			c.allowed = append(c.allowed, id)
		} else if typed != "" {
			return fmt.Errorf("%q is not a user id, which is a number; the bot tells anyone who writes to it theirs", typed)
		}
	}
	c.api, err = bot.New(c.token, bot.WithServerURL(c.apiURL), bot.WithSkipGetMe())
	return err
}

func (c *Channel) botID() string {
	id, _, _ := strings.Cut(c.token, ":")
	return id
}

// blank takes the token out of an error, whose text may hold the request's URL.
func (c *Channel) blank(err error) string {
	_, secret, _ := strings.Cut(c.token, ":")
	return plain.Line(strings.ReplaceAll(err.Error(), secret, "[redacted]"), 500)
}

// Serve answers the bot's users until ctx is done.
func (c *Channel) Serve(ctx context.Context, deliverer Deliverer, onProblem func(string)) (err error) {
	c.deliverer = deliverer
	c.onProblem = onProblem
	c.inbox, err = openInbox(c.service.Home.Path("telegram", c.botID()+".json"))
	if err != nil {
		return err
	}
	defer c.work.Wait()
	for _, m := range c.inbox.unanswered() {
		m.again = true
		c.dispatch(ctx, m)
	}
	c.poll(ctx)
	return nil
}
