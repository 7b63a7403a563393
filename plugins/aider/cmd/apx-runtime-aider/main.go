// Command apx-runtime-aider is the apx plugin for aider.
package main

import (
	"github.com/apx-runtimes/apx/plugins/aider"
	"github.com/apx-runtimes/apx/sdk"
)

func main() { sdk.Serve(aider.Runtime{}) }
