package run

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/process"
)

// The variables that tell a process which run it is inside.
const (
	sessionVariable    = "APX_SESSION_ID"
	inboxVariable      = "APX_INBOX"
	depthVariable      = "APX_RUN_DEPTH"
	permissionVariable = "APX_RUN_PERMISSION"
	// addedVariable lists the variables that the plugin and the user's settings added for that run alone.
	addedVariable = "APX_RUN_VARIABLES"
)

var runVariables = []string{sessionVariable, inboxVariable, depthVariable, permissionVariable, addedVariable}

func enclosingVariables() []string {
	return slices.Concat(runVariables, strings.Split(os.Getenv(addedVariable), ","))
}

// OutsideRuns returns this process's environment without the variables of the run that it may be inside.
func OutsideRuns() []string {
	shed := enclosingVariables()
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(shed, name)
	})
}

// LeaveRuns makes this process forget the run that it may be inside.
func LeaveRuns() {
	for _, name := range enclosingVariables() {
		_ = os.Unsetenv(name)
	}
}

// RejoinRun takes the variables of an enclosing run from this process's ancestors. A CLI may start its MCP servers
// with almost no environment, which would lift the limits on a run inside a run.
func RejoinRun() {
	for env := range process.AncestorEnvironments() {
		if os.Getenv(inboxVariable) != "" {
			return
		}
		if !slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, inboxVariable+"=") }) {
			continue
		}
		for _, entry := range env {
			if name, value, _ := strings.Cut(entry, "="); name == "APX_HOME" && os.Getenv(name) == "" || name != addedVariable && slices.Contains(runVariables, name) {
				_ = os.Setenv(name, value)
			}
		}
	}
}

// environment is what the CLI starts with.
func (a *attempt) environment() map[string]string {
	env := maps.Clone(a.setting.Env)
	for _, name := range a.command.UnsetEnv {
		delete(env, name)
	}
	maps.Copy(env, a.command.SetEnv)
	var added []string
	for name := range env {
		if slices.Contains(runVariables, name) {
			env[name] = a.setting.Env[name]
		} else if _, inherited := os.LookupEnv(name); !inherited && name != "PATH" && name != "PWD" {
			added = append(added, name)
		}
	}
	if slices.Sort(added); len(added) > 0 && !a.Interactive {
		env[addedVariable] = strings.Join(added, ",")
	}
	return env
}

// Redactor returns a function that blanks the secrets of this process's environment and of config.json.
func (l Launcher) Redactor() func(string) string { return l.redactor(plugin.Environment()) }

func (l Launcher) redactor(env map[string]string) func(string) string {
	maps.Copy(env, l.Home.Secrets())
	return plain.Redactor(env)
}
