package api

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strconv"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// attemptBody has the keys that a new run, a follow-up and a retry share.
type attemptBody struct {
	Runtime, Permission string
	TimeoutMs           uint32
	Background          *bool
	service.TaskArguments
	service.SandboxArguments
}

func (b attemptBody) addTo(request *service.Request) (err error) {
	request.Task, err = b.Task()
	if err != nil {
		return err
	}
	request.Sandbox = b.From(folderOf(*request))
	request.Runtime = b.Runtime
	request.Timeout = time.Duration(b.TimeoutMs) * time.Millisecond
	if b.Background != nil {
		request.Background = *b.Background
	}
	if b.Permission == "" {
		return nil
	}
	var typed home.Permission
	if err := typed.UnmarshalText([]byte(b.Permission)); err != nil {
		return fault.Usage.Errorf("permission: %w", err)
	}
	request.Permission = typed.Level
	return nil
}

// runBody is for a new run and for a follow-up.
type runBody struct {
	attemptBody
	Prompt   string
	Worktree bool
	// Pool is for a new run.
	Pool string
	// Queue and Interrupt are for a follow-up.
	Queue, Interrupt bool
	// Agent is for a follow-up. A new run has it in its path.
	Agent string
	service.OptionArguments
	// The Node APX's clients send these two, which change nothing about a run.
	Title   json.RawMessage
	TaskRef json.RawMessage `json:"task_ref"`
}

func (b runBody) addTo(request *service.Request) (err error) {
	if b.Agent != "" && request.From == nil {
		return fault.Usage.Errorf("agent is for a follow-up; for a new run, post to /api/projects/{pid}/agents/{slug}/runtime")
	}
	if request.From != nil {
		request.Agent = b.Agent
	}
	request.Options, err = b.Options(openerIn(folderOf(*request)))
	if err != nil {
		return err
	}
	request.IfBusy, err = service.IfBusyOf(b.Queue, b.Interrupt)
	if err != nil {
		return err
	}
	if request.IfBusy != 0 && request.From == nil {
		return fault.Usage.Errorf("queue and interrupt are for a follow-up, and this is a new run; leave them out")
	}
	if b.Pool != "" && request.From != nil {
		return fault.Usage.Errorf("pool is for a new run, and a follow-up stays where its session is; leave it out")
	}
	request.Pool = b.Pool
	request.Prompt = b.Prompt
	request.Worktree = b.Worktree
	return b.attemptBody.addTo(request)
}

// folderOf is where a request's relative paths start, since the daemon's own folder means nothing to a client.
func folderOf(request service.Request) string {
	if request.From != nil {
		return request.From.Cwd
	}
	return request.Project.Root
}

func openerIn(dir string) service.Opener {
	return func(path string) (io.ReadCloser, error) {
		if filepath.IsAbs(path) {
			return files.Open(path)
		}
		if dir == "" {
			return nil, fmt.Errorf("%s is relative, and this project has no folder", path)
		}
		return files.Open(filepath.Join(dir, path))
	}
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

func (c *call) run() (any, error) {
	project, err := c.project()
	if err != nil {
		return nil, err
	}
	return c.launch(service.Request{Project: project, Agent: c.PathValue("slug")})
}

func (c *call) followUp() (any, error) {
	r, err := c.record()
	if err != nil {
		return nil, err
	}
	return c.launch(service.Request{From: &r, Background: true})
}

func (c *call) launch(request service.Request) (any, error) {
	var body runBody
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	if err := body.addTo(&request); err != nil {
		return nil, err
	}
	return c.start(request)
}

// start never ties a run to its request: a client that leaves, or a daemon that stops, ends only the waiting.
func (c *call) start(request service.Request) (any, error) {
	task := request.Task
	if !c.hasToken(c.Request) && (task.Check != nil || task.Setup != nil || task.Copy != nil) {
		return nil, fault.Usage.Errorf("check, setup and copy need the token; the page's sign-in gets those that runtimes.toml has for the project")
	}
	if !c.hasToken(c.Request) && request.Sandbox.Widens() {
		return nil, fault.Usage.Errorf("widening the sandbox, or doing without it, needs the token; the page's sign-in can only ask for it")
	}
	if !c.hasToken(c.Request) && request.Pool != "" {
		return nil, fault.Usage.Errorf("sending files to a pool needs the token; use `apx run --pool`")
	}
	started, err := c.service.Start(context.WithoutCancel(c.Context()), request)
	if err != nil {
		return nil, err
	}
	warnings := append([]string{}, started.Warnings...)
	if request.Background && !started.FailedToStart {
		started.Release()
		c.status = http.StatusAccepted
		return runReply{Record: started.Record, Status: "launched", APCSession: started.Record.ID, Background: true, Warnings: warnings}, nil
	}
	outcome, err := started.Wait(c.Context())
	if err != nil {
		return nil, fmt.Errorf("the run %s goes on, but the wait for it has ended: %w", started.Record.ID, err)
	}
	warnings = append(warnings, outcome.Switches()...)
	warnings = append(warnings, outcome.Warnings...)
	r := outcome.Record
	return runReply{Record: r, Status: string(r.Status), Failed: !r.Succeeded(), APCSession: r.ID, Stderr: c.service.StderrTail(r), Hint: outcome.Hint, Warnings: warnings}, nil
}

func (c *call) answerRun() (any, error) {
	var body struct{ Answer, Question string }
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	r, err := c.record()
	if err != nil {
		return nil, err
	}
	by := "a sign-in (web page)"
	if c.hasToken(c.Request) {
		by = "the token (HTTP)"
	}
	return c.service.Answer(c.Context(), r, service.Reply{Question: body.Question, Answer: body.Answer, By: by})
}

func (c *call) cancel() (any, error) {
	r, err := c.record()
	if err != nil {
		return nil, err
	}
	outcome, _, err := c.service.Cancel(c.Context(), r)
	if err != nil {
		return nil, err
	}
	return c.viewer().view(outcome.Record, outcome.Record), nil
}

// events sends a run's events from the start, or after Last-Event-ID, and last the session.
// If it cannot go on, the stream closes with no end, and the client asks again.
func (c *call) events() (any, error) {
	r, err := c.record()
	if err != nil {
		return nil, err
	}
	seen, _ := strconv.Atoi(c.Header.Get("Last-Event-ID"))
	send := c.stream("text/event-stream")
	number := 0
	err = c.service.Events(c.Context(), r, true, func(event run.Event) {
		number++
		if number > seen {
			send("id: %d\ndata: %s\n\n", number, oneLine(event))
		}
	})
	if err != nil {
		return nil, nil
	}
	outcome, err := c.service.Outcome(c.Context(), r)
	if err == nil && (outcome.Record.Status != session.Running || r.Format == 0) { // the Node APX's runs cannot be followed
		send("data: %s\n\n", oneLine(run.End(outcome.Record)))
	}
	return nil, nil
}
