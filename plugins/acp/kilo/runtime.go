// Package kilo adapts Kilo's CLI, a fork of OpenCode.
package kilo

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/apx-runtimes/apx/plugins/acp/internal/client"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// Runtime is the preset kilo. Make one with [New].
type Runtime struct{ client.Client }

// New returns the preset.
func New() Runtime {
	return Runtime{client.Client{
		Login:       "run kilo auth login, or set the provider's API key",
		Mode:        mode,
		Protected:   []string{".kilo", ".kilocode", ".kilocodemodes", ".opencode", "kilo.json", "kilo.jsonc", "opencode.json", "opencode.jsonc"},
		Correct:     correct,
		ImageModels: imageModels,
	}}
}

func (Runtime) Describe() sdk.Description {
	description := client.Describe("kilo", "kilo", client.EveryLevel,
		sdk.OptionModel, sdk.OptionImages, sdk.OptionMCP, sdk.OptionAllow, sdk.OptionRawPrompt, sdk.OptionAsk)
	description.Keys = true
	description.Cost = true
	return description
}

func (Runtime) Detect(ctx context.Context, c sdk.Context) (sdk.Detection, error) {
	return sdk.DetectVersion(ctx, c, "npm install -g @kilocode/cli"), nil
}

func (a Runtime) BuildArgs(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	// Only its log tells of a retry.
	args := append([]string{"acp", "--print-logs", "--log-level", "ERROR"}, settings.WithoutFlag(r.ExtraArgs, "--log-level")...)
	command, err := a.Command(c, r, args)
	if err != nil {
		return sdk.Command{}, err
	}
	if err := chooseDatabase(&command, c, r); err != nil {
		return sdk.Command{}, err
	}
	if c.Sandboxed { // stops the downloads that the sandbox would refuse
		for _, name := range []string{"KILO_DISABLE_AUTOUPDATE", "KILO_DISABLE_MODELS_FETCH", "KILO_DISABLE_LSP_DOWNLOAD"} {
			command.SetEnv[name] = "1"
		}
		command.SetEnv["KILO_TELEMETRY_LEVEL"] = "off"
	}
	if err := addSettings(&command, c, r); err != nil {
		return sdk.Command{}, err
	}
	return command, nil
}

// chooseDatabase gives a session that starts in the sandbox a database of its own. The user's has every other session.
func chooseDatabase(command *sdk.Command, c sdk.Context, r sdk.Request) error {
	own := filepath.Join(c.SessionDir, "kilo.db")
	hasOwn := c.SessionDir != "" && settings.IsPlainFile(own)
	if c.Sandboxed && r.Mode == sdk.ModeFollowUp && !hasOwn {
		return errors.New("this session is in kilo's own database, which the sandbox hides; pass --no-sandbox, or start a new session with apx run")
	}
	if c.Sandboxed || hasOwn {
		command.SetEnv["KILO_DB"] = own
	}
	return nil
}

func ownFolder(c sdk.Context, variable, underHome string) string {
	return filepath.Join(settings.Home(c, variable, underHome), "kilo")
}

func userFolders(c sdk.Context) []string {
	folders := append([]string{ownFolder(c, "XDG_CONFIG_HOME", ".config")}, needs.Paths(c.Env["HOME"], ".kilo", ".kilocode")...)
	if extra := c.Env["KILO_CONFIG_DIR"]; extra != "" {
		folders = append(folders, extra)
	}
	return folders
}

func configFiles(folder string) []string {
	return needs.Paths(folder, "config.json", "kilo.json", "kilo.jsonc", "opencode.json", "opencode.jsonc")
}

// readLayers returns the user's own settings.
func readLayers(c sdk.Context) ([]client.Object, error) {
	files := []string{c.Env["KILO_CONFIG"]}
	for _, folder := range userFolders(c) {
		files = append(files, configFiles(folder)...)
	}
	layers := make([]client.Object, len(files)+1)
	for i, file := range files {
		if err := settings.ReadJSON(file, &layers[i]); err != nil {
			return nil, err
		}
	}
	if err := settings.DecodeJSON(inlineVariable, []byte(c.Env[inlineVariable]), &layers[len(files)]); err != nil {
		return nil, err
	}
	return layers, nil
}
