package superagent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/conversation"
	"github.com/apx-runtimes/apx/host/internal/engine"
	"github.com/apx-runtimes/apx/host/internal/run"
)

const (
	// maxSteps bounds the model calls of one turn, and maxCalls the tool calls.
	maxSteps = 12
	maxCalls = 40
)

// dialogue is a turn under way.
type dialogue struct {
	Turn
	Answer
	model  *engine.Engine
	system string
	policy policy
	log    *conversation.Log
	// history has the messages of each earlier turn, and said those of this one.
	history [][]engine.Message
	said    []engine.Message
}

func (d *dialogue) loop(ctx context.Context) error {
	var offered []engine.Tool
	for _, tool := range Tools() {
		if d.Agent == "" && d.policy.offers(tool) {
			offered = append(offered, tool.Tool)
		}
	}
	cutBefore := false
	for range maxSteps {
		reply, err := d.complete(ctx, offered)
		if err != nil {
			return err
		}
		if len(reply.ToolCalls) == 0 || d.Agent != "" {
			return d.finish(reply)
		}
		if reply.Cut && cutBefore {
			return fmt.Errorf("%s ran into the limit on tokens twice while it wrote a tool call; raise it with --max-tokens", d.Engine)
		}
		cutBefore = reply.Cut
		d.said = append(d.said, reply.Message)
		for _, call := range reply.ToolCalls {
			result := d.use(ctx, call, reply.Cut)
			d.said = append(d.said, toolResult(call, result))
		}
	}
	return fmt.Errorf("the super-agent was stopped after %d steps with no answer; ask it to go on, or split the task", maxSteps)
}

// complete asks the model, with less of the history each time that the request is too long for it.
func (d *dialogue) complete(ctx context.Context, tools []engine.Tool) (engine.Reply, error) {
	for {
		messages := append(slices.Concat(d.history...), d.said...)
		reply, err := d.model.Complete(ctx, engine.Request{System: d.system, Messages: messages, Tools: tools, Tuning: d.Tuning, OnText: d.OnText})
		d.Usage.InputTokens += reply.Usage.InputTokens
		d.Usage.OutputTokens += reply.Usage.OutputTokens
		if !errors.Is(err, engine.ErrTooLong) || len(d.history) == 0 {
			return reply, err
		}
		d.history = d.history[(len(d.history)+1)/2:]
		for i, message := range d.said {
			d.said[i] = message.Lasting()
		}
		d.warn("the conversation is too long for " + d.Engine + ", so it did not get the oldest turns")
	}
}

func (d *dialogue) finish(reply engine.Reply) error {
	switch empty := strings.TrimSpace(reply.Content) == ""; {
	case empty && reply.Cut:
		return fmt.Errorf("%s ran into the limit on tokens before it had answered; raise it with --max-tokens", d.Engine)
	case empty:
		return fmt.Errorf("%s gave an empty answer; try again, or use another model", d.Engine)
	case reply.Cut:
		d.warn("the answer stopped at the limit on tokens; raise it with --max-tokens")
	}
	d.Text = reply.Content
	reply.ToolCalls = nil // an agent was offered no tools
	d.said = append(d.said, reply.Message)
	return nil
}

func (d *dialogue) warn(warning string) {
	if !slices.Contains(d.Warnings, warning) {
		d.Warnings = append(d.Warnings, warning)
	}
}

func toolResult(call engine.ToolCall, result any) engine.Message {
	return engine.Message{Role: engine.ToolRole, ToolCallID: call.ID, Content: Encode(result)}
}

func failure(text string) map[string]string { return map[string]string{"error": text} }

// use makes a tool call. A failure is a result too, which the model can act on.
func (d *dialogue) use(ctx context.Context, call engine.ToolCall, answerWasCut bool) any {
	step := Step{Tool: call.Name, Arguments: json.RawMessage(call.Arguments)}
	d.tell(step)
	result, err := d.call(ctx, call, answerWasCut)
	step.Result = result
	if err != nil {
		step.Result = failure(err.Error())
	}
	d.tell(step)
	d.Trace = append(d.Trace, step)
	return step.Result
}

func (d *dialogue) tell(step Step) {
	if d.OnTool != nil {
		d.OnTool(step)
	}
}

func (d *dialogue) call(ctx context.Context, call engine.ToolCall, answerWasCut bool) (any, error) {
	tools := Tools()
	i := slices.IndexFunc(tools, func(tool Tool) bool { return tool.Name == call.Name })
	switch {
	case ctx.Err() != nil:
		return nil, errors.New(notCalled)
	case call.Broken && answerWasCut:
		return nil, errors.New("the call was cut short by the limit on tokens, so it was not made; make it shorter, or tell the user")
	case call.Broken:
		return nil, errors.New("the arguments were not a JSON object, so the call was not made")
	case i < 0:
		return nil, fmt.Errorf("there is no tool %q", call.Name)
	case len(d.Trace) >= maxCalls:
		return nil, fmt.Errorf("a turn may make %d tool calls; answer the user now", maxCalls)
	}
	mustAsk, err := d.policy.mustAsk(tools[i], d.Confirm != nil)
	if err != nil {
		return nil, err
	}
	prepared, err := tools[i].prepare(ctx, d.scopeFor(call), json.RawMessage(call.Arguments))
	if err != nil {
		return nil, err
	}
	if mustAsk {
		if err := d.getConsent(ctx, prepared); err != nil {
			return nil, err
		}
	}
	return prepared.do(ctx)
}

func (d *dialogue) getConsent(ctx context.Context, prepared action) error {
	question, err := prepared.question(ctx)
	allowed := err == nil && d.Confirm(ctx, question)
	switch {
	case ctx.Err() != nil:
		return errors.New(notCalled)
	case err != nil:
		return err
	case !allowed:
		return errors.New("the user refused this call, or did not answer in time; do not try it again unasked")
	}
	return nil
}

// scopeFor notes a run that the call starts at once, so that the model learns of it even if this process dies while it waits.
func (d *dialogue) scopeFor(call engine.ToolCall) Scope {
	scope := d.Scope
	scope.OnRun = func(started run.Chain) {
		d.draft(toolResult(call, unwatchedResult(started)))
		if d.OnRun != nil {
			d.OnRun(started)
		}
	}
	return scope
}
