package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/files"
)

// printPlan lists the tasks as they were read. A bar sets each prompt off from the task's keys.
func (cmd *batchRunCmd) printPlan(a *app, plan *batch.Plan) error {
	tasks, err := plan.List()
	if err != nil {
		return err
	}
	if cmd.JSON {
		return a.printJSON(map[string]any{"name": plan.Batch.Name, "tasks": plan.Tasks, "list": tasks})
	}
	for _, task := range tasks {
		if task.Name == "" {
			a.printf("line %d", task.Line)
		} else {
			a.printf("line %d: %s", task.Line, task.Name)
		}
		for line := range strings.Lines(task.Prompt) {
			a.printf("%s", strings.TrimRight("  | "+line, " \n"))
		}
		for _, key := range slices.Sorted(maps.Keys(task.Keys)) {
			var value strings.Builder
			if err := files.WriteJSONLine(&value, task.Keys[key]); err != nil {
				return err
			}
			a.printf("  %s: %s", key, strings.TrimSpace(value.String()))
		}
	}
	a.printf("%s: %d tasks, all in order", plan.Batch.Name, plan.Tasks)
	return nil
}
