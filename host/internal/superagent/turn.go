// Package superagent talks to a model: as one of a project's agents, or as the super-agent, which has tools to delegate to runtimes.
package superagent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/conversation"
	"github.com/apx-runtimes/apx/host/internal/engine"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
)

// maxSteps bounds the model calls of one turn, and maxCalls the tool calls.
const maxSteps, maxCalls = 12, 40

// Turn is one prompt to a model.
type Turn struct {
	Scope
	// Agent answers with one model call and no tools. If it is empty, the super-agent answers.
	Agent string
	// Invocation is "exec" or "chat".
	Invocation   string
	Model        string
	Tuning       engine.Tuning
	Conversation conversation.Conversation
	Prompt       string

	// Confirm asks the user. If it is nil, a tool that needs confirmation is refused.
	Confirm func(ctx context.Context, question string) bool
	// These, if set, are told that the conversation is stored, of the answer's text, and of each tool call as they happen.
	OnStart func()
	OnText  func(string)
	OnTool  func(Step)
}

// Step is one tool call. Result is nil until it has ended.
type Step struct {
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"args"`
	Result    any             `json:"result,omitempty"`
}

// Answer is how a turn ended.
type Answer struct {
	Text         string                    `json:"text"`
	Name         string                    `json:"name"`
	Engine       string                    `json:"engine"`
	Usage        engine.Usage              `json:"usage"`
	Trace        []Step                    `json:"trace"`
	Conversation conversation.Conversation `json:"conversation"`
	Warnings     []string                  `json:"warnings"`
}

// dialogue is a turn under way.
type dialogue struct {
	Turn
	Answer
	model  *engine.Engine
	system string
	policy policy
	// history is from earlier turns, and said is from this one.
	history, said []engine.Message
}

// Check tells why a turn like this could not start, if it could not.
func (t Turn) Check() error {
	_, err := t.prepare()
	return err
}

// Take runs the turn and stores it. Even after an error, the answer has the tool calls that were made.
func (t Turn) Take(ctx context.Context) (Answer, error) {
	d, err := t.prepare()
	switch {
	case err != nil:
		return Answer{}, err
	case strings.TrimSpace(t.Prompt) == "":
		return Answer{}, fault.Usage.Errorf("the prompt is empty; say what you want")
	case len(d.system)+len(t.Prompt) > files.MaxText:
		return Answer{}, fault.Usage.Errorf("the prompt and the system prompt are over the limit of 8 MiB; shorten them")
	}
	log, history, err := t.Conversation.Begin()
	if err != nil {
		return Answer{}, err
	}
	defer log.Close()
	if t.OnStart != nil {
		t.OnStart()
		log.Keep()
	}
	d.history, d.said = history, []engine.Message{{Role: engine.User, Content: t.Prompt}}
	err = d.loop(ctx)
	// What a failed turn set going must be remembered too, but a chat takes an interrupted turn again from its start.
	if len(d.said) > 1 && (ctx.Err() == nil || !t.HasChat) {
		if saveErr := log.Add(d.Engine, d.redacted()); saveErr != nil {
			d.Warnings = append(d.Warnings, "the conversation could not be saved: "+saveErr.Error())
		}
	}
	return d.Answer, err
}

func (t Turn) prepare() (*dialogue, error) {
	h := t.Service.Home
	services, err := h.Services()
	if err != nil {
		return nil, err
	}
	d := &dialogue{Turn: t, Answer: Answer{Trace: []Step{}, Conversation: t.Conversation}}
	model := services.SuperAgent.Model
	if t.Agent == "" {
		d.Name = cmp.Or(services.SuperAgent.Name, "apx")
		if d.policy, err = policyOf(h, services.SuperAgent); err == nil {
			d.system, err = t.superPrompt(d.Name, services.SuperAgent.System)
		}
	} else {
		var agent apc.Agent
		if agent, err = t.Project.Agent(h, t.Agent); err == nil {
			var system apc.Prompt
			system, err = t.Project.SystemPrompt(h, agent.Slug, apc.Invocation{Kind: t.Invocation})
			d.system = system.Text
			d.Warnings = system.Warnings
		}
		d.Name = agent.Name
		if agent.Model != "" && !strings.EqualFold(agent.Model, "inherit") {
			model = agent.Model
		}
	}
	if err != nil {
		return nil, err
	}
	model = cmp.Or(t.Model, model)
	if model == "" {
		return nil, fault.Usage.Errorf("no model is configured; set super_agent.model in %s to one such as \"anthropic:MODEL\" or \"ollama:MODEL\"", home.Abbreviate(h.ConfigPath()))
	}
	if d.model, err = engine.Open(services.Engines, model); err != nil {
		return nil, err
	}
	d.Engine, d.Warnings = d.model.Name(), append([]string{}, d.Warnings...)
	return d, nil
}

func (d *dialogue) loop(ctx context.Context) error {
	var offered []engine.Tool
	for _, tool := range Tools() {
		if d.Agent == "" && d.policy.offers(tool) {
			offered = append(offered, tool.Tool)
		}
	}
	onText := d.OnText
	if onText == nil {
		onText = func(string) {}
	}
	for range maxSteps {
		messages := slices.Concat([]engine.Message{{Role: engine.System, Content: d.system}}, d.history, d.said)
		reply, err := d.model.Complete(ctx, messages, offered, d.Tuning, onText)
		if err != nil {
			return err
		}
		d.Usage.InputTokens += reply.Usage.InputTokens
		d.Usage.OutputTokens += reply.Usage.OutputTokens
		if len(reply.ToolCalls) == 0 || d.Agent != "" {
			return d.finish(reply)
		}
		d.said = append(d.said, reply.Message)
		for _, call := range reply.ToolCalls {
			d.said = append(d.said, d.use(ctx, call))
		}
	}
	return fmt.Errorf("the super-agent was stopped after %d steps with no answer; ask it to go on, or split the task", maxSteps)
}

func (d *dialogue) finish(reply engine.Reply) error {
	if strings.TrimSpace(reply.Content) == "" {
		return fmt.Errorf("%s gave an empty answer; try again, or use another model", d.Engine)
	}
	if reply.Cut {
		d.Warnings = append(d.Warnings, "the answer stopped at the limit on tokens; raise it with --max-tokens")
	}
	d.Text = reply.Content
	d.said = append(d.said, engine.Message{Role: engine.Assistant, Content: reply.Content})
	return nil
}

// use makes a tool call. A failure is a result too, which the model can act on.
func (d *dialogue) use(ctx context.Context, call engine.ToolCall) engine.Message {
	step := Step{Tool: call.Name, Arguments: json.RawMessage(call.Arguments)}
	if !json.Valid(step.Arguments) {
		step.Arguments, _ = json.Marshal(call.Arguments)
	}
	d.tell(step)
	result, err := d.call(ctx, step)
	if step.Result = result; err != nil {
		step.Result = map[string]string{"error": err.Error()}
	}
	d.tell(step)
	d.Trace = append(d.Trace, step)
	return engine.Message{Role: engine.ToolRole, ToolCallID: call.ID, Content: Encode(step.Result)}
}

func (d *dialogue) tell(step Step) {
	if d.OnTool != nil {
		d.OnTool(step)
	}
}

func (d *dialogue) call(ctx context.Context, step Step) (any, error) {
	tools := Tools()
	i := slices.IndexFunc(tools, func(tool Tool) bool { return tool.Name == step.Tool })
	switch {
	case ctx.Err() != nil:
		return nil, errors.New("the turn was interrupted before this call")
	case i < 0:
		return nil, fmt.Errorf("there is no tool %q", step.Tool)
	case len(d.Trace) >= maxCalls:
		return nil, fmt.Errorf("a turn may make %d tool calls; answer the user now", maxCalls)
	}
	if err := d.policy.permit(ctx, tools[i], step.Arguments, d.Confirm); err != nil {
		return nil, err
	}
	return tools[i].Call(ctx, d.Scope, step.Arguments)
}

func (d *dialogue) redacted() []engine.Message {
	redact := d.Service.Redactor()
	for i := range d.said {
		d.said[i].Content = redact(d.said[i].Content)
		for j := range d.said[i].ToolCalls {
			d.said[i].ToolCalls[j].Arguments = redact(d.said[i].ToolCalls[j].Arguments)
		}
	}
	return d.said
}

// Encode gives a tool's result as a model reads it.
func Encode(result any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(result) // results are plain data
	return strings.TrimSpace(text.String())
}
