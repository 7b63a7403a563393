package supervisor

// Starting an attempt's programs in its sandbox, if it has one.

import (
	"errors"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/run/confine"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/probe"
	"github.com/apx-runtimes/apx/sdk"
)

func (a *attempt) spawnCLI(c executor.Command) (*executor.Child, error) {
	c.Env = a.withGivenVariables(c.Env)
	if !a.Record.Sandbox {
		return executor.Start(c)
	}
	return a.Plan.Sandbox.StartCLI(c, a.Events.Notice)
}

// withGivenVariables adds those that came with a pool's task. None replaces one of this machine's.
func (a *attempt) withGivenVariables(env []string) []string {
	for _, entry := range probe.Environ(a.Plan.Variables) {
		name, _, _ := strings.Cut(entry, "=")
		isTaken := slices.ContainsFunc(env, func(own string) bool { return strings.HasPrefix(own, name+"=") })
		switch {
		case isTaken:
			a.Record.AddWarnings("the worker has a " + name + " of its own, which it has kept")
		case a.Record.Sandbox:
			env = append(env, sandbox.OnlyInside(entry))
		default:
			env = append(env, entry)
		}
	}
	return env
}

func (a *attempt) sandboxFailure(cause error) *session.Failure {
	message := "it cannot be started: " + cause.Error()
	if errors.Is(cause, sandbox.ErrNotMade) {
		message += ": " + a.dir.StderrTail(a.Plan.Redact)
	}
	return &session.Failure{Kind: sdk.KindRuntime, Message: message, Hint: "--dry-run shows what the sandbox has, and --allow-read adds to it"}
}

// sweep comes before anything outside looks at what a sandbox has written.
func (a *attempt) sweep() {
	if !a.Record.Sandbox {
		return
	}
	if err := confine.Sweep(a.dir); err != nil {
		a.Warn(err.Error())
	}
}
