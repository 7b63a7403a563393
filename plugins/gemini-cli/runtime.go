// Package geminicli adapts Gemini CLI to apx.
package geminicli

import (
	"context"
	"path/filepath"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// Runtime is an [sdk.Runtime], [sdk.Watcher], [sdk.Transcriber], [sdk.Redirector] and [sdk.Sandboxer].
type Runtime struct{}

// Describe claims neither MCP servers, which gemini takes for one run only from a file that root owns, nor images, which it drops from a prompt.
func (Runtime) Describe() sdk.Description {
	return sdk.Description{
		ID:                "gemini-cli",
		Aliases:           []string{"gemini"},
		Version:           sdk.BuildVersion(),
		Binary:            "gemini",
		Keys:              true,
		Permissions:       []sdk.Permission{sdk.ReadOnly, sdk.Edit, sdk.Full},
		DefaultPermission: sdk.Full,
		FollowUp:          true,
		Interactive:       true,
		ReadDirs:          true,
		Options:           []sdk.Option{sdk.OptionModel, sdk.OptionAllow, sdk.OptionMaxTurns, sdk.OptionRawPrompt, sdk.OptionUsage},
	}
}

func (Runtime) Detect(ctx context.Context, c sdk.Context) (sdk.Detection, error) {
	if found, ok := detectByPackage(c); ok {
		return found, nil
	}
	return sdk.DetectVersion(ctx, c, "npm install -g "+npmPackage), nil
}

const npmPackage = "@google/gemini-cli"

// detectByPackage reads the version that npm installed, because the CLI takes seconds to print it.
func detectByPackage(c sdk.Context) (sdk.Detection, bool) {
	if !filepath.IsAbs(c.Binary) {
		return sdk.Detection{}, false
	}
	script, err := filepath.EvalSymlinks(c.Binary)
	var manifest struct{ Name, Version string }
	if err != nil || settings.ReadJSON(filepath.Join(script, "../../package.json"), &manifest) != nil {
		return sdk.Detection{}, false
	}
	return sdk.Detection{Found: true, Path: c.Binary, Version: manifest.Version}, manifest.Name == npmPackage && manifest.Version != ""
}
