package opencode

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/apx-runtimes/apx/sdk"
)

func (Runtime) BuildArgs(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	if r.Mode == sdk.ModeInteractive {
		return sdk.Command{Args: slices.Concat([]string{"--session", r.SessionID}, r.ExtraArgs), SetEnv: databaseEnv(c)}, nil
	}
	if err := checkDatabase(c, r); err != nil {
		return sdk.Command{}, err
	}
	command := sdk.Command{Args: []string{"run", "--format", "json", "--dir", c.Dir}, SetEnv: databaseEnv(c)}
	if c.Sandboxed {
		fitSandbox(&command)
	}
	if err := addPrompt(&command, r); err != nil {
		return sdk.Command{}, err
	}
	if r.Mode == sdk.ModeFollowUp {
		command.Args = append(command.Args, "--session", r.SessionID)
	} else {
		command.Args = append(command.Args, "--title", "apx "+r.UUID) // saves the request that would name it
	}
	if err := configure(&command, c, r); err != nil {
		return sdk.Command{}, err
	}
	args, err := optionArgs(r)
	if err != nil {
		return sdk.Command{}, err
	}
	command.Args = append(command.Args, args...)
	return command, nil
}

// configure adds the permission level and the companion to the user's inline settings.
func configure(command *sdk.Command, c sdk.Context, r sdk.Request) error {
	inline, err := readInline(c)
	if err != nil {
		return err
	}
	readDirs, err := foldersToOpen(c, r)
	if err != nil {
		return err
	}
	if r.Permission == sdk.Full {
		command.Args = append(command.Args, "--auto")
	} else if err := confine(command, inline, c, r, readDirs); err != nil {
		return err
	}
	if err := addCompanion(command, inline, c, r, readDirs); err != nil {
		return err
	}
	content, err := json.Marshal(inline)
	if err != nil {
		return fmt.Errorf("encode %s: %w", inlineConfig, err)
	}
	command.SetEnv[inlineConfig] = string(content)
	return nil
}
