package cli

import (
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/service"
)

// checkFlags are for every command that starts a run.
type checkFlags struct {
	Check        *string       `type:"verbatim" group:"Tasks" placeholder:"COMMAND" help:"A shell command that must pass after the run. It runs the model's code as you, unconfined but for --sandbox."`
	Retries      *int          `group:"Tasks" placeholder:"N" help:"Tell the runtime why the check failed, and check again, up to this often."`
	WaitForQuota home.Duration `group:"Tasks" placeholder:"6h" help:"When no runtime is left, wait up to this long for a quota to reset."`
}

// worktreeFlags are for the commands that can make a worktree.
type worktreeFlags struct {
	Setup *string  `type:"verbatim" group:"Tasks" placeholder:"COMMAND" help:"A shell command that prepares a new worktree. What it writes is no part of the change."`
	Copy  []string `group:"Tasks" sep:"none" placeholder:"GLOB" help:"Bring ignored files, such as .env, into a new worktree. Repeat it for more."`
	Base  *string  `group:"Tasks" placeholder:"REF" help:"Start a new worktree from this commit, not from your files."`
}

func (f checkFlags) addTo(task *service.Task) {
	task.Check = f.Check
	task.Retries = f.Retries
	task.WaitForQuota = f.WaitForQuota.Duration
}

func (f worktreeFlags) task() service.Task {
	return service.Task{Setup: f.Setup, Copy: f.Copy, Base: f.Base}
}
