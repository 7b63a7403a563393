package pluginclient

import (
	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

// Between the SDK's types and the wire's.

func wireContext(c sdk.Context) *wire.Context {
	env := make(map[string]string, len(c.Env))
	for name, value := range c.Env {
		env[wire.Text(name)] = wire.Text(value)
	}
	return &wire.Context{
		Binary: c.Binary, Env: env, Dir: c.Dir, TimeoutMs: c.Timeout.Milliseconds(), RunDir: c.RunDir, SessionDir: c.SessionDir, State: c.State,
		CheckoutDir: c.CheckoutDir, Sandboxed: c.Sandboxed,
	}
}

func toolOf(t *wire.ToolCall) sdk.ToolCall {
	return sdk.ToolCall{Name: t.GetName(), Detail: t.GetDetail(), File: t.GetFile()}
}

func outcomeOf(o *wire.ToolOutcome) sdk.ToolOutcome {
	return sdk.ToolOutcome{Failed: o.GetFailed() || o.GetExitCode() != 0, ExitCode: int(o.GetExitCode())}
}

func wireOptions(o sdk.Options) *wire.Options {
	options := &wire.Options{Model: o.Model, Schema: o.Schema, MaxTurns: int32(o.MaxTurns), MaxCostUsd: o.MaxCostUSD, RawPrompt: o.RawPrompt}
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
