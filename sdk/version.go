package sdk

import "github.com/apx-runtimes/apx/internal/version"

// BuildVersion returns the version of the module that this program was built from, as the go command recorded it, or "0.0.0-dev".
// It suits Description.Version.
func BuildVersion() string { return version.Version }
