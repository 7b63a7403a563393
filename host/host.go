// Package host is the apx program.
package host

import "github.com/apx-runtimes/apx/host/internal/cli"

// Main runs apx with the arguments that follow its name, and returns the exit status.
// It starts its own executable again for each run, so it must be all that the program does.
func Main(args []string) int { return cli.Main(args) }
