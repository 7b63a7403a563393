// Command apx-runtime-qwen-code is the apx plugin for Qwen Code.
package main

import (
	qwencode "github.com/apx-runtimes/apx/plugins/qwen-code"
	"github.com/apx-runtimes/apx/sdk"
)

func main() { sdk.Serve(qwencode.Runtime{}) }
