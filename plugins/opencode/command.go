package opencode

import (
	"context"
	"slices"

	"github.com/apx-runtimes/apx/plugins/internal/prompt"
	"github.com/apx-runtimes/apx/sdk"
)

func (Runtime) BuildArgs(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	if r.Mode == sdk.ModeInteractive {
		return sdk.Command{Args: slices.Concat([]string{"--session", r.SessionID}, r.ExtraArgs)}, nil
	}
	if err := prompt.Check(r); err != nil {
		return sdk.Command{}, err
	}
	// As an argument, the prompt would be wrapped in quotes.
	command := sdk.Command{Args: []string{"run", "--format", "json", "--dir", c.Dir}, Stdin: []byte(r.InlinePrompt())}
	if r.Mode == sdk.ModeFollowUp {
		command.Args = append(command.Args, "--session", r.SessionID)
	} else {
		command.Args = append(command.Args, "--title", "apx "+r.UUID) // saves the request that would name it
	}
	if r.Permission == sdk.Full {
		command.Args = append(command.Args, "--auto")
	} else if err := confine(&command, c, r.Permission); err != nil {
		return sdk.Command{}, err
	}
	command.Args = append(command.Args, r.ExtraArgs...)
	return command, nil
}
