package api

import (
	"context"

	"github.com/apx-runtimes/apx/host/internal/conversation"
	"github.com/apx-runtimes/apx/host/internal/engine"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/superagent"
)

// turn reads a request to an agent or, on a route with no slug, to the super-agent.
func (c *call) turn(onRun func(run.Chain), confirm func(context.Context, string) bool) (superagent.Turn, error) {
	project, slug, err := c.agent()
	if err != nil {
		return superagent.Turn{}, err
	}
	var body struct {
		Prompt, Model, Conversation string
		Confirm                     bool
		engine.Tuning
	}
	if err := c.decode(&body); err != nil {
		return superagent.Turn{}, err
	}
	turn := superagent.Turn{
		Scope: superagent.Scope{Service: c.service, Project: project, Start: superagent.Blocking(c.service, false), OnRun: onRun},
		Agent: slug, Invocation: "exec", Model: body.Model, Tuning: body.Tuning, Prompt: body.Prompt,
	}
	if body.Confirm {
		turn.Confirm = confirm
	}
	if slug == "" {
		turn.Invocation = "chat"
	}
	turn.Conversation, err = conversation.With(c.service.Home, project.ID, slug).Open(body.Conversation)
	return turn, err
}

func (c *call) ask() (any, error) {
	turn, err := c.turn(nil, nil)
	if err != nil {
		return nil, err
	}
	return turn.Take(c.Context())
}

// askStreaming sends lines of JSON, and last one of type final or error.
func (c *call) askStreaming() (any, error) {
	var send func(map[string]any)
	turn, err := c.turn(func(started run.Chain) {
		send(map[string]any{"type": "session", "apc_session": started.Record.ID, "runtime": started.Record.Runtime})
	}, func(ctx context.Context, question string) bool { return c.confirm(ctx, send, question) })
	if err == nil {
		err = turn.Check()
	}
	if err != nil {
		return nil, err
	}
	write := c.stream("application/x-ndjson")
	send = func(line map[string]any) { write("%s\n", oneLine(line)) }
	turn.OnStart = func() { send(map[string]any{"type": "start", "conversation": turn.Conversation}) }
	turn.OnText = func(text string) { send(map[string]any{"type": "text", "text": text}) }
	turn.OnTool = func(step superagent.Step) {
		if step.Result == nil {
			send(map[string]any{"type": "tool_start", "tool": step.Tool, "args": step.Arguments})
		} else if c.Context().Err() == nil { // The result of a call that was cut off says nothing of the call.
			send(map[string]any{"type": "tool_result", "tool": step.Tool, "result": step.Result})
		}
	}
	switch answer, err := turn.Take(c.Context()); {
	case err == nil:
		send(map[string]any{"type": "final", "result": answer})
	case c.Context().Err() != nil: // A client that is still there to read this has not ended the request itself.
		send(map[string]any{"type": "error", "error": "the daemon was stopped before the answer was complete; once it is running, ask it to go on"})
	default:
		send(map[string]any{"type": "error", "error": err.Error()})
	}
	return nil, nil
}
