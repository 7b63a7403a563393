package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// attemptBody has the keys that a new run, a follow-up and a retry share.
type attemptBody struct {
	request.RuntimeChoice
	request.Attempt
	request.Origin
	TimeoutMs  uint32 `json:"timeoutMs"`
	Background *bool  `json:"background"`
	// UUID lets a client ask again when it has had no answer.
	UUID *uuid.UUID `json:"uuid"`
}

func (b attemptBody) addTo(req *request.Request) {
	req.RuntimeChoice, req.Attempt, req.Origin = b.RuntimeChoice, b.Attempt, b.Origin
	req.Timeout = cmp.Or(b.Timeout, request.DurationOf(time.Duration(b.TimeoutMs)*time.Millisecond))
	req.Background = *cmp.Or(b.Background, &req.Background)
	if b.UUID != nil {
		req.UUID = b.UUID.String()
	}
}

// runBody is for a new run and for a follow-up. A new run has its agent in its path.
type runBody struct {
	attemptBody
	Prompt string `json:"prompt"`
	// ProjectCheck asks for the check that the user has set, and so takes no right to name a command.
	ProjectCheck bool `json:"project_check"`
	request.AgentChoice
	request.Place
	request.IfBusy
	request.Options
	request.Naming
	// The Node APX's clients send these two, which change nothing about a run.
	Title   json.RawMessage `json:"title"`
	TaskRef json.RawMessage `json:"task_ref"`
}

// caller tells a client with the token from the page.
func (c *call) caller() request.Caller {
	if c.hasToken(c.Request) {
		return c.service.Caller.As(request.Token, run.Ceiling{})
	}
	return c.service.Caller.As(request.SignIn, run.Ceiling{})
}

// runReply is a session with the keys that the Node APX's clients read.
type runReply struct {
	session.Record
	// Status hides the record's, to say "launched" for a run that has only started.
	Status string `json:"status"`
	// Failed also tells of a failed check, which Status does not.
	Failed     bool     `json:"failed"`
	APCSession string   `json:"apc_session"`
	Background bool     `json:"background"`
	Stderr     string   `json:"stderr"`
	Hint       string   `json:"hint"`
	Warnings   []string `json:"warnings"`
}

func (c *call) run(at place) (any, error) {
	return c.launch(request.Request{Project: at.project, Folder: at.folder})
}

func (c *call) followUp(r session.Record) (any, error) {
	return c.launch(request.Request{From: &r, Background: true})
}

func (c *call) launch(req request.Request) (any, error) {
	var body runBody
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	if body.Agent != "" && req.From == nil {
		return nil, fault.Usage.Errorf("agent is for a follow-up; for a new run, post to /api/projects/{pid}/agents/{slug}/runtime")
	}
	body.addTo(&req)
	req.Agent, req.Prompt, req.WantsCheck = cmp.Or(body.Agent, c.PathValue("slug")), body.Prompt, body.ProjectCheck
	req.Place, req.IfBusy, req.Options, req.Naming = body.Place, body.IfBusy, body.Options, body.Naming
	return c.start(req)
}

// start never ties a run to its request: a client that leaves, or a daemon that stops, ends only the waiting.
func (c *call) start(req request.Request) (any, error) {
	req.Caller = c.caller()
	if req.From != nil { // The daemon's own folder means nothing to a client.
		req.Folder = req.From.Cwd
	}
	started, err := c.service.StartOnce(context.WithoutCancel(c.Context()), req)
	if err != nil {
		return nil, err
	}
	warnings := append([]string{}, started.Warnings...)
	if started.StartedBefore {
		warnings = append(warnings, "this run had been started already, so nothing new was started")
	}
	if req.Background && !started.FailedToStart {
		started.Release()
		c.status = http.StatusAccepted
		return runReply{Record: started.Record, Status: "launched", APCSession: started.Record.ID, Background: true, Warnings: warnings}, nil
	}
	chain, err := started.Wait(c.Context())
	if err != nil {
		return nil, fmt.Errorf("the run %s goes on, but the wait for it has ended: %w", started.Record.ID, err)
	}
	warnings = append(warnings, chain.Switches()...)
	warnings = append(warnings, chain.Warnings...)
	r := chain.Record
	return runReply{Record: r, Status: string(r.Status), Failed: !r.Succeeded(), APCSession: r.ID, Stderr: c.service.StderrTail(r), Hint: chain.Hint, Warnings: warnings}, nil
}

func (c *call) answerRun(r session.Record) (any, error) {
	var body struct{ Answer, Question string }
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	return c.service.Answer(c.Context(), r, service.Reply{Question: body.Question, Answer: body.Answer, By: string(c.caller().Kind)})
}

func (c *call) cancel(r session.Record) (any, error) {
	chain, _, err := c.service.Cancel(c.Context(), r)
	if err != nil {
		return nil, err
	}
	return c.viewer().view(chain.Record, chain.Record), nil
}

// events sends a run's events from the start, or after Last-Event-ID, and last the session.
// If it cannot go on, the stream closes with no end, and the client asks again.
func (c *call) events(r session.Record) (any, error) {
	seen, _ := strconv.Atoi(c.Header.Get("Last-Event-ID"))
	send := c.stream("text/event-stream")
	number := 0
	err := c.service.Events(c.Context(), r, true, func(event run.Event) {
		number++
		if number > seen {
			send("id: %d\ndata: %s\n\n", number, oneLine(event))
		}
	})
	if err != nil {
		return nil, nil
	}
	chain, err := c.service.Chain(c.Context(), r)
	if err == nil && (chain.Record.Status != session.Running || r.Format == 0) { // the Node APX's runs cannot be followed
		send("data: %s\n\n", oneLine(run.End(chain.Record)))
	}
	return nil, nil
}
