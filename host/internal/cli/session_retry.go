package cli

import (
	"context"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/service"
)

type sessionRetryCmd struct {
	sessionArg
	Runtime    string          `short:"r" placeholder:"ID[,ID…]" help:"Have another runtime go on, with a brief of what was done."`
	Permission home.Permission `placeholder:"LEVEL" help:"read-only, edit or full. By default, the one that it had."`
	Timeout    home.Duration   `placeholder:"600|10m" help:"Stop the run after this long. By default, as before."`
	Model      *string         `short:"m" placeholder:"NAME" help:"Another model, by the CLI's own name for it."`
	checkFlags
	Setup *string `type:"verbatim" group:"Tasks" placeholder:"COMMAND" help:"Another setup, for a worktree whose own has failed."`
	sandboxFlags
	startFlags
}

func (sessionRetryCmd) Help() string {
	return "It goes on in the same native session and worktree, with the same task. After a failed check, the runtime is told why." +
		example("apx session retry last", "apx session retry last --retries 3 --timeout 20m")
}

func (cmd *sessionRetryCmd) Run(a *app) error {
	r, err := cmd.find(context.Background(), a)
	if err != nil {
		return err
	}
	request := service.Request{
		From: &r, Again: true, Runtime: cmd.Runtime, Permission: cmd.Permission.Level, Timeout: cmd.Timeout.Duration,
		Options: service.Options{Model: cmd.Model}, Task: service.Task{Setup: cmd.Setup}, Sandbox: cmd.arguments(),
	}
	cmd.addTo(&request.Task)
	return cmd.start(a, request)
}
