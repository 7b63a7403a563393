package codex

import (
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestATokenInAServersPathStaysOutOfTheArguments(t *testing.T) {
	r := sdktest.Request(sdk.Edit)
	for _, path := range []string{"/s/ZjQ0YmVhNzMtYWJjZA/mcp", "/" + sdktest.UUID} {
		r.Options.MCPServers = []sdk.MCPServer{{Name: "a", URL: "https://mcp.example" + path}}
		sdktest.CheckRefused(t, Runtime{}, sdktest.Context(t), r, "a token in its path")
	}
	r.Options.MCPServers = []sdk.MCPServer{{Name: "a", URL: "https://mcp.example/2025-06-18/tools-for-the-team-v2/mcp"}}
	sdktest.Build(t, Runtime{}, sdktest.Context(t), r)
}
