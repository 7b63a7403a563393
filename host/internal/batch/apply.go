package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
)

// AppliedTask is what became of one task's change.
type AppliedTask struct {
	Name    string `json:"name"`
	Session string `json:"session"`
	// Checkout is the folder that it was for.
	Checkout string      `json:"checkout"`
	Files    []git.Lines `json:"files"`
	// Conflicts has the files that kept all of it from being applied, and Error any other cause.
	Conflicts []string `json:"conflicts"`
	Error     string   `json:"error"`
}

// Apply brings in the change of each task whose outcome is a success, in the order of the file. Each is all or nothing,
// and one that does not fit keeps no other out. Even with an error, it returns those that it got to.
func (b Batch) Apply(ctx context.Context) (applied []AppliedTask, status Status, err error) {
	status, err = b.Status(ctx)
	if err != nil {
		return nil, status, err
	}
	ledger := b.folder.Ledger()
	manifest, err := b.folder.Manifest()
	if err := cmp.Or(err, manifest.refuseComparison(b.Name), ledger.ReadOn(nil)); err != nil {
		return nil, status, err
	}
	hadPassed := map[string]bool{}
	for _, task := range manifest.Tasks {
		hadPassed[task.Name] = ledger.Entries[task.UUID].State == Passed
	}
	var records []session.Record
	var places []int
	for _, task := range status.Tasks {
		if task.State != Passed && !hadPassed[task.Name] { // The user expects one that had, and is told why it is left out.
			continue
		}
		r, err := b.service.Store().ByID(task.Session)
		if errors.Is(err, fs.ErrNotExist) {
			b.service.Warn(fmt.Sprintf("the session of %s has been deleted, so it is left out", task.Name))
			continue
		}
		if err != nil {
			return nil, status, err
		}
		if r.Worktree == "" {
			continue
		}
		result := AppliedTask{Name: task.Name, Session: r.ID, Files: []git.Lines{}, Conflicts: []string{}}
		switch anyway := fmt.Sprintf("`apx session apply %s` applies it anyway", r.ID); {
		case task.Changed:
			result.Error = "not applied; its line has changed since it ran; " + anyway
		case task.State != Passed:
			result.Error = fmt.Sprintf("not applied; its outcome is now %s; %s", task.Outcome, anyway)
		default:
			records, places = append(records, r), append(places, len(applied))
		}
		applied = append(applied, result)
	}
	for first := 0; first < len(records); first += appliedAtOnce {
		for i, result := range b.service.ApplyPassed(ctx, records[first:min(first+appliedAtOnce, len(records))]) {
			if ctx.Err() != nil && result.Err != nil {
				return applied[:places[first+i]], status, ctx.Err()
			}
			b.takeResult(&applied[places[first+i]], result)
		}
	}
	return applied, status, nil
}

// appliedAtOnce is how many tasks share one reading and one writing of the checkout. Each adds a folder that git looks for objects in.
const appliedAtOnce = 100

func (b Batch) takeResult(task *AppliedTask, result apply.Result) {
	task.Checkout = result.Checkout
	for _, note := range result.Notes {
		b.service.Warn(task.Name + ": " + note)
	}
	if conflict, ok := errors.AsType[*apply.ConflictError](result.Err); ok {
		task.Conflicts = conflict.Details
	} else if result.Err != nil {
		task.Error = result.Err.Error()
	} else {
		task.Files = result.Files
	}
}
