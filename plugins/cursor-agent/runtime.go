// Package cursoragent adapts Cursor's CLI to apx.
package cursoragent

import (
	"context"

	"github.com/apx-runtimes/apx/sdk"
)

// Runtime is an [sdk.Runtime], [sdk.Watcher], [sdk.Transcriber] and [sdk.Sandboxer].
type Runtime struct{}

func (Runtime) Describe() sdk.Description {
	return sdk.Description{
		ID:                "cursor-agent",
		Aliases:           []string{"cursor"},
		Version:           sdk.BuildVersion(),
		Binary:            "cursor-agent",
		Permissions:       []sdk.Permission{sdk.ReadOnly, sdk.Edit, sdk.Full},
		DefaultPermission: sdk.Full,
		FollowUp:          true,
		Interactive:       true,
		ReadDirs:          true, // A run fails if it is refused a file there.
		Options:           []sdk.Option{sdk.OptionModel},
	}
}

func (Runtime) Detect(ctx context.Context, c sdk.Context) (sdk.Detection, error) {
	return sdk.DetectVersion(ctx, c, "curl https://cursor.com/install -fsS | bash"), nil
}
