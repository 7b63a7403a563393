// Package pooling is the apx-pool program: all of apx that talks to NATS.
package pooling

import "github.com/apx-runtimes/apx/host/internal/pool/program"

// Main runs apx-pool with the arguments that follow its name, and returns the exit status.
func Main(args []string) int { return program.Main(args) }
