package untracked

// The ignored folders that programs make, and can make again.

import (
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// IsInstalled tells whether an ignored folder holds a project's installed dependencies.
func IsInstalled(folder string) bool {
	names := []string{"node_modules", "vendor", "bower_components", ".yarn", ".bundle", "Pods", "deps", ".pixi", ".tox", ".nox", ".terraform"}
	return slices.Contains(names, filepath.Base(folder)) || isEnvironment(folder) || files.IsThere(filepath.Join(folder, "conda-meta"))
}

// IsCache tells whether an ignored folder only saves its program time. Cargo, pytest and others leave a tag that says so.
func IsCache(folder string) bool {
	names := []string{"__pycache__", ".gradle", ".cache", ".turbo", ".parcel-cache", ".hypothesis"}
	return slices.Contains(names, filepath.Base(folder)) || files.IsThere(filepath.Join(folder, "CACHEDIR.TAG")) && !isEnvironment(folder)
}
