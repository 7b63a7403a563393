package qwencode

import (
	"context"
	"errors"
	"strings"

	"github.com/apx-runtimes/apx/plugins/internal/prompt"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	maxArgument = 128<<10 - 1
	// resumed is the state of a follow-up.
	resumed = "resumed"
)

func (Runtime) BuildArgs(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	command := sdk.Command{Args: []string{"--session-id", r.UUID}}
	if r.Mode != sdk.ModeNew {
		command = sdk.Command{Args: []string{"--resume", r.SessionID}, State: []byte(resumed)}
	}
	if r.Mode != sdk.ModeInteractive && r.Permission != sdk.Full {
		instructions, err := prompt.Instructions(c, "QWEN.md", "AGENTS.md")
		if err != nil {
			return sdk.Command{}, err
		}
		r.SystemPrompt += instructions
	}
	// The flag is not stored, so every turn repeats it. It has no file form: text that
	// cannot be an argument goes in front of the first prompt, and stays in the history.
	if flag := "--append-system-prompt=" + r.SystemPrompt; r.SystemPrompt != "" && len(flag) <= maxArgument && !strings.Contains(flag, "\x00") {
		command.Args = append(command.Args, flag)
		r.SystemPrompt = ""
	}
	if r.Mode != sdk.ModeInteractive {
		if err := makeHeadless(&command, c, r); err != nil {
			return sdk.Command{}, err
		}
	}
	command.Args = append(command.Args, r.ExtraArgs...)
	return command, nil
}

func makeHeadless(command *sdk.Command, c sdk.Context, r sdk.Request) (err error) {
	command.Stdin, err = prompt.ForGeminiFamily(r)
	if err := errors.Join(prompt.Check(r), err); err != nil {
		return err
	}
	command.Args = append(command.Args, "--output-format", "stream-json")
	if r.Permission != sdk.Full {
		return confine(command, c, r.Permission)
	}
	command.Args = append(command.Args, "--approval-mode", "yolo")
	command.SetEnv = map[string]string{"QWEN_CODE_SUPPRESS_YOLO_WARNING": "1"}
	return nil
}
