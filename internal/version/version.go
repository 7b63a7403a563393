// Package version names the release that apx and the bundled plugins were built from.
package version

import (
	"runtime/debug"
	"strings"
)

// Version is set by the linker in a release. Otherwise it is what the go command read from git, if it could.
var Version string

func init() {
	if Version != "" {
		return
	}
	Version = "0.0.0-dev"
	if build, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(build.Main.Version, "v") {
		Version = build.Main.Version[1:]
	}
}
