package plugin

import (
	"context"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/sdk"
)

// Preflight asks the plugin what keeps its CLI from working on this machine, if anything does. The plugin must have started.
func (r *Runtime) Preflight(ctx context.Context, setting sdk.Context, request sdk.PreflightRequest) (*sdk.Failure, error) {
	if !r.Info.Preflight {
		return nil, nil
	}
	return Ask(ctx, r, func(c *pluginclient.Client) (*sdk.Failure, error) { return c.Preflight(ctx, setting, request) })
}

// Obstacle is the first failure of a Preflight at any of the CLI's levels, as one line with its hint. It is "" if there is none.
func (r *Runtime) Obstacle(ctx context.Context) (string, error) {
	setting, _ := r.Context()
	for _, level := range r.Info.Permissions {
		failure, err := r.Preflight(ctx, setting, sdk.PreflightRequest{Permission: level, ExtraArgs: r.Settings.Args})
		if err != nil {
			return "", err
		}
		if failure != nil {
			return plain.Line(strings.TrimSuffix(failure.Message+"; "+failure.Hint, "; "), 1000), nil
		}
	}
	return "", nil
}
