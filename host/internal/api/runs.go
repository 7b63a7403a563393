package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// runBody is for a new run and for a follow-up.
type runBody struct {
	Runtime, Prompt, Permission string
	TimeoutMs                   uint32
	Background                  *bool
	Worktree                    bool
}

// runReply is a session with the keys that the Node APX's clients read.
type runReply struct {
	session.Record
	// Status hides the record's, to say "launched" for a run that has only started.
	Status     string   `json:"status"`
	APCSession string   `json:"apc_session"`
	Background bool     `json:"background"`
	Stderr     string   `json:"stderr"`
	Hint       string   `json:"hint"`
	Warnings   []string `json:"warnings"`
}

func (c *call) run() (any, error) {
	project, slug, err := c.agent()
	if err != nil {
		return nil, err
	}
	request := run.Request{Project: project, Agent: slug, Dir: project.Root}
	if project.Root == "" { // the daemon has no current folder to offer
		request.Dir = c.launcher.Home.Path("projects", project.ID, "workspace")
		if err := os.MkdirAll(request.Dir, files.PrivateDir); err != nil {
			return nil, err
		}
	}
	return c.launch(request, false)
}

func (c *call) followUp() (any, error) {
	r, err := c.record()
	if err != nil {
		return nil, err
	}
	return c.launch(c.launcher.Continuing(r), true)
}

// launch never ties a run to its request: a client that leaves, or a daemon that stops, ends only the waiting.
func (c *call) launch(request run.Request, background bool) (any, error) {
	var body runBody
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	if body.Permission != "" {
		var level home.Permission
		if err := level.UnmarshalText([]byte(body.Permission)); err != nil {
			return nil, fault.Usage.Errorf("permission: %w", err)
		}
		request.Permission = level.Level
	}
	request.Runtime, request.Prompt = cmp.Or(body.Runtime, request.Runtime), body.Prompt
	request.Worktree = body.Worktree && request.Parent == ""
	request.Timeout, request.Background = time.Duration(body.TimeoutMs)*time.Millisecond, *cmp.Or(body.Background, &background)
	started, err := c.launcher.Start(context.WithoutCancel(c.Context()), request)
	if err != nil {
		return nil, err
	}
	if request.Background && !started.Stillborn {
		started.Release()
		c.status = http.StatusAccepted
		return runReply{Record: started.Record, Status: "launched", APCSession: started.Record.ID, Background: true, Warnings: append([]string{}, started.Warnings...)}, nil
	}
	outcome, err := started.Await(c.Context())
	if err != nil {
		return nil, fmt.Errorf("the run %s goes on, but the wait for it has ended: %w", started.Record.ID, err)
	}
	r := outcome.Record
	return runReply{
		Record: r, Status: string(r.Status), APCSession: r.ID, Stderr: c.launcher.StderrTail(r), Hint: outcome.Hint,
		Warnings: append([]string{}, slices.Concat(started.Warnings, outcome.Switches(), outcome.Warnings)...),
	}, nil
}

func (c *call) cancel() (any, error) {
	r, err := c.record()
	if err != nil {
		return nil, err
	}
	outcome, _, err := c.launcher.Stop(r)
	return c.views()(outcome.Record), err
}

// events sends a run's events from the start, or after Last-Event-ID, and last the session.
func (c *call) events() (any, error) {
	r, err := c.record()
	if err != nil {
		return nil, err
	}
	seen, _ := strconv.Atoi(c.Header.Get("Last-Event-ID"))
	send, number := c.stream("text/event-stream"), 0
	c.launcher.Events(c.Context(), r, true, func(event run.Event) {
		if number++; number > seen {
			send("id: %d\ndata: %s\n\n", number, oneLine(event))
		}
	})
	if outcome, err := c.launcher.Standing(r); err == nil && c.Context().Err() == nil {
		send("data: %s\n\n", oneLine(run.End(outcome.Record)))
	}
	return nil, nil
}
