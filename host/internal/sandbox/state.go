package sandbox

// The folders that a program writes for its own use, and that are read from outside later.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/scratch"
)

// Remains are what has to be tidied when a sandbox has ended. They are stored for a recovery, so the keys stay.
type Remains struct {
	// Folders are apx's own, and may keep no link.
	Folders []string `json:"folders"`
	// MountPoints are the empty files that were made in a stand-in.
	MountPoints []string `json:"mount_points"`
}

// Tidy needs every process of the sandbox to have ended. It goes on after an error, and may be called twice.
func (r Remains) Tidy() (err error) {
	for _, folder := range r.Folders {
		err = errors.Join(err, removeLinks(folder))
	}
	for _, path := range r.MountPoints {
		if isPlain(path) && files.Size(path) == 0 {
			err = errors.Join(err, files.Discard(path))
		}
	}
	return err
}

// removeLinks deletes the links and pipes in a folder, through which a plugin would read any file as a transcript.
func removeLinks(folder string) error {
	scratch.Unlock(folder)
	return filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) || err == nil && (entry.IsDir() || entry.Type().IsRegular()) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("%s cannot be searched for links: %w", folder, err)
		}
		return os.Remove(path)
	})
}
