package files

import (
	"errors"
	"os"
	"syscall"
)

// Reserve sets room aside for the first size bytes of an empty file, where the file system can.
// It fails only if the room is not there.
func Reserve(file *os.File, size int64) error {
	if err := allocate(file, size); errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return &os.PathError{Op: "write", Path: file.Name(), Err: err}
	}
	return nil
}

// Unreserve gives back the room that the file at path did not use.
func Unreserve(path string) {
	if info, err := os.Stat(path); err == nil {
		_ = os.Truncate(path, info.Size()) // on failure the room stays taken until the file is removed
	}
}
