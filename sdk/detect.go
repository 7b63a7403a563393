package sdk

import (
	"context"

	"github.com/apx-runtimes/apx/internal/probe"
)

// DetectVersion is Detect for a CLI that answers --version. installHint is the command that installs it.
func DetectVersion(ctx context.Context, c Context, installHint string) Detection {
	path, err := probe.Find(c.Binary, c.Env["PATH"])
	if err != nil {
		return Detection{Reason: err.Error(), InstallHint: installHint}
	}
	version, err := probe.Version(ctx, path, c.Env, false)
	if err != nil {
		return Detection{Path: path, Reason: err.Error(), InstallHint: installHint}
	}
	return Detection{Found: true, Path: path, Version: version}
}
