// Package superagent talks to a model: as one of a project's agents, or as the super-agent, which has tools to delegate to runtimes.
package superagent

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/conversation"
	"github.com/apx-runtimes/apx/host/internal/engine"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
)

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
	// Repeats tells that the caller takes the turn again from its start if it is interrupted, so that nothing of it is stored then.
	Repeats bool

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
	// Stored tells that the conversation has the turn, as it can after an error too.
	Stored bool `json:"-"`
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
	log, earlier, err := t.Conversation.Begin(d.model.HistoryLimit())
	if err != nil {
		return Answer{}, err
	}
	defer log.Close()
	d.log = log
	d.recall(ctx, earlier)
	d.said = []engine.Message{{Role: engine.User, Content: t.Prompt}}
	d.draft()
	if t.OnStart != nil {
		t.OnStart()
		log.Keep()
	}
	err = d.loop(ctx)
	d.remember(ctx, err)
	return d.Answer, err
}

func (t Turn) prepare() (*dialogue, error) {
	h := t.Service.Home
	services, err := h.Services()
	if err != nil {
		return nil, err
	}
	d := &dialogue{Turn: t, Answer: Answer{Trace: []Step{}, Warnings: []string{}, Conversation: t.Conversation}}
	ownModel := ""
	if t.Agent == "" {
		err = d.beSuperAgent(services.SuperAgent)
	} else {
		ownModel, err = d.beAgent()
	}
	if err != nil {
		return nil, err
	}
	model := cmp.Or(t.Model, ownModel, services.SuperAgent.Model)
	if model == "" {
		return nil, fault.Usage.Errorf("no model is configured; set super_agent.model in %s to one such as \"anthropic:MODEL\" or \"ollama:MODEL\"", home.Abbreviate(h.ConfigPath()))
	}
	d.model, err = engine.Open(services.Engines, model)
	if err != nil {
		return nil, err
	}
	d.Engine = d.model.Name()
	return d, nil
}

func (d *dialogue) beSuperAgent(config home.SuperAgentConfig) (err error) {
	d.Name = cmp.Or(config.Name, "apx")
	d.policy, err = policyOf(d.Service.Home, config)
	if err != nil {
		return err
	}
	d.system, err = d.superPrompt(d.Name, config.System)
	return err
}

// beAgent returns the agent's own model, if it has one.
func (d *dialogue) beAgent() (model string, err error) {
	agent, err := d.Project.Agent(d.Service.Home, d.Agent)
	if err != nil {
		return "", err
	}
	system, err := d.Project.SystemPrompt(d.Service.Home, agent.Slug, apc.Invocation{Kind: d.Invocation})
	if err != nil {
		return "", err
	}
	d.Name = agent.Name
	d.system = system.Text
	d.Warnings = append(d.Warnings, system.Warnings...)
	if strings.EqualFold(agent.Model, "inherit") {
		return "", nil
	}
	return agent.Model, nil
}

// Encode gives a tool's result as a model reads it.
func Encode(result any) string {
	var text strings.Builder
	_ = files.WriteJSONLine(&text, result) // results are plain data
	return strings.TrimSpace(text.String())
}
