// Package qwencode adapts Qwen Code to apx.
package qwencode

import (
	"context"

	"github.com/apx-runtimes/apx/sdk"
)

// Runtime is an [sdk.Runtime], [sdk.Watcher], [sdk.Transcriber], [sdk.Redirector] and [sdk.Sandboxer].
type Runtime struct{}

func (Runtime) Describe() sdk.Description {
	return sdk.Description{
		ID:                "qwen-code",
		Aliases:           []string{"qwen"},
		Version:           sdk.BuildVersion(),
		Binary:            "qwen",
		Permissions:       []sdk.Permission{sdk.ReadOnly, sdk.Edit, sdk.Full},
		DefaultPermission: sdk.Full,
		FollowUp:          true,
		Interactive:       true,
		Keys:              true,
		ReadDirs:          true,
		// No OptionAllow: a rule for one command lets it carry $(any other). No OptionMaxCost: it knows no prices.
		Options: []sdk.Option{sdk.OptionModel, sdk.OptionSchema, sdk.OptionImages, sdk.OptionMCP, sdk.OptionMaxTurns, sdk.OptionRawPrompt, sdk.OptionUsage},
	}
}

func (Runtime) Detect(ctx context.Context, c sdk.Context) (sdk.Detection, error) {
	return sdk.DetectVersion(ctx, c, "npm install -g @qwen-code/qwen-code"), nil
}
