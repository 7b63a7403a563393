package sandbox

// Which files a sandbox has, and how they are mounted.

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/paths"
)

// system leaves out /run, /var and the like, where a machine's sockets and data are.
var system = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys", "/nix/store", "/gnu/store"}

// systemSecrets are patterns for what root could read there.
var systemSecrets = []string{"/etc/*shadow*", "/etc/ssh/*_key", "/etc/ssl/private", "/etc/pki/tls/private"}

// access is what a sandbox has at a path. Where a path is given two, the later one in this list holds.
type access int

const (
	// absent is what lies under no mount.
	absent access = iota
	// readable gives way to a writable folder around it, and guarded does not.
	readable
	writable
	guarded
	copied
	// renewed is a copy whose changes last.
	renewed
	// emptied and hidden are folders with nothing in them. Only the first can be written, and that is thrown away.
	emptied
	hidden
	// blocked is a file that cannot be opened.
	blocked
	// kernel is /proc and /dev.
	kernel
)

func (a access) showsHost() bool { return a == readable || a == writable || a == guarded }

// view has real paths only.
type view struct {
	mounts map[string]access
	// sources has what is mounted at a path, where that is another. contents has the text of a copy, where that is not the file's own.
	sources  map[string]string
	contents map[string][]byte
	// mountPoints are folders that only a layer is mounted on.
	mountPoints []string
	layers      []layer
	links       map[string]string
	untrusted   []string
	home        string
	// secret is apx's own folder.
	secret string
	// logins are those with the access renewed.
	logins []Login
}

func (b Box) blankView() *view {
	return &view{
		mounts:    map[string]access{"/proc": kernel, "/dev": kernel, "/tmp": emptied},
		sources:   map[string]string{},
		contents:  map[string][]byte{},
		links:     map[string]string{},
		untrusted: b.untrusted(),
		home:      paths.Real(b.Home),
		secret:    paths.Real(b.Secret),
	}
}

// Check refuses a working folder that would leave nothing to protect.
func (b Box) Check() error {
	dir := paths.Real(b.Dir)
	isInGit := slices.Contains(strings.Split(strings.ToLower(dir), "/"), ".git")
	if !b.blankView().canShow(dir) || slices.Contains(system, dir) || isInGit {
		return fault.Usage.Errorf("the sandbox cannot work in %s, which it is there to protect; run in a project's folder, or name one with --cwd", b.Dir)
	}
	return nil
}

// CheckAllowed returns why a path that a user names would be left out, if it would.
func (b Box) CheckAllowed(path string) error {
	found, err := resolve(path, nil)
	switch {
	case err != nil:
		return fmt.Errorf("%s cannot be found; check its spelling, or make it first", path)
	case !b.blankView().canShow(found.path):
		return fmt.Errorf("the sandbox has a %s of its own; name the files or folders in it that are needed", path)
	case !found.mode.IsDir() && !found.mode.IsRegular():
		return fmt.Errorf("%s is a socket, a pipe or a device, and none enters the sandbox", path)
	}
	return nil
}

// newView changes nothing on disk.
func (b Box) newView() (*view, error) {
	if err := b.Check(); err != nil {
		return nil, err
	}
	v := b.blankView()
	v.empty(b.Home, emptied)
	v.empty(b.Secret, hidden)
	v.addAll(b.Scratch, emptied)
	v.addAll(system, readable)
	for _, name := range pathVariables {
		v.add(b.Outside[name], readable)
	}
	v.addToolchains(b.SearchPath, b.Programs)
	v.addAll(b.AllowRead, readable)
	v.addAll(b.Read, guarded)
	v.addAll(b.Copy, copied)
	v.addAll(slices.Concat(b.AllowWrite, b.State, []string{b.Cache}), writable)
	for path, source := range b.Private {
		// The source is missing in a dry run.
		if found, err := resolve(source, v.untrusted); err == nil {
			if folder := v.add(path, writable); v.mounts[folder] == writable {
				v.sources[folder] = found.path
			}
		}
	}
	v.addToolchainHomes(b)
	v.addEnvironments(b)
	v.addWorkingFolder(b)
	v.addFiles(b)
	v.addLogins(b.Logins)
	if len(b.Keys.placeholders) > 0 {
		v.maskFiles(b)
	}
	v.blockSystemSecrets()
	for _, path := range boundSockets() {
		v.block(path)
	}
	return v, nil
}

// canShow is false for the folders that are replaced as a whole.
func (v *view) canShow(path string) bool {
	return path != "/" && path != v.home && path != v.secret && path != "/tmp" && !paths.Inside("/proc", path) && path != "/dev"
}

// addWorkingFolder overrules what else the folder was given as, such as the root of its repository to read.
func (v *view) addWorkingFolder(b Box) {
	if found, err := resolve(b.Dir, nil); err == nil {
		v.addLinks(found)
	}
	if b.StandIn == nil {
		v.mounts[paths.Real(b.Dir)] = guarded
	} else {
		v.addStandIn(b)
	}
}

func (v *view) empty(path string, how access) {
	if !filepath.IsAbs(path) || paths.Real(path) == "/" {
		return
	}
	if found, err := resolve(path, nil); err == nil {
		v.addLinks(found)
		v.mounts[found.path] = how
	}
}

func (v *view) addAll(list []string, how access) {
	for _, path := range list {
		v.add(path, how)
	}
}

