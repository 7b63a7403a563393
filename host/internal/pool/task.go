package pool

import (
	"slices"

	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// Task is a run as it travels: nothing in it names a path of the submitter's. A worker takes it for untrusted input.
type Task struct {
	Version int `json:"version"`
	// Runtimes are each the fallback of the one before.
	Runtimes []string `json:"runtimes"`
	// Of the job's sandbox, a worker heeds only the wish to have one.
	run.Job
	// Brief goes before the prompt if the task cannot go on in the native session of Follows.
	Brief   string  `json:"brief,omitempty"`
	Follows Follows `json:"follows,omitzero"`

	// Snapshot is the tree that workers cache, and Start the one to work on, which differs after an earlier turn.
	Snapshot string `json:"snapshot"`
	Start    string `json:"start"`
	// Ground, if set, is the tree that the session began with, in place of Snapshot.
	Ground string `json:"ground,omitempty"`
	// Spent is what the rounds before this one have used of its limits.
	Spent run.Spent `json:"spent,omitzero"`
	// Prefix is the run's folder in them.
	Prefix string `json:"prefix,omitempty"`
	// Copies is the checksum of the archive with the files of --copy, if there is one.
	Copies string `json:"copies,omitempty"`
}

// Trees lists those that a worker needs, each once. The first is the snapshot, and each other travels as its difference from that.
func (t Task) Trees() []string {
	trees := []string{t.Snapshot}
	for _, tree := range []string{t.Ground, t.Start} {
		if tree != "" && !slices.Contains(trees, tree) {
			trees = append(trees, tree)
		}
	}
	return trees
}

// Follows names the run that a task goes on from.
type Follows struct {
	Worker string `json:"worker"`
	Run    string `json:"run"`
	// Again makes the task a retry of it.
	Again bool `json:"again,omitempty"`
}

// Needs is the lowest ceiling under which a worker can do the task as it was asked.
func (t Task) Needs() sdk.Permission {
	level := t.Permission
	if level == "" {
		level = t.Ceiling.Lowest(run.Ceiling{Level: sdk.Edit}).Level
	}
	switch {
	case len(t.Args) > 0, t.Options.RunsCommands() && level != sdk.ReadOnly: // which can do all that full can
		return sdk.Full
	case t.Options.Ask && level == sdk.ReadOnly && t.AnswerCeiling.Allows(sdk.Edit):
		return sdk.Edit
	case t.Options.Ask && t.AnswerCeiling.Allows(sdk.Full): // or no answer could allow anything
		return sdk.Full
	}
	return level
}

// Progress is one piece of what a worker tells while it is at work.
type Progress struct {
	// Started is in the first.
	Started *session.Record `json:"started,omitempty"`
	Events  []run.Event     `json:"events"`
	// Through and Size count the run's events, and their bytes, up to the end of this piece.
	Through int `json:"through"`
	Size    int `json:"size"`
}

// Result is how a task has ended on a worker. The submitter takes it for untrusted input.
type Result struct {
	Version int `json:"version"`
	// Record is that of the chain's last attempt, with the usage of them all. It has no id if nothing was started.
	Record session.Record `json:"record"`
	Hint   string         `json:"hint,omitempty"`
	// Tree is the files as the task has left them, or empty if it had no worktree.
	Tree string `json:"tree,omitempty"`
	// Native tells that it went on in the native session of Task.Follows.
	Native bool `json:"native,omitempty"`
	// Spent is what it has used of its limits, with the rounds before it.
	Spent    run.Spent `json:"spent,omitzero"`
	CheckLog string    `json:"check_log,omitempty"`
	SetupLog string    `json:"setup_log,omitempty"`
}

// FailWithoutChange is for a run whose work cannot be delivered, which nobody must take for a success that changed nothing.
func (r *Result) FailWithoutChange(reason, hint string) {
	r.Tree = ""
	r.Hint = hint
	r.Record.Status = session.Failed
	r.Record.ErrorKind = sdk.KindRuntime
	r.Record.Error = reason
	r.Record.Verdict = session.Verdict{}
}
