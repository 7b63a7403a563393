package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/apx-runtimes/apx/host/internal/poll"
)

// ErrLocked means that another holder has the lock.
var ErrLocked = errors.New("locked")

// Lock waits for the lock at path. It lasts until the file is closed or the process ends; no child inherits it.
// A holder may delete the file. It polls, because nothing can call off a wait in the kernel.
func Lock(ctx context.Context, path string) (*os.File, error) {
	var lock *os.File
	err := poll.Until(ctx, func() (bool, error) {
		var err error
		lock, err = TryLock(path)
		if errors.Is(err, ErrLocked) {
			return false, nil
		}
		return true, err
	})
	return lock, err
}

// TryLock is Lock that gives ErrLocked in place of waiting.
func TryLock(path string) (*os.File, error) {
	for {
		if err := os.MkdirAll(filepath.Dir(path), PrivateDir); err != nil {
			return nil, err
		}
		file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, PrivateFile)
		if err != nil {
			return nil, err
		}
		if err := lockExclusively(file); err != nil {
			file.Close()
			return nil, err
		}
		deleted, err := isDeleted(file)
		if err != nil {
			file.Close()
			return nil, err
		}
		if !deleted {
			return file, nil
		}
		// The last holder deleted it, so this lock would exclude nobody.
		file.Close()
	}
}

// LockInTurn is Lock for one that many may wait for. They cost no time meanwhile, and get it in about the order in which they came,
// unless they are stopped and continued. It does not notice a deletion. A wait that is called off keeps a thread until its turn has come.
func LockInTurn(ctx context.Context, path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), PrivateDir); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, PrivateFile)
	if err != nil {
		return nil, err
	}
	locked := make(chan error, 1)
	go func() { locked <- syscall.Flock(int(file.Fd()), syscall.LOCK_EX) }()
	select {
	case err := <-locked:
		if err != nil {
			file.Close()
			return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
		}
		return file, nil
	case <-ctx.Done():
		go func() {
			<-locked
			file.Close()
		}()
		return nil, context.Cause(ctx)
	}
}

// lockExclusively waits out those who only ask whether the lock is held, as each shares it for an instant.
func lockExclusively(file *os.File) error {
	const tries = 1000
	for range tries {
		err := flock(file, syscall.LOCK_EX)
		if !errors.Is(err, ErrLocked) {
			return err
		}
		held, err := isHeld(file)
		if err != nil {
			return err
		}
		if held {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return ErrLocked
}

func isDeleted(file *os.File) (bool, error) {
	opened, err := file.Stat()
	if err != nil {
		return false, err
	}
	current, err := os.Stat(file.Name())
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	return !os.SameFile(opened, current), nil
}

// Held tells whether someone has the lock at path. An error means that this cannot be told: never take it for a no.
func Held(path string) (bool, error) {
	file, err := Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer file.Close()
	return isHeld(file)
}

func isHeld(file *os.File) (bool, error) {
	err := flock(file, syscall.LOCK_SH)
	if errors.Is(err, ErrLocked) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	return false, flock(file, syscall.LOCK_UN)
}

func flock(file *os.File, how int) error {
	err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return ErrLocked
	}
	if err != nil {
		return &fs.PathError{Op: "lock", Path: file.Name(), Err: err}
	}
	return nil
}
