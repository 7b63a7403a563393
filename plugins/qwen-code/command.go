package qwencode

import (
	"context"

	"github.com/apx-runtimes/apx/plugins/internal/geminifamily"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/prompt"
	"github.com/apx-runtimes/apx/sdk/runoption"
	"github.com/apx-runtimes/apx/sdk/settings"
)

func (Runtime) BuildArgs(ctx context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	command := sdk.Command{Args: []string{"--session-id", r.UUID}, SetEnv: map[string]string{}, Files: map[string][]byte{}}
	if r.Mode != sdk.ModeNew {
		command.Args = []string{"--resume", r.SessionID}
		command.State = stateBefore(c, r.SessionID)
	}
	if r.Options.Usage {
		runoption.MarkUsed(&command, sdk.OptionUsage)
		command.Model = configuredModel(c, r.ExtraArgs)
	}
	if confined(r) {
		instructions, err := prompt.Instructions(c, "QWEN.md", "AGENTS.md")
		if err != nil {
			return sdk.Command{}, err
		}
		r.SystemPrompt += instructions
	}
	if addSystemPrompt(&command, c, r) {
		r.SystemPrompt = ""
	} else if r.Mode == sdk.ModeFollowUp && !historyHasSystemPrompt(ctx, c, r) {
		r.Mode = sdk.ModeNew // From here on, the mode only decides whether the system prompt goes in front.
	}
	if r.Mode != sdk.ModeInteractive {
		if err := makeHeadless(&command, c, r); err != nil {
			return sdk.Command{}, err
		}
	}
	extraArgs, err := addOptions(&command, c, r)
	if err != nil {
		return sdk.Command{}, err
	}
	command.Args = append(command.Args, extraArgs...)
	return command, nil
}

func makeHeadless(command *sdk.Command, c sdk.Context, r sdk.Request) error {
	mentions, err := attachImages(command, c, r)
	if err != nil {
		return err
	}
	r.Prompt += mentions
	stdin, err := geminifamily.Stdin(r)
	if err != nil {
		return err
	}
	command.Stdin = stdin
	command.Args = append(command.Args, "--output-format", "stream-json")
	// Qwen retries for over a minute in silence. At this level its OpenAI client prints each request's status, and no header or body.
	if c.Env["OPENAI_LOG"] != "debug" {
		command.SetEnv["OPENAI_LOG"] = "info"
	}
	if c.Sandboxed {
		fitSandbox(command)
	}
	if confined(r) {
		return confine(command, c, r)
	}
	command.Args = append(command.Args, "--approval-mode", "yolo")
	command.SetEnv["QWEN_CODE_SUPPRESS_YOLO_WARNING"] = "1"
	return trustAsCheckout(command, c)
}

func confined(r sdk.Request) bool { return r.Mode != sdk.ModeInteractive && r.Permission != sdk.Full }

func home(c sdk.Context) string { return settings.Home(c, "QWEN_HOME", ".qwen") }
