package telegram

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/superagent"
)

const runUsage = "/run RUNTIME [agent=SLUG] [project=NAME] [permission=LEVEL] [ask=yes] PROMPT"

const help = "Write to me, and I will hand work to a coding CLI and tell you how it went. These need no model:\n\n" +
	runUsage + "\n/sessions lists the newest runs\n/cancel ID stops one\n/new forgets this conversation\n\nReply to a result to send its session a follow-up."

var commands = map[string]func(v *visit, ctx context.Context, scope superagent.Scope, rest string) (string, error){
	"run": (*visit).run, "sessions": (*visit).sessions, "cancel": (*visit).cancel, "new": (*visit).forget,
}

// nextWord splits off the first word, and leaves the rest as it was typed.
func nextWord(text string) (word, rest string) {
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		return text[:i], strings.TrimSpace(text[i:])
	}
	return text, ""
}

// parseCommand reads "/name@bot …".
func parseCommand(text string) (name, addressee string) {
	word, _ := nextWord(text)
	if word, ok := strings.CutPrefix(word, "/"); ok {
		name, addressee, _ = strings.Cut(strings.ToLower(word), "@")
	}
	return name, addressee
}

func (v *visit) command(ctx context.Context) (string, error) {
	name, addressee := parseCommand(v.message.Text)
	switch {
	case addressee != "" && !v.isCalled(ctx, addressee):
		return "", nil
	case commands[name] == nil:
		return help, nil
	}
	scope, err := v.scope()
	if err != nil {
		return "", err
	}
	_, rest := nextWord(v.message.Text)
	return commands[name](v, ctx, scope, rest)
}

// isCalled tells whether a command in a group is for this bot.
func (c *Channel) isCalled(ctx context.Context, name string) bool {
	username, _ := c.username.Load().(string)
	if username == "" {
		me, err := c.api.GetMe(ctx)
		if err != nil {
			return true
		}
		username = me.Username
		c.username.Store(username)
	}
	return strings.EqualFold(name, username)
}

func (v *visit) run(ctx context.Context, scope superagent.Scope, rest string) (string, error) {
	var task superagent.Task
	task.Runtime, task.Prompt = nextWord(rest)
	var project, ask string
	options := map[string]*string{"agent": &task.Agent, "project": &project, "permission": &task.Permission, "ask": &ask}
	for {
		word, after := nextWord(task.Prompt)
		name, value, found := strings.Cut(word, "=")
		option := options[strings.ToLower(name)]
		if !found || option == nil {
			break
		}
		*option, task.Prompt = value, after
	}
	task.Project = home.Loose(project)
	asks, known := map[string]bool{"": false, "no": false, "false": false, "yes": true, "true": true}[strings.ToLower(ask)]
	if task.Prompt == "" || !known {
		return "", errors.New("write it as " + runUsage)
	}
	task.Ask = &asks
	task.Prompt = v.message.withContext(task.Prompt)
	v.callback.Direct = true
	started, err := scope.Delegate(ctx, task)
	if err != nil {
		return "", err
	}
	return announcement(started), nil
}

func (*visit) sessions(ctx context.Context, scope superagent.Scope, rest string) (string, error) {
	records, err := scope.Recent(ctx, superagent.SessionFilter{Project: home.Loose(rest)})
	var lines []string
	for _, r := range records {
		lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%s · %s · %s · %s · %s", r.Name(), who(r), r.Standing(), r.Subject(40), plain.Line(cmp.Or(r.Result, r.Error), 80)), " · "))
	}
	return cmp.Or(unmarked(strings.Join(lines, "\n")), "No sessions yet."), err
}

func (v *visit) cancel(ctx context.Context, scope superagent.Scope, rest string) (string, error) {
	rest = cmp.Or(rest, v.message.Session)
	if rest == "" {
		running, err := scope.Recent(ctx, superagent.SessionFilter{Status: string(session.Running), Limit: 2})
		if err != nil || len(running) != 1 || running[0].Started.After(v.message.Received.Add(time.Second)) { // handled again after a crash, it must not stop a later run
			return "Write /cancel ID; /sessions shows what is running.", err
		}
		rest = running[0].Name()
	}
	r, err := scope.Find(ctx, rest)
	if err != nil {
		return "", err
	}
	chain, _, err := v.service.Cancel(ctx, r)
	return fmt.Sprintf("Session %s is %s.", r.Name(), chain.Record.Standing()), err
}

func (v *visit) forget(context.Context, superagent.Scope, string) (string, error) {
	return "This conversation starts afresh.", v.conversation().Archive()
}
