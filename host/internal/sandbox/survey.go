package sandbox

// The look through the folders that a sandbox shows, before it starts.

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/paths"
)

const repositoryName = ".git"

// survey guards every repository and guarded name in the working folder, and blocks every socket that it finds. It returns what a sweep needs.
func (b Box) survey(v *view) Watch {
	watch := Watch{Dir: paths.Real(b.Dir), Guarded: map[string]string{}, Names: b.GuardNames, Since: time.Now()}
	for _, path := range b.State {
		if path := paths.Real(path); v.accessTo(path) == writable {
			watch.State = append(watch.State, path)
		}
	}
	for _, path := range b.Guard {
		watch.guard(v, path)
	}
	_ = filepath.WalkDir(watch.Dir, func(path string, entry fs.DirEntry, err error) error { // which passes over its errors
		switch {
		case err != nil:
		case entry.IsDir() && !v.mounts[path].showsHost() && v.mounts[path] != absent:
			watch.Skipped = append(watch.Skipped, path)
			return fs.SkipDir
		case entry.Type()&(fs.ModeSocket|fs.ModeNamedPipe) != 0:
			v.block(path)
		case isRepository(entry.Name()) || watch.hasGuardedName(path):
			watch.Guarded[path] = statePresent // else the sweep would take one in a read-only folder for new
			watch.guard(v, path)
			for _, part := range b.partsBeside(v, path) {
				watch.guard(v, part)
			}
			if entry.IsDir() {
				return fs.SkipDir
			}
		}
		return nil
	})
	for _, path := range boundSockets() {
		v.block(path)
	}
	if !v.canWriteIn(watch.Dir) {
		watch.Dir = ""
	}
	v.pinParents()
	return watch
}

// partsBeside returns the rest of the repository whose .git is at a path. Guard has that of the working folder's own.
func (b Box) partsBeside(v *view, path string) []string {
	folder := filepath.Dir(path)
	if b.RepositoryParts == nil || !isRepository(filepath.Base(path)) || folder == paths.Real(b.Dir) || !v.canWriteIn(paths.Real(b.Dir)) {
		return nil
	}
	return b.RepositoryParts(folder)
}

// isRepository allows for a file system that takes no notice of letter case.
func isRepository(name string) bool { return strings.EqualFold(name, repositoryName) }

// hasGuardedName passes over installed packages, many of which ship their authors' settings, and in which nobody starts a CLI.
func (w Watch) hasGuardedName(path string) bool {
	name := filepath.Base(path)
	if !slices.ContainsFunc(w.Names, func(guarded string) bool { return strings.EqualFold(guarded, name) }) {
		return false
	}
	inner := strings.TrimPrefix(path, w.Dir)
	return inner != "" && !strings.Contains(inner, "/node_modules/") && !strings.Contains(inner, "/site-packages/")
}

// guard makes a path read-only. What does not exist, and a link itself, cannot be mounted, so those are left to the sweep.
func (w *Watch) guard(v *view, path string) {
	if !filepath.IsAbs(path) {
		return
	}
	path = firstMissing(path)
	found, err := resolve(path, nil)
	if err == nil && v.accessTo(found.path) == writable && found.path != w.Dir {
		v.add(found.path, guarded)
		if identity := identityOf(found.path); identity != "" {
			w.Mounted = append(w.Mounted, identity)
		}
	}
	own := filepath.Join(paths.Real(filepath.Dir(path)), filepath.Base(path))
	for _, l := range append(found.links, link{path: own}) {
		if paths.Inside(w.Dir, l.path) && v.accessTo(filepath.Dir(l.path)) == writable {
			w.Guarded[l.path] = stateOf(l.path)
		}
	}
}

// firstMissing returns the shortest start of a path that does not exist, or else all of it.
func firstMissing(path string) string {
	for !files.IsThere(filepath.Dir(path)) {
		path = filepath.Dir(path)
	}
	return path
}

// boundSockets lists the machine's sockets that have a path. A read-only mount would not stop a connection to one.
func boundSockets() []string {
	table, _ := os.ReadFile("/proc/net/unix") // bubblewrap does not work without /proc
	var sockets []string
	for line := range strings.Lines(string(table)) {
		if _, path, found := strings.Cut(strings.TrimSuffix(line, "\n"), " /"); found {
			sockets = append(sockets, "/"+path)
		}
	}
	slices.Sort(sockets)
	return slices.DeleteFunc(slices.Compact(sockets), func(path string) bool {
		info, err := os.Lstat(path)
		return err != nil || info.Mode().Type() != fs.ModeSocket
	})
}
