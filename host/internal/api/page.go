package api

import (
	"context"
	"crypto/rand"
	"io"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/web"
	"github.com/apx-runtimes/apx/internal/wire"
)

const (
	maxPatch = 512 << 10
	maxDays  = 366
	// answerPatience is how long a question waits before it counts as a no.
	answerPatience = 5 * time.Minute
)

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

func (c *call) chain() (any, error) {
	r, err := c.record()
	if err != nil {
		return nil, err
	}
	family, err := c.service.Family(c.Context(), r)
	if err != nil {
		return nil, err
	}
	return c.views(family)
}

func (c *call) diff() (any, error) {
	r, err := c.record()
	if err != nil {
		return nil, err
	}
	change, err := c.service.Change(c.Context(), r)
	if err != nil {
		return nil, err
	}
	changed, err := change.Files(c.Context())
	if err != nil {
		return nil, err
	}
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(change.Patch(c.Context(), writer, false)) }()
	patch, err := io.ReadAll(io.LimitReader(reader, maxPatch+1))
	if err != nil {
		return nil, err
	}
	text := c.service.Redactor()(wire.Clip(string(patch), maxPatch))
	return map[string]any{"files": changed, "patch": text, "truncated": len(patch) > maxPatch, "warnings": append([]string{}, change.Notes...)}, nil
}

func (c *call) usage() (any, error) {
	count, err := c.count("days", 14)
	if err != nil {
		return nil, err
	}
	year, month, today := time.Now().Date()
	first := time.Date(year, month, today+1-min(max(count, 1), maxDays), 0, 0, 0, 0, time.Local)
	ledger, err := c.service.Usage(c.Context(), service.Filter{AllProjects: true, Since: first})
	if err != nil {
		return nil, err
	}
	var days []map[string]any
	for day := first; day.Before(time.Now()); day = day.AddDate(0, 0, 1) {
		days = append(days, map[string]any{"day": day.Format(time.DateOnly), "runtimes": ledger.On(day).By("runtime")})
	}
	return map[string]any{"days": days, "runtimes": ledger.By("runtime")}, nil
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
