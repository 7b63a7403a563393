package geminicli

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/plugins/internal/geminifamily"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/runoption"
	"github.com/apx-runtimes/apx/sdk/settings"
)

func (Runtime) BuildArgs(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	if r.Mode == sdk.ModeInteractive {
		return sdk.Command{Args: slices.Concat([]string{"--resume", r.SessionID}, r.ExtraArgs)}, nil
	}
	command := sdk.Command{
		Args: []string{"--skip-trust", "--output-format", "stream-json"},
		// A relaunched gemini would inherit --skip-trust as a variable, and load the repository's settings.
		SetEnv: map[string]string{"GEMINI_CLI_NO_RELAUNCH": "true"},
		Files:  map[string][]byte{},
	}
	if r.Mode == sdk.ModeFollowUp {
		command.Args = append(command.Args, "--resume", r.SessionID)
	} else {
		command.Args = append(command.Args, "--session-id", r.UUID)
	}
	if err := addPrompt(&command, c, r); err != nil {
		return sdk.Command{}, err
	}
	if c.Sandboxed {
		fitSandbox(&command)
	}
	if err := trustAsCheckout(&command, c); err != nil {
		return sdk.Command{}, err
	}
	if r.Permission == sdk.Full {
		command.Args = append(command.Args, "--approval-mode", "yolo")
	} else if err := confine(&command, c, r); err != nil {
		return sdk.Command{}, err
	}
	if r.Options.Usage {
		runoption.MarkUsed(&command, sdk.OptionUsage)
		command.Model = configuredModel(c, r.ExtraArgs)
	}
	command.Args = append(command.Args, runoption.ModelAndExtraArgs(r, "-m")...)
	return command, nil
}

func addPrompt(command *sdk.Command, c sdk.Context, r sdk.Request) error {
	var past history
	if r.Mode == sdk.ModeFollowUp {
		past = readHistory(transcriptPath(c, r.SessionID))
	}
	files, err := openFolders(command, c, r, past)
	if err != nil {
		return err
	}
	r.Prompt = past.reminder(r) + r.Prompt + files
	command.Stdin, err = geminifamily.Stdin(r)
	return err
}

// trustAsCheckout decides whether a worktree's own settings load, which gemini settles before --skip-trust counts.
func trustAsCheckout(command *sdk.Command, c sdk.Context) error {
	const variable = "GEMINI_CLI_TRUSTED_FOLDERS_PATH"
	const file = "gemini-trusted-folders.json"
	if c.CheckoutDir == "" {
		return nil
	}
	rules, err := geminifamily.WorktreeTrust(c, cmp.Or(c.Env[variable], filepath.Join(home(c), "trustedFolders.json")))
	if err != nil {
		return err
	}
	command.Files[file] = rules
	command.SetEnv[variable] = filepath.Join(c.RunDir, file)
	return nil
}

func home(c sdk.Context) string {
	return filepath.Join(settings.Home(c, "GEMINI_CLI_HOME", ""), ".gemini")
}
