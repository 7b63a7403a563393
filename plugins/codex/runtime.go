// Package codex adapts Codex to apx.
package codex

import (
	"context"

	"github.com/apx-runtimes/apx/sdk"
)

// Runtime is an [sdk.Runtime], [sdk.Watcher], [sdk.Transcriber], [sdk.Redirector], [sdk.Preflighter] and [sdk.Sandboxer].
type Runtime struct{}

func (Runtime) Describe() sdk.Description {
	return sdk.Description{
		ID:                "codex",
		Version:           sdk.BuildVersion(),
		Binary:            "codex",
		Permissions:       []sdk.Permission{sdk.ReadOnly, sdk.Edit, sdk.Full},
		DefaultPermission: sdk.Edit,
		FollowUp:          true,
		Interactive:       true,
		Keys:              true,
		ReadDirs:          true, // its sandbox leaves every folder readable
		// No OptionMaxCost: it knows no prices. No OptionRawPrompt: `codex exec` has neither commands nor mentions.
		Options: []sdk.Option{sdk.OptionModel, sdk.OptionSchema, sdk.OptionImages, sdk.OptionMCP, sdk.OptionAllow, sdk.OptionMaxTurns, sdk.OptionUsage},
	}
}

func (Runtime) Detect(ctx context.Context, c sdk.Context) (sdk.Detection, error) {
	return sdk.DetectVersion(ctx, c, "npm install -g @openai/codex"), nil
}
