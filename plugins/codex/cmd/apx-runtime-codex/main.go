// Command apx-runtime-codex is the apx plugin for Codex.
package main

import (
	"github.com/apx-runtimes/apx/plugins/codex"
	"github.com/apx-runtimes/apx/sdk"
)

func main() { sdk.Serve(codex.Runtime{}) }
