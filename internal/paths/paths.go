// Package paths answers questions about paths that the host and the SDK both ask.
package paths

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// SandboxSessions is the folder, in a plugin's SessionDir, whose folders take the place of its Needs.WriteDirs during a sandboxed run.
const SandboxSessions = ".sessions"

// Relative returns a path as seen from a folder, and whether it is that folder or inside it. It goes by the names alone.
func Relative(folder, path string) (relative string, inside bool) {
	relative, err := filepath.Rel(folder, path)
	return relative, err == nil && folder != "" && filepath.IsLocal(relative)
}

// Inside tells whether a path is a folder, or is inside it. It goes by the names alone.
func Inside(folder, path string) bool {
	_, inside := Relative(folder, path)
	return inside
}

// Real resolves the links in as much of a path as exists.
func Real(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	path = filepath.Clean(path)
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(Real(parent), filepath.Base(path))
	}
	return path
}

// Exists does not follow a link at path. An error means that it cannot be told.
func Exists(path string) (bool, error) {
	_, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return false, nil
	}
	return err == nil, err
}
