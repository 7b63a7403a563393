// Command apx-runtime-opencode is the apx plugin for OpenCode.
package main

import (
	"github.com/apx-runtimes/apx/plugins/opencode"
	"github.com/apx-runtimes/apx/sdk"
)

func main() { sdk.Serve(opencode.Runtime{}) }
