// Command apx-runtime-cursor-agent is the apx plugin for Cursor's CLI.
package main

import (
	cursoragent "github.com/apx-runtimes/apx/plugins/cursor-agent"
	"github.com/apx-runtimes/apx/sdk"
)

func main() { sdk.Serve(cursoragent.Runtime{}) }
