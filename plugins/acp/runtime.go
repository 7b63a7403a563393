// Package acp adapts agents that speak the Agent Client Protocol to apx.
package acp

import (
	"context"

	"github.com/apx-runtimes/apx/plugins/acp/cline"
	"github.com/apx-runtimes/apx/plugins/acp/copilot"
	"github.com/apx-runtimes/apx/plugins/acp/internal/client"
	"github.com/apx-runtimes/apx/plugins/acp/kilo"
	"github.com/apx-runtimes/apx/plugins/acp/pi"
	"github.com/apx-runtimes/apx/sdk"
)

// Runtime is any agent, which the user names. It is an [sdk.Runtime], [sdk.Converser] and [sdk.Presetter].
type Runtime struct{ client.Client }

// Describe offers only full, since an agent need not ask before it acts.
func (Runtime) Describe() sdk.Description {
	return client.Describe("acp", "acp-agent", []sdk.Permission{sdk.Full}, sdk.OptionModel, sdk.OptionImages, sdk.OptionMCP, sdk.OptionRawPrompt)
}

func (Runtime) Presets() []sdk.Runtime {
	return []sdk.Runtime{copilot.New(), cline.New(), kilo.New(), pi.New()}
}

func (Runtime) Detect(ctx context.Context, c sdk.Context) (sdk.Detection, error) {
	detection := sdk.DetectVersion(ctx, c, `name an agent in runtimes.toml, with plugin = "acp", binary and args`)
	if !detection.Found && detection.Path != "" { // the protocol asks for no --version
		return sdk.Detection{Found: true, Path: detection.Path}, nil
	}
	return detection, nil
}

func (a Runtime) BuildArgs(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	command, err := a.Command(c, r, r.ExtraArgs)
	if err != nil {
		return sdk.Command{}, err
	}
	moveFastAgentsHome(&command, c, r)
	return command, nil
}
