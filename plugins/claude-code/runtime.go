// Package claudecode adapts Claude Code to apx.
package claudecode

import (
	"context"

	"github.com/apx-runtimes/apx/sdk"
)

// Runtime is an [sdk.Runtime], [sdk.Watcher], [sdk.Converser], [sdk.Transcriber], [sdk.Redirector] and [sdk.Sandboxer].
type Runtime struct{}

func (Runtime) Describe() sdk.Description {
	return sdk.Description{
		ID:                "claude-code",
		Aliases:           []string{"claude", "claude-cli", "claudecode"},
		Version:           sdk.BuildVersion(),
		Binary:            "claude",
		Permissions:       []sdk.Permission{sdk.ReadOnly, sdk.Edit, sdk.Full},
		DefaultPermission: sdk.Edit,
		FollowUp:          true,
		Interactive:       true,
		Keys:              true,
		ReadDirs:          true,
		Options: []sdk.Option{
			sdk.OptionModel, sdk.OptionSchema, sdk.OptionImages, sdk.OptionMCP, sdk.OptionAllow, sdk.OptionMaxTurns, sdk.OptionMaxCost, sdk.OptionRawPrompt,
			sdk.OptionAsk,
		},
	}
}

func (Runtime) Detect(ctx context.Context, c sdk.Context) (sdk.Detection, error) {
	return sdk.DetectVersion(ctx, c, "npm install -g @anthropic-ai/claude-code"), nil
}
