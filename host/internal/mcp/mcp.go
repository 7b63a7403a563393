// Package mcp offers the super-agent's tools to another program, over the Model Context Protocol.
package mcp

import (
	"context"
	"io"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/apx-runtimes/apx/host/internal/superagent"
	"github.com/apx-runtimes/apx/internal/version"
)

// Serve answers one client until it leaves or ctx is done.
func Serve(ctx context.Context, scope superagent.Scope, in io.ReadCloser, out io.WriteCloser) error {
	tools, err := superagent.Listed(scope.Service.Home)
	if err != nil {
		return err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "apx", Version: version.Version}, nil)
	for _, tool := range tools {
		described := &mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.Schema, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: !tool.Acts}}
		server.AddTool(described, func(call context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			call, cancel := context.WithCancel(call)
			defer cancel()
			stopWatching := context.AfterFunc(ctx, cancel)
			defer stopWatching()
			return use(call, scope, tool, request), nil
		})
	}
	return server.Run(ctx, &mcp.IOTransport{Reader: in, Writer: out})
}

func use(ctx context.Context, scope superagent.Scope, tool superagent.Tool, request *mcp.CallToolRequest) *mcp.CallToolResult {
	progress := reportProgress(ctx, request)
	defer progress.stop()
	scope.OnRun = progress.runStarted
	result, err := tool.Call(ctx, scope, request.Params.Arguments)
	if err != nil {
		result = map[string]any{"error": err.Error()}
	}
	fields, _ := result.(map[string]any)
	runFailed := tool.Acts && fields["error"] != nil
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: superagent.Encode(result)}}, IsError: err != nil || runFailed}
}
