package runoption

import (
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

// ServerFailure is for a run in which these of Options.MCPServers did not connect. Most CLIs would go on without their tools.
func ServerFailure(names []string) *sdk.Failure {
	return &sdk.Failure{
		Kind:    sdk.KindRuntime,
		Message: "an MCP server did not connect: " + strings.Join(names, ", "),
		Hint:    "check its command or its URL, or take it out of the file of --mcp",
	}
}
