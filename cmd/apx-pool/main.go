// Command apx-pool is what apx starts to serve a pool, work for one, or follow runs in one. It is apart so that apx starts no slower for it.
package main

import (
	"os"

	"github.com/apx-runtimes/apx/host/pooling"
)

func main() { os.Exit(pooling.Main(os.Args[1:])) }
