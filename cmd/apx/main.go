// Command apx runs AI coding CLIs headlessly for a project's agents, and keeps a record of every run.
package main

import (
	"os"

	"github.com/apx-runtimes/apx/host"
)

func main() { os.Exit(host.Main(os.Args[1:])) }
