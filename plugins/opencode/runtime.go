// Package opencode adapts OpenCode to apx.
package opencode

import (
	"context"

	"github.com/apx-runtimes/apx/sdk"
)

// Runtime is an [sdk.Runtime], [sdk.Watcher], [sdk.Transcriber], [sdk.Redirector] and [sdk.Sandboxer].
type Runtime struct{}

func (Runtime) Describe() sdk.Description {
	return sdk.Description{
		ID:                "opencode",
		Version:           sdk.BuildVersion(),
		Binary:            "opencode",
		Permissions:       []sdk.Permission{sdk.ReadOnly, sdk.Edit, sdk.Full},
		DefaultPermission: sdk.Full,
		FollowUp:          true,
		Interactive:       true,
		Keys:              true,
		ReadDirs:          true,
		Options: []sdk.Option{
			sdk.OptionModel, sdk.OptionImages, sdk.OptionMCP, sdk.OptionAllow, sdk.OptionMaxTurns, sdk.OptionMaxCost, sdk.OptionRawPrompt,
			sdk.OptionUsage,
		},
	}
}

func (Runtime) Detect(ctx context.Context, c sdk.Context) (sdk.Detection, error) {
	return sdk.DetectVersion(ctx, c, "npm install -g opencode-ai"), nil
}
