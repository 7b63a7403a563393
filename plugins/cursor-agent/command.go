package cursoragent

import (
	"context"
	"slices"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

func (Runtime) BuildArgs(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	if r.Mode == sdk.ModeInteractive {
		return sdk.Command{Args: slices.Concat([]string{"--resume", r.SessionID}, r.ExtraArgs)}, nil
	}
	if err := refuseWiderSettings(c, r); err != nil {
		return sdk.Command{}, err
	}
	args := []string{"--print", "--output-format", "stream-json", "--trust"}
	switch r.Permission {
	case sdk.ReadOnly:
		args = append(args, "--mode", "ask")
	case sdk.Full:
		args = append(args, "--force")
	}
	if r.Mode == sdk.ModeFollowUp {
		args = append(args, "--resume", r.SessionID)
	}
	if r.Options.Model != "" {
		args = append(args, "--model", r.Options.Model)
		r.ExtraArgs = settings.WithoutFlag(r.ExtraArgs, "--model")
	}
	command := sdk.Command{Args: append(args, r.ExtraArgs...), Stdin: []byte(r.InlinePrompt())}
	return command, addBounds(&command, c, r)
}
