package supervisor

// Starting an attempt's programs in its sandbox, if it has one.

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/run/check"
	"github.com/apx-runtimes/apx/host/internal/run/confine"
	"github.com/apx-runtimes/apx/host/internal/sandbox"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/probe"
	"github.com/apx-runtimes/apx/sdk"
)

func (a *attempt) spawnCLI(c executor.Command) (*executor.Child, error) {
	c.Env = a.withGivenVariables(c.Env)
	if !a.record.Sandbox {
		return executor.Start(c)
	}
	return a.plan.Sandbox.StartCLI(c, a.events.Notice)
}

// withGivenVariables adds those that came with a pool's task. None replaces one of this machine's.
func (a *attempt) withGivenVariables(env []string) []string {
	for _, entry := range probe.Environ(a.plan.Variables) {
		name, _, _ := strings.Cut(entry, "=")
		isTaken := slices.ContainsFunc(env, func(own string) bool { return strings.HasPrefix(own, name+"=") })
		switch {
		case isTaken:
			a.record.AddWarnings("the worker has a " + name + " of its own, which it has kept")
		case a.record.Sandbox:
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
		message += ": " + a.dir.StderrTail(a.plan.Redact)
	}
	return &session.Failure{Kind: sdk.KindRuntime, Message: message, Hint: "--dry-run shows what the sandbox has, and --allow-read adds to it"}
}

// emptySandbox is for when bubblewrap itself was killed, which leaves all that was in it running.
func (a *attempt) emptySandbox() {
	if err := a.stopProcesses(check.Grace); err != nil {
		a.warn(fmt.Sprintf("some of its processes may still be running: %v", err))
	}
}

// sweep comes before anything outside looks at what a sandbox has written.
func (a *attempt) sweep() {
	if !a.record.Sandbox {
		return
	}
	if err := confine.Sweep(a.dir); err != nil {
		a.warn(err.Error())
	}
}
