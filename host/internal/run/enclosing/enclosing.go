// Package enclosing has the variables by which a process knows which run it is inside, and by which a run's processes are found.
package enclosing

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	sessionVariable    = "APX_SESSION_ID"
	inboxVariable      = "APX_INBOX"
	depthVariable      = "APX_RUN_DEPTH"
	permissionVariable = "APX_RUN_PERMISSION"
	checkVariable      = "APX_CHECK"
	// AddedVariable lists the variables that the plugin and the user's settings added for that run alone.
	AddedVariable = "APX_RUN_VARIABLES"
)

var runVariables = []string{sessionVariable, inboxVariable, depthVariable, permissionVariable, AddedVariable}

// IsRunVariable tells whether a variable is apx's own, which no plugin may set or unset.
func IsRunVariable(name string) bool { return slices.Contains(runVariables, name) }

// Variables returns what tells a CLI, and all that it starts, that they are inside a run.
func Variables(r session.Record, inbox session.Inbox, depth int) map[string]string {
	return map[string]string{
		sessionVariable:    r.ID,
		inboxVariable:      string(inbox),
		depthVariable:      strconv.Itoa(depth),
		permissionVariable: string(r.Permission),
	}
}

// Limits are those that a run passes on to any that is started inside it.
type Limits struct {
	Depth int
	Level sdk.Permission
}

// CheckVariables returns the environment entries of a run's setup or check.
func CheckVariables(id string, limits Limits) []string {
	return []string{checkVariable + "=" + id, depthVariable + "=" + strconv.Itoa(limits.Depth), permissionVariable + "=" + string(limits.Level)}
}

// CLITree returns the processes of a run's CLI.
func CLITree(dir session.RunDir, journal session.Journal) process.Tree {
	return process.Tree{Root: journal.CLI, Mark: CLIMark(dir), Lifetime: lifetime(journal.Timeout)}
}

// CLIMark returns the environment entry that makes a process one of those.
func CLIMark(dir session.RunDir) string { return inboxVariable + "=" + string(dir.Inbox()) }

// CommandTree returns the processes of a run's setup or check.
func CommandTree(id string, timeout time.Duration, root process.ID) process.Tree {
	return process.Tree{Root: root, Mark: checkVariable + "=" + id, Lifetime: lifetime(timeout)}
}

func lifetime(timeout time.Duration) time.Duration { return timeout + time.Minute }

// ID returns the id of the run that this process is inside, if any.
func ID() string {
	if Inbox() == "" {
		return ""
	}
	return os.Getenv(sessionVariable)
}

// Nearest is ID, but also for a process of a run's setup or check.
func Nearest() string { return cmp.Or(ID(), os.Getenv(checkVariable)) }

// IsInCheck tells whether this process was started by a setup or a check.
func IsInCheck() bool { return os.Getenv(checkVariable) != "" }

// Inbox returns the inbox of the run that this process is inside, if any.
func Inbox() session.Inbox { return session.Inbox(os.Getenv(inboxVariable)) }

// Depth returns how many runs this process is inside.
func Depth() int {
	depth, _ := strconv.Atoi(os.Getenv(depthVariable)) // 0 outside any
	return depth
}

// Permission returns the level of the run that this process is inside, if any.
func Permission() sdk.Permission {
	var typed home.Permission
	if err := typed.UnmarshalText([]byte(os.Getenv(permissionVariable))); err != nil {
		return ""
	}
	return typed.Level
}

func inheritedVariables() []string {
	return slices.Concat(runVariables, strings.Split(os.Getenv(AddedVariable), ","))
}

// OutsideEnvironment returns this process's environment without the variables of the run that it may be inside.
func OutsideEnvironment() []string {
	inherited := inheritedVariables()
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(inherited, name)
	})
}

// Leave makes this process forget the run that it may be inside.
func Leave() {
	for _, name := range inheritedVariables() {
		_ = os.Unsetenv(name) // it fails only for a name that cannot be set
	}
}

// Rejoin takes the variables of an enclosing run from this process's ancestors. A CLI may start its MCP servers
// with almost no environment, which would lift the limits on a run inside a run.
func Rejoin() {
	if Inbox() != "" {
		return
	}
	isInbox := func(entry string) bool { return strings.HasPrefix(entry, inboxVariable+"=") }
	for env := range process.AncestorEnvironments() {
		if slices.ContainsFunc(env, isInbox) {
			adopt(env)
			return
		}
	}
}

func adopt(env []string) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		missingHome := name == "APX_HOME" && os.Getenv(name) == ""
		if missingHome || name != AddedVariable && IsRunVariable(name) {
			_ = os.Setenv(name, value) // it came from an environment, so it fits in one
		}
	}
}
