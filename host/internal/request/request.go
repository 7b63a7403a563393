// Package request has a run as every surface asks for it, and turns that into a spec. It changes nothing on disk, and stops no run.
package request

import (
	"cmp"
	"path/filepath"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Request is a run as it is asked for. Empty fields take their defaults.
type Request struct {
	Caller Caller
	Args
	Naming
	Prompt string
	// Sent is the job of a pool's task. It takes the place of the arguments that it has, and of all that this home would add to them.
	Sent *run.Job

	// From is the session to go on from, or nil for a new one. The run is then in that session's project and folder,
	// and by default has its agent, runtime, permission and options. After a fallback, it goes on from the last attempt.
	From *session.Record
	// Again makes it one more attempt in that session's chain, which by default is asked what it was before.
	Again bool
	IfBusy

	Project apc.Project
	// Folder is where relative paths start, and where a run outside any project works. It may be empty.
	Folder string
	// Ceiling is a level that the run must stay within.
	Ceiling    run.Ceiling
	Background bool
	// WantsCheck asks for the project's check, which is otherwise used only in a worktree, or with retries.
	WantsCheck bool
	// RetriesAreDefault tells that Retries is a batch's, for whichever of its tasks have a check.
	RetriesAreDefault bool
	Batch             string
	// Forge, if set, takes the place of the session's.
	Forge *run.Forge
	// UUID gives the run its id, for a caller that may have to ask again. A second start with it starts nothing.
	UUID string
	// Warnings are what the caller has told its user about this request, for the record.
	Warnings []string

	// Files is nil until Load.
	Files *Files
	// earlier is what the chain of a retry was asked, or the commands of a follow-up's session.
	earlier session.Task
	// onlyCheck tells that the work which a retry goes on from is done.
	onlyCheck bool
}

// IfBusy says what a follow-up does about a turn that is under way. By default it is refused.
type IfBusy struct {
	Queue     bool `json:"queue,omitempty" xor:"busy" help:"If the session is running, wait for that turn to end." jsonschema:"If the session is running, send this once that turn has ended."`
	Interrupt bool `json:"interrupt,omitempty" xor:"busy" help:"If the session is running, stop that turn." jsonschema:"If the session is running, stop that turn and send this."`
}

// Dir is the folder that a new run is for, or "" if there is none.
func (r Request) Dir() string { return r.locate(cmp.Or(r.Cwd, r.Project.Root, r.Folder)) }

// WantsWorktree tells whether the request asks for a new worktree, in so many words or not.
func (r Request) WantsWorktree() bool {
	return r.Worktree != nil && *r.Worktree || r.shapesWorktree() || r.Pool != ""
}

func (r Request) locate(path string) string {
	if path = home.Expand(path); path == "" {
		return ""
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(r.Folder, path)
}

// checkShape refuses the arguments that do not go with a new run, a follow-up or a retry.
func (r Request) checkShape() error {
	switch isNew := r.From == nil; {
	case r.Queue && r.Interrupt:
		return fault.Usage.Errorf("queue waits for the turn that interrupt stops; leave one out")
	case isNew && (r.Queue || r.Interrupt):
		return fault.Usage.Errorf("queue and interrupt are for a follow-up, and this is a new run; leave them out")
	case !isNew && !r.Again && r.Pool != "":
		return fault.Usage.Errorf("pool is for a new run, and a follow-up stays where its session is; leave it out")
	case !isNew && !r.Again && r.shapesWorktree():
		return fault.Usage.Errorf("--setup, --copy and --base are for a new worktree, and a follow-up stays where its session is; leave them out")
	}
	return nil
}
