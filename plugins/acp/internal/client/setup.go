package client

// The steps before the prompt. What the agent turns out to lack ends the run here, before anything is paid for.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

const protocolVersion = 1

// OwnMode starts the name of a mode that apx has made for one run.
const OwnMode = "apx-"

type handshake struct {
	ProtocolVersion   int
	AgentInfo         struct{ Name string }
	AgentCapabilities struct {
		LoadSession         bool
		PromptCapabilities  struct{ Image bool }
		MCPCapabilities     map[string]any
		SessionCapabilities struct{ Resume *struct{} }
	}
}

// marksModelText tells that the agent is known to give all of its model's text a message id, and its own notices none.
// To any other the id is optional.
func (h handshake) marksModelText() bool {
	return h.AgentInfo.Name == "@agentclientprotocol/claude-agent-acp" || h.AgentInfo.Name == "@agentclientprotocol/codex-acp"
}

type session struct {
	SessionID     string
	ConfigOptions []configOption
	// Models is the older way to offer a choice.
	Models *struct{ CurrentModelID string }
	Meta   struct {
		PiACP struct{ StartupInfo string }
	} `json:"_meta"`
}

type configOption struct {
	ID, Category, CurrentValue string
	Options                    []struct{ Value string }
}

// option goes by the id first, since Cline has its provider in the category "model" too.
func (s session) option(name string) configOption {
	var found configOption
	for _, option := range s.ConfigOptions {
		if option.ID == name || option.Category == name && found.ID == "" {
			found = option
		}
	}
	return found
}

// initializeParams offer no files and no terminal, so the agent uses its own.
func initializeParams() Object {
	return Object{
		"protocolVersion":    protocolVersion,
		"clientCapabilities": Object{},
		"clientInfo":         Object{"name": "apx", "version": sdk.BuildVersion()},
	}
}

func (c *conversation) open() {
	if lack := c.lack(); lack != "" {
		c.fail(sdk.KindInvalidRequest, lack)
		return
	}
	params := Object{"cwd": c.plan.Dir, "mcpServers": c.servers}
	if c.plan.SessionID == "" {
		c.call(stepOpen, "session/new", params)
		return
	}
	params["sessionId"] = c.plan.SessionID
	if c.agent.AgentCapabilities.SessionCapabilities.Resume != nil { // which spares the replay of the history
		c.call(stepOpen, "session/resume", params)
		return
	}
	c.history = &history{lastReply: c.plan.LastReply}
	c.call(stepOpen, "session/load", params)
}

// lack says why this agent cannot do what is asked, or is "".
func (c *conversation) lack() string {
	can := c.agent.AgentCapabilities
	switch {
	case c.agent.ProtocolVersion != protocolVersion:
		return fmt.Sprintf("the agent speaks version %d of ACP, and apx speaks %d; install another release of the agent",
			c.agent.ProtocolVersion, protocolVersion)
	case c.plan.HasImages && !can.PromptCapabilities.Image:
		return "the agent takes no images; leave them out, or use another --runtime"
	case c.plan.SessionID != "" && !can.LoadSession && can.SessionCapabilities.Resume == nil:
		return "the agent cannot continue a session; start a new one with apx run"
	}
	for _, name := range c.plan.Transports {
		if can.MCPCapabilities[name] != true {
			return fmt.Sprintf("the agent cannot reach an MCP server over %s; give the server as a command, or use another --runtime", name)
		}
	}
	return ""
}

func (c *conversation) onOpen(opened session) {
	c.session = opened
	c.session.SessionID = cmp.Or(c.plan.SessionID, opened.SessionID)
	if c.session.SessionID == "" {
		c.fail(sdk.KindRuntime, "the agent opened a session with no id")
		return
	}
	c.report.SetPendingSession(c.session.SessionID)
	if c.plan.SessionID != "" {
		c.emit(c.report.ConfirmSession())
	}
	if opened.Models != nil {
		c.report.SetModel(opened.Models.CurrentModelID)
	}
	c.report.SetModel(opened.option("model").CurrentValue)
	if c.history != nil && !c.history.hasBegun {
		// The history is still to come. This is the one request that every agent answers, and even a refusal is waited for.
		c.call(stepSettle, "initialize", initializeParams())
		return
	}
	c.chooseMode()
}

// chooseMode is for a follow-up too: a loaded session may be in any mode.
func (c *conversation) chooseMode() {
	option := c.session.option("mode")
	switch {
	case c.plan.Mode != "":
		c.setOption(stepMode, "mode", c.plan.Mode)
	case strings.HasPrefix(option.CurrentValue, OwnMode) && len(option.Options) > 0:
		c.setOption(stepMode, "mode", option.Options[0].Value) // Kilo lists its default first
	default:
		c.chooseModel()
	}
}

func (c *conversation) chooseModel() {
	option := c.session.option("model")
	model := cmp.Or(c.plan.Model, option.CurrentValue)
	switch {
	case c.plan.HasImages && c.client.ImageModels != nil && model != "" && !slices.Contains(c.plan.ImageModels, model):
		c.fail(sdk.KindInvalidRequest, fmt.Sprintf("the agent would not pass an image on to %s; give --model one that takes images", model))
	case c.plan.Model == "" || c.client.HasFlags:
		c.sendPrompt()
	case option.ID != "":
		c.setOption(stepModel, option.ID, c.plan.Model)
	case c.session.Models != nil:
		c.call(stepModel, "session/set_model", Object{"sessionId": c.session.SessionID, "modelId": c.plan.Model})
	default:
		c.fail(sdk.KindInvalidRequest, "the agent offers no choice of model; drop --model, and name the model in the agent's own settings or args")
	}
}

func (c *conversation) setOption(next step, id, value string) {
	c.call(next, "session/set_config_option", Object{"sessionId": c.session.SessionID, "configId": id, "value": value})
}

func (c *conversation) sendPrompt() {
	c.report.SetModel(c.plan.Model)
	c.turn.begun = true
	c.call(stepPrompt, "session/prompt", Object{"sessionId": c.session.SessionID, "prompt": c.prompt})
}
