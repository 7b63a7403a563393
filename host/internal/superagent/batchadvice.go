package superagent

// The commands that the user can run for what a model may not do with a batch.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/batch"
)

const onlyTheUser = "Only the user can accept, reject, land or apply a task, so tell them these commands. "

// commandName names a batch so that a command finds it from any folder, if its project is registered.
func commandName(project apc.Project, name string) string {
	if project.Number == 0 {
		return name
	}
	return fmt.Sprintf("%s --project %d", name, project.Number)
}

// waysToTake leaves the branch out of a batch that has one, since a landing remembers it.
func waysToTake(name, branch string) string {
	land := "apx batch land " + name
	if branch == "" {
		land += " --branch BRANCH"
	}
	return fmt.Sprintf("`%s` commits the changes to a branch, and `apx batch apply %s` brings them into their files.", land, name)
}

// adviceOn returns "" for a batch that is at work, or that leaves the user nothing to do.
func adviceOn(project apc.Project, status batch.Status) string {
	if status.IsAtWork() || status.Comparison != nil {
		return ""
	}
	name := commandName(project, status.Name)
	var advice []string
	if slices.ContainsFunc(status.Tasks, batch.TaskStatus.NeedsPerson) {
		advice = append(advice, fmt.Sprintf("`apx batch review %s` shows the tasks that need them, and `apx batch accept %[1]s TASK` or `apx batch reject %[1]s TASK` decides on one.", name))
	}
	if slices.ContainsFunc(status.Tasks, func(task batch.TaskStatus) bool { return task.AwaitsLanding() && len(task.Files) > 0 }) {
		advice = append(advice, waysToTake(name, status.Branch))
	}
	if len(advice) == 0 {
		return ""
	}
	return onlyTheUser + strings.Join(advice, " ")
}
