package acp

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// kilo is Kilo's CLI, a fork of OpenCode.
type kilo struct{ client }

func newKilo() kilo {
	return kilo{client{
		login:     "run kilo auth login, or set the provider's API key",
		mode:      kiloMode,
		protected: []string{".kilo", ".kilocode", ".kilocodemodes", ".opencode", "kilo.json", "kilo.jsonc", "opencode.json", "opencode.jsonc"},
		correct:   correctKilo,
	}}
}

func (kilo) Describe() sdk.Description {
	return describe("kilo", "kilo", everyLevel,
		sdk.OptionModel, sdk.OptionImages, sdk.OptionMCP, sdk.OptionAllow, sdk.OptionRawPrompt, sdk.OptionAsk)
}

func (kilo) Detect(ctx context.Context, c sdk.Context) (sdk.Detection, error) {
	return sdk.DetectVersion(ctx, c, "npm install -g @kilocode/cli"), nil
}

func (a kilo) BuildArgs(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	// Only its log tells of a retry.
	args := append([]string{"acp", "--print-logs", "--log-level", "ERROR"}, settings.WithoutFlag(r.ExtraArgs, "--log-level")...)
	command, err := a.command(c, r, args)
	if err != nil {
		return sdk.Command{}, err
	}
	if err := chooseKiloDatabase(&command, c, r); err != nil {
		return sdk.Command{}, err
	}
	if c.Sandboxed { // stops the downloads that the sandbox would refuse
		for _, name := range []string{"KILO_DISABLE_AUTOUPDATE", "KILO_DISABLE_MODELS_FETCH", "KILO_DISABLE_LSP_DOWNLOAD"} {
			command.SetEnv[name] = "1"
		}
		command.SetEnv["KILO_TELEMETRY_LEVEL"] = "off"
	}
	if r.Permission != sdk.Full {
		if err := confineKilo(&command, c, r); err != nil {
			return sdk.Command{}, err
		}
	}
	return command, nil
}

// chooseKiloDatabase gives a session that starts in the sandbox a database of its own. The user's has every other session.
func chooseKiloDatabase(command *sdk.Command, c sdk.Context, r sdk.Request) error {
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

func kiloFolder(c sdk.Context, variable, underHome string) string {
	return filepath.Join(settings.Home(c, variable, underHome), "kilo")
}

func kiloUserFolders(c sdk.Context) []string {
	folders := append([]string{kiloFolder(c, "XDG_CONFIG_HOME", ".config")}, needs.Paths(c.Env["HOME"], ".kilo", ".kilocode")...)
	if extra := c.Env["KILO_CONFIG_DIR"]; extra != "" {
		folders = append(folders, extra)
	}
	return folders
}

func kiloConfigFiles(folder string) []string {
	return needs.Paths(folder, "config.json", "kilo.json", "kilo.jsonc", "opencode.json", "opencode.jsonc")
}

const kiloInline = "KILO_CONFIG_CONTENT"

// kiloLayers returns the user's own settings.
func kiloLayers(c sdk.Context) ([]object, error) {
	files := []string{c.Env["KILO_CONFIG"]}
	for _, folder := range kiloUserFolders(c) {
		files = append(files, kiloConfigFiles(folder)...)
	}
	layers := make([]object, len(files)+1)
	for i, file := range files {
		if err := settings.ReadJSON(file, &layers[i]); err != nil {
			return nil, err
		}
	}
	if err := settings.DecodeJSON(kiloInline, []byte(c.Env[kiloInline]), &layers[len(files)]); err != nil {
		return nil, err
	}
	return layers, nil
}
