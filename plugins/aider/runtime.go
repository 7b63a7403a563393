// Package aider adapts aider to apx.
package aider

import (
	"context"

	"github.com/apx-runtimes/apx/sdk"
)

// Runtime is an [sdk.Runtime], [sdk.Watcher], [sdk.Transcriber], [sdk.Redirector] and [sdk.Sandboxer].
type Runtime struct{}

// Describe claims OptionSchema though aider takes none, since the reply must then be one answer and not all of them.
func (Runtime) Describe() sdk.Description {
	return sdk.Description{
		ID:                "aider",
		Version:           sdk.BuildVersion(),
		Binary:            "aider",
		Permissions:       []sdk.Permission{sdk.ReadOnly, sdk.Edit},
		DefaultPermission: sdk.Edit,
		FollowUp:          true,
		Interactive:       true,
		Keys:              true,
		ReadDirs:          true,
		Options:           []sdk.Option{sdk.OptionModel, sdk.OptionSchema, sdk.OptionImages, sdk.OptionMaxTurns, sdk.OptionMaxCost},
	}
}

func (Runtime) Detect(ctx context.Context, c sdk.Context) (sdk.Detection, error) {
	return sdk.DetectVersion(ctx, c, "python -m pip install aider-install && aider-install"), nil
}
