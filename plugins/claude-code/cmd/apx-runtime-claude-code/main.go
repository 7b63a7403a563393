// Command apx-runtime-claude-code is the apx plugin for Claude Code.
package main

import (
	claudecode "github.com/apx-runtimes/apx/plugins/claude-code"
	"github.com/apx-runtimes/apx/sdk"
)

func main() { sdk.Serve(claudecode.Runtime{}) }
