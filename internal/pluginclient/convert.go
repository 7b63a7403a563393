package pluginclient

import (
	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

// Between the SDK's types and the wire's.

func (c *Client) wireContext(s sdk.Context) *wire.Context {
	env := make(map[string]string, len(s.Env))
	for name, value := range s.Env {
		env[wire.Text(name)] = wire.Text(value)
	}
	return &wire.Context{
		Binary: s.Binary, Env: env, Dir: s.Dir, TimeoutMs: s.Timeout.Milliseconds(), RunDir: s.RunDir, SessionDir: s.SessionDir, State: s.State,
		CheckoutDir: s.CheckoutDir, Sandboxed: s.Sandboxed, Preset: c.preset,
	}
}

func (c *Client) wireRequest(setting sdk.Context, r sdk.Request) *wire.BuildArgsRequest {
	return &wire.BuildArgsRequest{
		Context: c.wireContext(setting), Mode: string(r.Mode), SystemPromptFile: r.SystemPromptFile, PromptFile: r.PromptFile,
		Permission: string(r.Permission), ExtraArgs: r.ExtraArgs, Uuid: r.UUID, SessionId: r.SessionID, Inbox: r.Inbox, ReadDirs: r.ReadDirs,
		Options: wireOptions(r.Options), TwoWay: true,
	}
}

func eventsOf(batch []*wire.Event) []sdk.Event {
	events := make([]sdk.Event, len(batch))
	for i, e := range batch {
		events[i] = sdk.Event{
			Type: sdk.EventType(e.GetType()), Text: e.GetText(), SessionID: e.GetSessionId(),
			Tool: toolOf(e.GetTool()), Kind: sdk.FailureKind(e.GetKind()), Outcome: outcomeOf(e.GetOutcome()), CostUSD: e.GetCostUsd(),
			Usage: usageOf(e.GetUsage()),
		}
	}
	return events
}

func usageOf(usage []*wire.Usage) (converted []sdk.Usage) {
	for _, u := range usage {
		converted = append(converted, sdk.Usage{Model: u.GetModel(), InputTokens: u.GetInputTokens(), CachedTokens: u.GetCachedTokens(), OutputTokens: u.GetOutputTokens()})
	}
	return converted
}

func toolOf(t *wire.ToolCall) sdk.ToolCall {
	return sdk.ToolCall{Name: t.GetName(), Detail: t.GetDetail(), File: t.GetFile()}
}

func outcomeOf(o *wire.ToolOutcome) sdk.ToolOutcome {
	return sdk.ToolOutcome{Failed: o.GetFailed() || o.GetExitCode() != 0, ExitCode: int(o.GetExitCode())}
}

func wireOptions(o sdk.Options) *wire.Options {
	options := &wire.Options{Model: o.Model, Schema: o.Schema, MaxTurns: int32(o.MaxTurns), MaxCostUsd: o.MaxCostUSD, RawPrompt: o.RawPrompt, Ask: o.Ask, Usage: o.Usage}
	for _, image := range o.Images {
		options.Images = append(options.Images, &wire.Image{Path: image.Path, MediaType: image.MediaType})
	}
	for _, s := range o.MCPServers {
		options.McpServers = append(options.McpServers, &wire.MCPServer{
			Name: s.Name, Command: s.Command, Args: s.Args, Env: s.Env, Url: s.URL, Headers: s.Headers, Sse: s.SSE,
		})
	}
	for _, command := range o.Allow {
		options.Allow = append(options.Allow, &wire.AllowedCommand{Words: command.Words, More: command.More})
	}
	return options
}
