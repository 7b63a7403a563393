package api

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/web"
)

// answerPatience is how long a question waits before it counts as a no.
const answerPatience = 5 * time.Minute

func (c *call) link() (any, error) {
	return map[string]string{"url": "http://" + c.Host + "/#/sign-in/" + c.gate.NewCode()}, nil
}

func (c *call) signIn() (any, error) {
	var body struct{ Code string }
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	key, ok := c.gate.SignIn(c.w, c.Request, body.Code)
	if !ok {
		return nil, fault.Usage.Errorf("This link has been used, or is too old. Run `apx web` for a new one.")
	}
	return map[string]string{"key": key}, nil
}

func (c *call) markdown() (any, error) {
	var body struct{ Text string }
	err := c.decode(&body)
	return map[string]string{"html": web.Markdown(body.Text)}, err
}

func (c *call) chain(r session.Record) (any, error) {
	family, err := c.service.Family(c.Context(), r)
	if err != nil {
		return nil, err
	}
	return c.views(family)
}

// confirm puts a question in a turn's stream, and waits for the request that answers it.
func (c *call) confirm(ctx context.Context, send func(map[string]any), question string) bool {
	id, answer := rand.Text(), make(chan bool, 1)
	c.questions.Store(id, answer)
	defer c.questions.Delete(id)
	send(map[string]any{"type": "confirm", "id": id, "question": question})
	select {
	case allowed := <-answer:
		return allowed
	case <-time.After(answerPatience):
	case <-ctx.Done():
	}
	return false
}

func (c *call) answer() (any, error) {
	var body struct{ Allow bool }
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	answer, open := c.questions.LoadAndDelete(c.PathValue("id"))
	if !open {
		return nil, fault.NotFound.Errorf("this question is no longer open")
	}
	answer.(chan bool) <- body.Allow
	return map[string]bool{"allow": body.Allow}, nil
}
