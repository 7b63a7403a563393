package cli

import (
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/batch"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/service"
)

type batchApplyCmd struct {
	batchArg
	service.CheckChoice
}

func (batchApplyCmd) Help() string {
	return "It first merges the changes and runs their checks on a copy. One that conflicts or breaks the others is left out whole and listed, and the exit status is then 1." + example("apx batch apply tasks")
}

func (cmd *batchApplyCmd) Run(a *app, b batch.Batch) error {
	ctx, stop := interruptible()
	defer stop()
	applied, status, applyErr := b.Apply(ctx, cmd.CheckChoice, func(text string) { a.say("• %s", text) })
	if applyErr != nil && len(applied) == 0 {
		return applyErr
	}
	var checkouts []string
	for _, task := range applied {
		if !slices.Contains(checkouts, task.Checkout) {
			checkouts = append(checkouts, task.Checkout)
			nameIfElsewhere(a, task.Checkout)
		}
	}
	empty := "No task has passed in a worktree, so there is nothing to apply."
	if err := printList(a.console, cmd.JSON, applied, empty, []string{"TASK", "SESSION", "LINES", "RESULT"}, appliedRow); err != nil {
		return err
	}
	if others := status.NotPassed(); others > 0 {
		a.say("Left out, as they have not passed: %d of %d tasks.", others, len(status.Tasks))
	}
	for _, task := range applied {
		if len(task.Conflicts) > 0 {
			a.say("apx: next: `apx session apply %s --conflicts` applies %s with conflict markers", task.Session, task.Name)
		}
		if applyErr == nil && (len(task.Conflicts) > 0 || task.Error != "") {
			applyErr = exitStatus(fault.ExitFailed)
		}
	}
	return applyErr
}

func appliedRow(task batch.AppliedTask) []string {
	outcome := "nothing left to apply"
	lines := ""
	switch {
	case task.Error != "":
		outcome = task.Error
	case len(task.Conflicts) > 0:
		outcome = "not applied; it conflicts in " + strings.Join(task.Conflicts, ", ")
	case len(task.Files) > 0:
		var paths []string
		for _, file := range task.Files {
			paths = append(paths, file.Path)
		}
		outcome = describeFiles(paths)
		lines = linesOf(task.Files...)
	}
	return []string{task.Name, task.Session, lines, outcome}
}
