package sandbox

// What no mount can stop is undone once the sandbox has ended: new settings and repositories, and links in a CLI's state.

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// asideSuffix is added to the name of what a sandbox may not leave.
const asideSuffix = ".sandboxed"

// What Watch.Guarded says of a path that is no link.
const (
	stateMissing = "missing"
	statePresent = "present"
)

// steersGit has what, in a repository's own folder, makes git run a program or read another repository.
var steersGit = []string{"config", "config.worktree", "commondir", "hooks", "modules", "objects/info/alternates"}

// Watch is what a sandbox had at its start. It is stored for a recovery, so its keys stay.
type Watch struct {
	// Dir is the working folder, or "" if it could not be written. Skipped has the folders in it that were hidden.
	Dir     string   `json:"dir"`
	Skipped []string `json:"skipped"`
	// Guarded has what was at each guarded path in Dir.
	Guarded map[string]string `json:"guarded"`
	// Mounted has the identity of what was read-only there, to know it again if the user moves a folder above it.
	Mounted []string  `json:"mounted"`
	Names   []string  `json:"names"`
	State   []string  `json:"state"`
	Since   time.Time `json:"since"`
}

// identityOf returns "" for what is missing. It has the time of the last change, since a new file can get an old one's number.
func identityOf(path string) string {
	var status unix.Stat_t
	if unix.Lstat(path, &status) != nil {
		return ""
	}
	return fmt.Sprintf("%d:%d:%d", status.Dev, status.Ino, status.Ctim.Nano())
}

func stateOf(path string) string {
	if target, err := os.Readlink(path); err == nil {
		return "link to " + target
	}
	if files.IsThere(path) {
		return statePresent
	}
	return stateMissing
}

// Sweep needs every process of the sandbox to have ended. It passes report a line for each thing that it undoes,
// and goes on after an error. It may be called twice.
func (w Watch) Sweep(report func(line string)) error {
	var errs []error
	for _, folder := range w.State {
		errs = append(errs, w.removeLinks(folder))
	}
	if w.Dir == "" {
		return errors.Join(errs...)
	}
	// Through a root, no link that another sandbox makes meanwhile can lead a rename out of the folder.
	root, err := openOwn(w.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.Join(errs...)
	}
	if err != nil {
		return errors.Join(append(errs, err)...)
	}
	defer root.Close()
	s := sweep{Watch: w, root: root, report: report}
	errs = append(errs, s.search("."))
	for _, path := range slices.Sorted(maps.Keys(w.Guarded)) {
		errs = append(errs, s.restore(path))
	}
	return errors.Join(errs...)
}

// openOwn opens a folder that the sandbox may have made unreadable.
func openOwn(path string) (*os.Root, error) {
	if unix.Access(path, unix.R_OK|unix.X_OK) != nil {
		_ = os.Chmod(path, 0o700) // else opening it says why
	}
	return os.OpenRoot(path)
}

type sweep struct {
	Watch
	root   *os.Root
	report func(string)
}

// restore leaves a path alone that was mounted, since only the user can have changed that.
func (s sweep) restore(path string) error {
	before := s.Guarded[path]
	now := stateOf(path)
	if before == statePresent || now == before || now == stateMissing {
		return nil
	}
	name, err := filepath.Rel(s.Dir, path)
	if err != nil {
		return err
	}
	return s.setAside(name)
}

func (s sweep) isEmptyFolder(name string) bool {
	info, err := s.root.Lstat(name)
	if err != nil || !info.IsDir() {
		return false
	}
	entries, err := fs.ReadDir(s.root.FS(), name)
	return err == nil && len(entries) == 0
}

// search looks through a folder for new settings and new repositories. Git runs what the config of one says when anyone,
// apx included, asks for the status of the repository around it.
func (s sweep) search(folder string) error {
	entries, err := s.list(folder)
	if err != nil {
		return err
	}
	var errs []error
	for _, entry := range entries {
		name := filepath.Join(folder, entry.Name())
		path := filepath.Join(s.Dir, name)
		_, isKnown := s.Guarded[path]
		isRepository := isRepository(entry.Name())
		isGuarded := isRepository || s.hasGuardedName(path)
		switch {
		case isGuarded && isKnown, slices.Contains(s.Skipped, path):
		case isGuarded && slices.Contains(s.Mounted, identityOf(path)):
		case isRepository && entry.IsDir():
			errs = append(errs, s.disarm(name))
		case isGuarded:
			errs = append(errs, s.setAside(name))
		case entry.IsDir():
			errs = append(errs, s.search(name))
		}
	}
	return errors.Join(errs...)
}

// list takes back the rights to a folder that hides what it holds. Another user's folder the sandbox could not write either.
func (s sweep) list(folder string) ([]fs.DirEntry, error) {
	path := filepath.Join(s.Dir, folder)
	if unix.Access(path, unix.R_OK|unix.X_OK) != nil && s.root.Chmod(folder, 0o700) != nil {
		return nil, nil
	}
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// disarm keeps a repository's commits usable.
func (s sweep) disarm(repository string) error {
	if _, err := s.list(repository); err != nil {
		return err
	}
	var errs []error
	for _, part := range steersGit {
		name := filepath.Join(repository, part)
		if _, err := s.root.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, s.setAside(name))
		}
	}
	return errors.Join(errs...)
}

// setAside renames, so that nothing is lost if it was the user who made the file meanwhile.
func (s sweep) setAside(name string) error {
	if s.isEmptyFolder(name) { // as a CLI's own sandbox leaves them
		return nil
	}
	aside := name + asideSuffix
	for number := 2; files.IsThere(filepath.Join(s.Dir, aside)); number++ {
		aside = name + asideSuffix + strconv.Itoa(number)
	}
	err := s.root.Rename(name, aside)
	if errors.Is(err, fs.ErrPermission) && s.root.Chmod(filepath.Dir(name), 0o700) == nil {
		err = s.root.Rename(name, aside)
	}
	if err != nil {
		return fmt.Errorf("%s may run a program of the sandbox's, and cannot be renamed: %w", filepath.Join(s.Dir, name), err)
	}
	s.report(fmt.Sprintf("a new %s, which could run a program later; it is now %s, to read before you rename it back", name, aside))
	return nil
}

// removeLinks deletes the new links and pipes in a folder, through which a plugin would read any file as a transcript.
func (w Watch) removeLinks(folder string) error {
	root, err := openOwn(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) || err == nil && (entry.IsDir() || entry.Type().IsRegular()) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("%s cannot be searched for links: %w", folder, err)
		}
		var status unix.Stat_t
		// The time of the last change cannot be set back. It comes from a coarser clock.
		if unix.Lstat(filepath.Join(folder, name), &status) != nil || status.Ctim.Sec < w.Since.Unix()-1 {
			return nil
		}
		return root.Remove(name)
	})
}
