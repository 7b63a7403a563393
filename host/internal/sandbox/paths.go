package sandbox

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/apx-runtimes/apx/internal/paths"
)

// maxLinks is as many as Linux follows in one path.
const maxLinks = 40

var errLeadsOut = errors.New("it is a link that a run may have made")

// link is a symbolic link, at a path that has no other.
type link struct{ path, target string }

// resolved is a real path, and the links that led to it. A sandbox needs both for the first name to work.
type resolved struct {
	path  string
	links []link
	mode  fs.FileMode
}

// resolve follows the links in an absolute path, but none that leads out of an untrusted folder.
// Otherwise one run could plant a link to a key for the next sandbox to open.
func resolve(path string, untrusted []string) (resolved, error) {
	found := resolved{path: "/", mode: fs.ModeDir}
	rest := strings.Split(path, "/")
	for len(rest) > 0 {
		next := filepath.Join(found.path, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(next)
		if err != nil {
			return resolved{}, err
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			found.path = next
			found.mode = info.Mode()
			continue
		}
		if len(found.links) == maxLinks {
			return resolved{}, &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
		}
		target, err := os.Readlink(next)
		if err != nil {
			return resolved{}, err
		}
		found.links = append(found.links, link{path: next, target: target})
		rest = append(strings.Split(target, "/"), rest...)
		if filepath.IsAbs(target) {
			found.path = "/"
		}
	}
	for _, folder := range untrusted {
		startsThere := slices.ContainsFunc(found.links, func(l link) bool { return paths.Inside(folder, l.path) })
		if startsThere && !paths.Inside(folder, found.path) {
			return resolved{}, errLeadsOut
		}
	}
	return found, nil
}

func insideAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return paths.Inside(folder, path) })
}

// untrusted returns the real paths of the folders that this run, or one before it, can have written.
// One that holds the home is left out, since the home is hidden from it.
func (b Box) untrusted() []string {
	home := paths.Real(b.Home)
	var folders []string
	for _, path := range slices.Concat([]string{b.Dir}, b.Project, b.AllowWrite, b.State, slices.Collect(maps.Keys(b.Private))) {
		if folder := paths.Real(path); filepath.IsAbs(folder) && !paths.Inside(folder, home) {
			folders = append(folders, folder)
		}
	}
	return folders
}
