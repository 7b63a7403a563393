// Package forging is the apx-forge program: all of apx that talks to GitHub, Gitea or Forgejo.
package forging

import "github.com/apx-runtimes/apx/host/internal/forge/program"

// Main runs apx-forge with the arguments that follow its name, and returns the exit status.
func Main(args []string) int { return program.Main(args) }
