// Package version names the release that apx and the bundled plugins were built from.
package version

// Version is set by the linker in a release build.
var Version = "0.1.0-dev"
