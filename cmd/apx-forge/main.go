// Command apx-forge is what apx starts to read issues, and to open and follow pull requests. It is apart so that apx starts no slower for it.
package main

import (
	"os"

	"github.com/apx-runtimes/apx/host/forging"
)

func main() { os.Exit(forging.Main(os.Args[1:])) }
