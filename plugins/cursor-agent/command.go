package cursoragent

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/plugins/internal/prompt"
	"github.com/apx-runtimes/apx/plugins/internal/settings"
	"github.com/apx-runtimes/apx/sdk"
)

func (Runtime) BuildArgs(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	if r.Mode == sdk.ModeInteractive {
		return sdk.Command{Args: slices.Concat([]string{"--resume", r.SessionID}, r.ExtraArgs)}, nil
	}
	if err := errors.Join(prompt.Check(r), refuseWiderSettings(c, r.Permission)); err != nil {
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
	return sdk.Command{Args: append(args, r.ExtraArgs...), Stdin: []byte(r.InlinePrompt())}, nil
}

// refuseWiderSettings looks for hooks and a repository's allow rules, which no flag turns off.
func refuseWiderSettings(c sdk.Context, level sdk.Permission) error {
	var files []string
	switch level {
	case sdk.Full:
		return nil
	case sdk.ReadOnly:
		files = append(files, filepath.Join(c.Env["HOME"], ".cursor", "hooks.json"))
	}
	for _, folder := range settings.Folders(c) {
		files = append(files, filepath.Join(folder, ".cursor", "hooks.json"), filepath.Join(folder, ".cursor", "cli.json"))
	}
	for _, file := range files {
		var found struct {
			Hooks       map[string]any
			Permissions struct{ Allow []any }
		}
		if err := settings.ReadJSON(file, &found); err != nil {
			return err
		}
		if len(found.Hooks)+len(found.Permissions.Allow) > 0 {
			return fmt.Errorf("cursor-agent always obeys %s, so it cannot keep to %s; use another --runtime, or --permission full", file, level)
		}
	}
	return nil
}
