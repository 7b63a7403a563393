package sandbox

// Why a path that the user has allowed is not there to read or to change.

import (
	"errors"
	"fmt"

	"github.com/apx-runtimes/apx/internal/paths"
)

// Unmet returns a line for each allowed path that the sandbox leaves out, or keeps from being changed.
func (b Box) Unmet(isGuarded func(realPath string) bool) ([]string, error) {
	if len(b.AllowRead)+len(b.AllowWrite) == 0 {
		return nil, nil
	}
	v, err := b.newView()
	if err != nil {
		return nil, err
	}
	var lines []string
	for _, path := range b.AllowRead {
		if err := b.checkShown(v, path); err != nil {
			lines = append(lines, fmt.Sprintf("the sandbox does not let the run read %s: %v", path, err))
		}
	}
	for _, path := range b.AllowWrite {
		if err := b.checkWritable(v, path, isGuarded); err != nil {
			lines = append(lines, fmt.Sprintf("the sandbox does not let the run change %s: %v", path, err))
		}
	}
	return lines, nil
}

func (b Box) checkShown(v *view, path string) error {
	if err := b.CheckAllowed(path); err != nil {
		return err
	}
	if _, err := resolve(path, v.untrusted); errors.Is(err, errLeadsOut) {
		return fmt.Errorf("%w; allow %s itself, if that is what you mean", err, paths.Real(path))
	}
	if v.accessTo(paths.Real(path)) == emptied {
		return errors.New("the CLI gets an empty folder in its place; name the files or folders in it that are needed")
	}
	return nil
}

func (b Box) checkWritable(v *view, path string, isGuarded func(string) bool) error {
	if err := b.checkShown(v, path); err != nil {
		return err
	}
	path = paths.Real(path)
	dir := paths.Real(b.Dir)
	how := v.accessTo(path)
	switch {
	case isGuarded(path):
	case how == writable || how == renewed || path == dir && !b.ReadOnly:
		return nil
	case path == dir:
		return errors.New("it is the working folder, and the level is read-only; choose another --permission")
	case paths.Inside(path, dir):
		return errors.New("it is the repository around the working folder; run there with --cwd, or name the folders in it that are needed")
	}
	return errors.New("it is guarded, since it could run a program later; make that change yourself")
}
