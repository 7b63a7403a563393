package sdk

import (
	"os"
	"time"

	"github.com/apx-runtimes/apx/internal/wire"
)

// Between this package's types and the wire's.

func contextOf(c *wire.Context) Context {
	return Context{
		Binary: c.GetBinary(), Env: c.GetEnv(), Dir: c.GetDir(), Timeout: time.Duration(c.GetTimeoutMs()) * time.Millisecond,
		RunDir: c.GetRunDir(), SessionDir: c.GetSessionDir(), State: c.GetState(), CheckoutDir: c.GetCheckoutDir(),
		Sandboxed: c.GetSandboxed(),
	}
}

// requestOf reads the prompts' files.
func requestOf(in *wire.BuildArgsRequest) (Request, error) {
	system, err := os.ReadFile(in.GetSystemPromptFile())
	if err != nil {
		return Request{}, err
	}
	prompt, err := os.ReadFile(in.GetPromptFile())
	if err != nil {
		return Request{}, err
	}
	return Request{
		Mode: Mode(in.GetMode()), Permission: Permission(in.GetPermission()), ExtraArgs: in.GetExtraArgs(),
		SystemPrompt: string(system), SystemPromptFile: in.GetSystemPromptFile(),
		Prompt: string(prompt), PromptFile: in.GetPromptFile(),
		UUID: in.GetUuid(), SessionID: in.GetSessionId(), Inbox: in.GetInbox(), ReadDirs: in.GetReadDirs(),
		Options: optionsOf(in.GetOptions()),
	}, nil
}

func wireDescription(r Runtime) *wire.DescribeResponse {
	d := r.Describe()
	_, watches := r.(Watcher)
	_, transcribes := r.(Transcriber)
	_, redirects := r.(Redirector)
	_, hasNeeds := r.(Sandboxer)
	_, hasPreflight := r.(Preflighter)
	converser, converses := r.(Converser)
	response := &wire.DescribeResponse{
		Id: d.ID, Aliases: d.Aliases, Version: d.Version, Binary: d.Binary,
		Permissions: wire.Convert[string](d.Permissions), DefaultPermission: string(d.DefaultPermission),
	}
	for name, has := range map[string]bool{
		wire.CanFollowUp: d.FollowUp, wire.CanInteract: d.Interactive, wire.HasEvents: watches, wire.HasTranscript: transcribes,
		wire.CanReadDirs: d.ReadDirs, wire.CanRedirect: redirects, wire.HasNeeds: hasNeeds, wire.CanConverse: converses, wire.IsLiteral: d.LiteralPrompt,
		wire.HasKeys: d.Keys && hasNeeds, wire.HasCost: d.Cost, wire.HasPreflight: hasPreflight,
	} {
		if has {
			response.Capabilities = append(response.Capabilities, name)
		}
	}
	response.Capabilities = append(response.Capabilities, wire.Convert[string](d.Options)...)
	if converses {
		response.Sample = converser.Sample()
	}
	return response
}

func wireTool(t ToolCall) *wire.ToolCall {
	if t == (ToolCall{}) {
		return nil
	}
	return &wire.ToolCall{Name: wire.Clip(t.Name, maxDetail), Detail: wire.Clip(t.Detail, wire.MaxEventText), File: wire.Clip(t.File, wire.MaxEventText)}
}

func optionsOf(o *wire.Options) Options {
	options := Options{
		Model: o.GetModel(), Schema: o.GetSchema(), MaxTurns: int(o.GetMaxTurns()), MaxCostUSD: o.GetMaxCostUsd(), RawPrompt: o.GetRawPrompt(),
		Ask: o.GetAsk(), Usage: o.GetUsage(),
	}
	for _, image := range o.GetImages() {
		options.Images = append(options.Images, Image{Path: image.GetPath(), MediaType: image.GetMediaType()})
	}
	for _, s := range o.GetMcpServers() {
		options.MCPServers = append(options.MCPServers, MCPServer{
			Name: s.GetName(), Command: s.GetCommand(), Args: s.GetArgs(), Env: s.GetEnv(), URL: s.GetUrl(), Headers: s.GetHeaders(), SSE: s.GetSse(),
		})
	}
	for _, command := range o.GetAllow() {
		options.Allow = append(options.Allow, AllowedCommand{Words: command.GetWords(), More: command.GetMore()})
	}
	return options
}

func wireEvent(e Event) *wire.Event {
	limit := wire.MaxEventText
	if e.Type == EventToolResult {
		limit = toolOutputSent
	}
	return &wire.Event{
		Type: string(e.Type), Text: wire.Clip(e.Text, limit), SessionId: wire.Text(e.SessionID),
		Tool: wireTool(e.Tool), Kind: string(e.Kind), Outcome: wireOutcome(e.Outcome), CostUsd: e.CostUSD, Usage: wireUsage(e.Usage),
	}
}

func wireUsage(usage []Usage) (converted []*wire.Usage) {
	for _, u := range usage {
		converted = append(converted, &wire.Usage{Model: wire.Clip(u.Model, maxDetail), InputTokens: u.InputTokens, CachedTokens: u.CachedTokens, OutputTokens: u.OutputTokens})
	}
	return converted
}

func wireMessage(m Message) *wire.ReadTranscriptResponse {
	if m.Role == RoleToolResult {
		m.Text = wire.Clip(m.Text, toolOutputSent)
	}
	return &wire.ReadTranscriptResponse{Role: string(m.Role), Text: wire.Text(m.Text), Tool: wireTool(m.Tool), Outcome: wireOutcome(m.Outcome)}
}

// toolOutputSent is more than apx keeps, so that it can find and blank a secret that its own cut would split.
const toolOutputSent = 4 * wire.MaxToolOutput

func wireOutcome(o ToolOutcome) *wire.ToolOutcome {
	if o == (ToolOutcome{}) {
		return nil
	}
	return &wire.ToolOutcome{Failed: o.Failed, ExitCode: int32(o.ExitCode)}
}
