package cli

import (
	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/session"
)

type sessionRetryCmd struct {
	sessionArg
	request.RuntimeChoice
	request.ExtraArgs
	request.Attempt
	request.SetupCommand
	startFlags
}

func (sessionRetryCmd) Help() string {
	return "It goes on in the same native session and worktree, with the same task and limits unless a flag gives others. Another --runtime gets a brief. " +
		"After a failed check, the runtime is told why." +
		example("apx session retry last", "apx session retry last --retries 3 --timeout 20m")
}

func (cmd *sessionRetryCmd) Run(a *app, r session.Record) error {
	args := request.Args{RuntimeChoice: cmd.RuntimeChoice, ExtraArgs: cmd.ExtraArgs, Attempt: cmd.Attempt, Origin: request.Origin{SetupCommand: cmd.SetupCommand}}
	return cmd.start(a, request.Request{From: &r, Again: true, Args: args})
}
