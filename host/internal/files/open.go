package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

var errPipe = errors.New("it is a pipe, not a file; delete it")

// Open opens a stored file for reading. It refuses a named pipe, which would keep its reader waiting for ever.
func Open(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, err
	}
	if info.Mode()&fs.ModeNamedPipe != 0 {
		file.Close()
		return nil, &fs.PathError{Op: "open", Path: path, Err: errPipe}
	}
	return file, nil
}

// Read is os.ReadFile through Open.
func Read(path string) ([]byte, error) {
	file, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// ReadOptional is Read for a file that need not exist. One that does not is empty.
func ReadOptional(path string) ([]byte, error) {
	data, err := Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// Size returns a file's size, or 0 if it cannot be told.
func Size(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// Exhausted tells whether err comes from a shortage of descriptors or memory, and so says nothing about the file.
func Exhausted(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM)
}

// Names lists a folder in order. One that does not exist is empty.
func Names(folder string) (names []string, err error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

// IsThere is false also if that cannot be told. It does not follow a link at path.
func IsThere(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
