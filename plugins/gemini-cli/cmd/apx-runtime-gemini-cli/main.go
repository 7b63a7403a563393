// Command apx-runtime-gemini-cli is the apx plugin for Gemini CLI.
package main

import (
	geminicli "github.com/apx-runtimes/apx/plugins/gemini-cli"
	"github.com/apx-runtimes/apx/sdk"
)

func main() { sdk.Serve(geminicli.Runtime{}) }
