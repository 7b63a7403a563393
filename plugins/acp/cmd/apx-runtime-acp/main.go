// Command apx-runtime-acp is the apx plugin for agents that speak the Agent Client Protocol.
package main

import (
	"github.com/apx-runtimes/apx/plugins/acp"
	"github.com/apx-runtimes/apx/sdk"
)

func main() { sdk.Serve(acp.Runtime{}) }