// add returns the real path, or "" if there is nothing to show.
func (v *view) add(path string, how access) string {
	if !filepath.IsAbs(path) {
		return ""
	}
	found, err := resolve(path, v.untrusted)
	if err != nil || !v.canShow(found.path) {
		return ""
	}
	if !found.mode.IsRegular() && (!found.mode.IsDir() || how == copied) {
		return ""
	}
	v.addLinks(found)
	v.mounts[found.path] = max(v.mounts[found.path], how)
	return found.path
}

func (v *view) addLinks(found resolved) {
	for _, l := range found.links {
		v.links[l.path] = l.target
	}
}

func (v *view) blockSystemSecrets() {
	if os.Geteuid() != 0 {
		return
	}
	for _, pattern := range systemSecrets {
		matches, _ := filepath.Glob(pattern) // the patterns are well formed
		for _, path := range matches {
			v.block(path)
		}
	}
}

// block covers a path, if the view has it.
func (v *view) block(path string) {
	found, err := resolve(path, nil)
	if err != nil || !v.accessTo(found.path).showsHost() || v.hostPath(found.path) != found.path {
		return
	}
	if found.mode.IsDir() {
		v.mounts[found.path] = hidden
	} else {
		v.mounts[found.path] = blocked
	}
}

// accessTo returns what holds for a real path.
func (v *view) accessTo(path string) access {
	if path == "/" {
		return absent
	}
	own := v.mounts[path]
	if own != absent && own != readable {
		return own
	}
	around := v.accessTo(filepath.Dir(path))
	if own == absent || around.showsHost() {
		return around
	}
	return readable
}

// pinParents makes a mount of each writable folder above some paths. A mount cannot be renamed,
// but its parent could be, and a new folder of that name be filled with anything.
func (v *view) pinParents() {
	for _, path := range slices.Collect(maps.Keys(v.mounts)) {
		isBorrowed := v.hostPath(path) != filepath.Join(v.hostPath(filepath.Dir(path)), filepath.Base(path))
		if v.accessTo(path) != guarded || isBorrowed {
			continue
		}
		for parent := filepath.Dir(path); v.accessTo(parent) == writable; parent = filepath.Dir(parent) {
			v.mount(parent, v.hostPath(parent), writable)
		}
	}
}

// needed returns the paths to mount, each after those around it.
func (v *view) needed() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(v.mounts)), func(path string) bool {
		around := v.accessTo(filepath.Dir(path))
		isThere := v.hostPath(path) == filepath.Join(v.hostPath(filepath.Dir(path)), filepath.Base(path))
		return v.mounts[path] == readable && around.showsHost() || v.mounts[path] == guarded && isThere && (around == guarded || around == readable)
	})
}

// arguments are bubblewrap's. The files to copy must become its descriptors from firstDescriptor up, and the caller closes them.
func (v *view) arguments(firstDescriptor int) (args []string, copies []*os.File, err error) {
	var sealed []string
	for _, path := range v.needed() {
		switch v.mounts[path] {
		case readable, guarded:
			args = append(args, "--ro-bind", v.hostPath(path), path)
		case writable:
			args = append(args, "--bind", v.hostPath(path), path)
		case copied, renewed:
			file, err := v.open(path)
			if err != nil {
				return nil, copies, fmt.Errorf("a file cannot be copied into the sandbox: %w", err)
			}
			args = append(args, v.copyMethod(path), strconv.Itoa(firstDescriptor+len(copies)), path)
			copies = append(copies, file)
		case emptied:
			args = append(args, "--tmpfs", path)
		case hidden:
			args = append(args, "--tmpfs", path)
			sealed = append(sealed, "--remount-ro", path)
		case blocked:
			args = append(args, "--ro-bind", os.DevNull, path)
		case kernel:
			args = append(args, "--"+filepath.Base(path), path)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(v.links)) {
		if around := v.accessTo(filepath.Dir(path)); !around.showsHost() && around != kernel {
			args = append(args, "--symlink", v.links[path], path)
		}
	}
	return slices.Concat(args, sealed, []string{"--remount-ro", "/"}), copies, nil
}

func (v *view) open(path string) (*os.File, error) {
	if content, isKnown := v.contents[path]; isKnown {
		return files.Nameless(os.TempDir(), content)
	}
	return files.Open(path)
}

// copyMethod makes a plain file where it can, since a mount cannot be replaced. In a real folder that would write the original.
func (v *view) copyMethod(path string) string {
	switch {
	case !v.accessTo(filepath.Dir(path)).showsHost():
		return "--file"
	case insideAny(path, v.untrusted): // An edit to one of the project's files would be lost unnoticed.
		return "--ro-bind-data"
	}
	return "--bind-data"
}

// makeState makes the folders and the seeds that do not exist yet.
func (b Box) makeState() error {
	for _, path := range slices.Concat(b.State, b.Scratch, []string{b.Cache}, slices.Collect(maps.Keys(b.Private)), slices.Collect(maps.Values(b.Private))) {
		if _, err := os.Lstat(path); !filepath.IsAbs(path) || !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := os.MkdirAll(path, files.PrivateDir); err != nil {
			return fmt.Errorf("a folder for the sandbox cannot be made: %w", err)
		}
	}
	_ = os.Chtimes(b.Cache, time.Time{}, time.Now()) // This tells that it is in use, if there is one.
	for path, text := range b.Seeds {
		if !filepath.IsAbs(path) || files.IsThere(path) {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(path), files.PrivateDir); err != nil {
			return fmt.Errorf("a folder for the sandbox cannot be made: %w", err)
		}
		if err := files.Swap(path, []byte(text)); err != nil {
			return fmt.Errorf("a file for the sandbox cannot be made: %w", err)
		}
	}
	return nil
}
