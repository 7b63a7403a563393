package sdk

import (
	"context"

	"github.com/apx-runtimes/apx/internal/probe"
)

// DetectVersion is Detect for a CLI that answers --version. installHint is the command that installs it.
func DetectVersion(ctx context.Context, c Context, installHint string) Detection {
	path, err := FindBinary(c)
	if err != nil {
		return Detection{Reason: err.Error(), InstallHint: installHint}
	}
	version, err := probe.Version(ctx, path, c.Env, false)
	if err != nil {
		return Detection{Path: path, Reason: err.Error(), InstallHint: installHint}
	}
	return Detection{Found: true, Path: path, Version: version}
}

// FindBinary returns the path of Context.Binary, which it looks up on the PATH of Context.Env. It is for a CLI that has no --version.
func FindBinary(c Context) (string, error) { return probe.Find(c.Binary, c.Env["PATH"]) }
