package claudecode

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/sdk"
)

func (Runtime) BuildArgs(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	if r.Mode == sdk.ModeInteractive {
		return sdk.Command{Args: slices.Concat([]string{"--resume", r.SessionID}, r.ExtraArgs)}, nil
	}
	if err := checkSlashCommand(c, r); err != nil {
		return sdk.Command{}, err
	}
	command := sdk.Command{
		Args:     []string{"-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"},
		SetEnv:   map[string]string{startupVariable: "1"},
		Warnings: billingWarnings(c),
	}
	if c.Sandboxed {
		fitSandbox(&command, r.Permission)
	}
	if err := confine(&command, c, r); err != nil {
		return sdk.Command{}, err
	}
	if command.Files[systemFile] != nil {
		command.Args = append(command.Args, "--append-system-prompt-file", filepath.Join(c.RunDir, systemFile))
	} else if r.SystemPrompt != "" {
		command.Args = append(command.Args, "--append-system-prompt-file", r.SystemPromptFile)
	}
	if r.Mode == sdk.ModeFollowUp {
		command.Args = append(command.Args, "--resume", r.SessionID)
	} else {
		command.Args = append(command.Args, "--session-id", r.UUID)
	}
	command.Args = append(command.Args, r.ExtraArgs...)
	if err := addOptions(&command, c, r.Options); err != nil {
		return sdk.Command{}, err
	}
	if r.Options.Ask {
		command.Args = append(command.Args, "--permission-prompt-tool", "stdio")
		command.TwoWay = true
	}
	stdin, err := input(r)
	command.Stdin = stdin
	return command, err
}
