package files

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// ErrLocked means that another holder has the lock.
var ErrLocked = errors.New("locked")

// Lock waits for the lock at path. It lasts until the file is closed or the process ends; no child inherits it.
func Lock(path string) (*os.File, error) { return exclusive(path, 0) }

// TryLock is Lock that gives ErrLocked in place of waiting.
func TryLock(path string) (*os.File, error) { return exclusive(path, syscall.LOCK_NB) }

func exclusive(path string, flags int) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), PrivateDir); err != nil {
		return nil, err
	}
	return lock(path, os.O_CREATE|os.O_RDWR, syscall.LOCK_EX|flags)
}

// Held tells whether someone has the lock at path. Those who ask do not hinder each other.
func Held(path string) bool {
	file, err := lock(path, os.O_RDONLY, syscall.LOCK_SH|syscall.LOCK_NB)
	if err == nil {
		file.Close()
	}
	return errors.Is(err, ErrLocked)
}

// AwaitRelease returns once nobody has the lock at path.
func AwaitRelease(path string) {
	if file, err := lock(path, os.O_RDONLY, syscall.LOCK_SH); err == nil {
		file.Close()
	}
}

func lock(path string, openFlags, how int) (*os.File, error) {
	file, err := os.OpenFile(path, openFlags, PrivateFile)
	if err != nil {
		return nil, err
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(file.Fd()), how)
	}
	if err == nil {
		return file, nil
	}
	file.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, ErrLocked
	}
	return nil, &os.PathError{Op: "lock", Path: path, Err: err}
}
